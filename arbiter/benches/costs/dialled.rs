//! A relay that the server dials.

use anyhow::{Context, Result};
use arbiter_proto::relay_service_server::{RelayService, RelayServiceServer};
use arbiter_proto::{SubscribeRequest, SubscribeResponse, limits};
use arbiter_sdk::security::Gate;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use crate::relay::Ends;

struct Service(mpsc::UnboundedSender<Ends>);

#[tonic::async_trait]
impl RelayService for Service {
    type SubscribeStream = BoxStream<'static, Result<SubscribeResponse, Status>>;

    async fn subscribe(
        &self,
        request: Request<Streaming<SubscribeRequest>>,
    ) -> Result<Response<Self::SubscribeStream>, Status> {
        let (requests, outgoing) = mpsc::channel(4);
        let responses = request.into_inner().map_ok(|message| message.response.unwrap_or_default());
        _ = self.0.send((requests, responses.boxed()));
        let wrap = |request| Ok(SubscribeResponse { request: Some(request) });
        Ok(Response::new(ReceiverStream::new(outgoing).map(wrap).boxed()))
    }
}

/// A relay's socket.
pub struct Dialled {
    /// What makes a server dial it.
    pub flag: String,
    streams: mpsc::UnboundedReceiver<Ends>,
}

impl Dialled {
    pub async fn listen() -> Result<Self> {
        let (listener, (opened, streams)) =
            (TcpListener::bind("127.0.0.1:0").await?, mpsc::unbounded_channel());
        let address = listener.local_addr()?;
        let service =
            RelayServiceServer::new(Service(opened)).max_decoding_message_size(limits::MESSAGE_BYTES);
        let router = Gate::default().server(address)?.add_service(service);
        tokio::spawn(router.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))));
        Ok(Self { flag: format!("--subscribe={address}"), streams })
    }

    pub async fn accept(mut self) -> Result<Ends> {
        self.streams.recv().await.context("the relay stopped listening")
    }
}
