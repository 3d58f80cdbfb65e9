//! The `Shadow` stream.

use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::{Draining, Notice, ShadowRequest, ShadowResponse, notice};
use futures::{Stream, TryStreamExt};
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;
use tonic::Status;

use crate::engine::{Engine, Session};

/// A response of several notices stays under this size, which any gRPC client accepts.
const RESPONSE_BYTES: usize = 1 << 20;
/// How often a stream that is ahead of the workers is looked at again.
const CONGESTION: Duration = Duration::from_millis(5);

type Responses = mpsc::Sender<Result<ShadowResponse, Status>>;

/// Serves one stream. While its peer does not read, nothing more is read from it, so it holds up
/// only itself.
pub(super) async fn run(
    engine: Arc<Engine>,
    mut requests: impl Stream<Item = Result<ShadowRequest, Status>> + Unpin,
    responses: Responses,
) {
    let mut session = Session::new(engine.clone());
    let (mut receiving, mut failure, mut drained) = (true, None, false);
    let draining = engine.draining.cancelled();
    tokio::pin!(draining);
    let mut clock = tokio::time::interval(Session::TICK);
    clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while receiving || !session.is_idle() {
        let congested = receiving && session.is_congested();
        tokio::select! {
            biased;
            notices = session.notices() => if !send(&responses, notices).await {
                return;
            },
            () = &mut draining, if receiving => {
                (receiving, drained) = (false, true);
                session.stop_receiving();
            }
            _ = clock.tick() => session.tick(),
            () = tokio::time::sleep(CONGESTION), if congested => {}
            request = requests.try_next(), if receiving && !congested => {
                match request.and_then(|request| request.map(|r| receive(&mut session, &r)).transpose()) {
                    Ok(Some(())) => {}
                    ended => {
                        (receiving, failure) = (false, ended.err());
                        session.stop_receiving();
                    }
                }
            }
            () = responses.closed() => return,
        }
    }
    if drained {
        send(
            &responses,
            vec![Notice { battle_id: String::new(), kind: Some(notice::Kind::Draining(Draining {})) }],
        )
        .await;
    }
    if let Some(status) = failure {
        _ = responses.send(Err(status)).await;
    }
}

fn receive(session: &mut Session, request: &ShadowRequest) -> Result<(), Status> {
    Ok(session.receive(&request.open()?)?)
}

/// Returns whether the peer is still there.
async fn send(responses: &Responses, notices: Vec<Notice>) -> bool {
    let together = ShadowResponse { notices };
    if together.encoded_len() <= RESPONSE_BYTES {
        return responses.send(Ok(together)).await.is_ok();
    }
    for notice in together.notices {
        _ = responses.send(Ok(ShadowResponse { notices: vec![notice] })).await;
    }
    !responses.is_closed()
}
