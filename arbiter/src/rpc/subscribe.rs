//! Dialling relays for their battles.

use std::sync::Arc;

use arbiter_proto::relay_service_client::RelayServiceClient;
use arbiter_proto::{SubscribeRequest, limits};
use arbiter_sdk::Address;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::{RwLock, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::{DRAIN, QUEUED, shadow};
use crate::engine::Engine;

/// Stays subscribed to each relay until the engine has drained.
pub async fn subscribe(engine: Arc<Engine>, relays: Vec<Address>) {
    // Each stream holds a read lock, so the write lock waits for them all and lets no more begin.
    let (streams, mut tasks) = (Arc::new(RwLock::new(())), JoinSet::new());
    for relay in relays {
        let (engine, streams) = (engine.clone(), streams.clone());
        tasks.spawn(relay.keep_streams(move |relay| {
            let (engine, streams) = (engine.clone(), streams.clone());
            async move {
                let _open = streams.read().await;
                stream(engine, relay).await
            }
        }));
    }
    engine.draining.cancelled().await;
    _ = timeout(DRAIN, streams.write()).await;
}

async fn stream(engine: Arc<Engine>, relay: Address) -> Result<(), Status> {
    let mut calls = RelayServiceClient::new(relay.transport("a relay").await?)
        .max_decoding_message_size(limits::MESSAGE_BYTES);
    let (responses, queue) = mpsc::channel(QUEUED);
    let name = relay.to_string();
    // The side that dials has no status to end with, so the handler's goes to the log.
    let notices = ReceiverStream::new(queue).filter_map(move |response: Result<_, Status>| {
        let complain =
            |status: &Status| tracing::warn!(relay = name, error = status.message(), "lost a relay");
        std::future::ready(
            response.inspect_err(complain).ok().map(|r| SubscribeRequest { response: Some(r) }),
        )
    });
    let messages = calls.subscribe(notices).await?.into_inner();
    tracing::info!(%relay, "subscribed");
    let mut requests = messages.map_ok(|message| message.request.unwrap_or_default());
    shadow::run(engine, &mut requests, responses).await;
    // The relay closes once it has read the last notices. Hanging up first could lose them.
    _ = timeout(DRAIN, async { while let Some(Ok(_)) = requests.next().await {} }).await;
    Ok(())
}
