//! The relay's side of a subscription: the arbiters dial, and the battles flow as ever.

use std::sync::Arc;

use arbiter_proto::relay_service_server::{RelayService, RelayServiceServer};
use arbiter_proto::{SubscribeRequest, SubscribeResponse, limits};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use crate::Client;
use crate::link::Link;
use crate::roster::Roster;
use crate::security::{Gate, Role, root_cause};

impl Client {
    /// A client that dials nobody: arbiters started with `--subscribe` come to `listener`, and its
    /// battles are spread over them. Call it inside a Tokio runtime.
    ///
    /// A subscriber's verdicts are believed, so beyond loopback `gate` must demand a certificate or
    /// a token with the role `subscriber`.
    pub fn listen(listener: TcpListener, gate: &Gate) -> std::io::Result<Self> {
        let mut server = gate.server(listener.local_addr()?).map_err(std::io::Error::other)?;
        Ok(Self::start(|roster, tasks| {
            let (serving, stopped) = watch::channel(());
            let service = RelayServiceServer::new(Relay { roster: roster.clone(), stopped })
                .max_decoding_message_size(limits::MESSAGE_BYTES);
            let router = server.add_service(gate.guard(service, |_| &[Role::Subscriber]));
            tasks.spawn(async move {
                let _serving = serving;
                let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
                if let Err(error) = router.serve_with_incoming(incoming).await {
                    tracing::error!(error = root_cause(&error), "no more arbiters can subscribe");
                }
            });
        }))
    }
}

struct Relay {
    roster: Arc<Mutex<Roster>>,
    /// Closes with the client. Connections outlive their listener, and an arbiter left on one would
    /// never dial the relay that takes this one's place.
    stopped: watch::Receiver<()>,
}

#[tonic::async_trait]
impl RelayService for Relay {
    type SubscribeStream = BoxStream<'static, Result<SubscribeResponse, Status>>;

    async fn subscribe(
        &self,
        request: Request<Streaming<SubscribeRequest>>,
    ) -> Result<Response<Self::SubscribeStream>, Status> {
        let (link, mut stopped) = (Link::new(&self.roster), self.stopped.clone());
        let batches = link.requests().map(|request| Ok(SubscribeResponse { request: Some(request) }));
        let notices = request.into_inner().map_ok(|message| message.response.unwrap_or_default());
        tokio::spawn(async move {
            tokio::select! {
                ended = link.listen(notices) => if let Err(status) = ended {
                    tracing::warn!(error = status.message(), "lost a subscriber");
                },
                _ = stopped.changed() => {}
            }
        });
        Ok(Response::new(batches.boxed()))
    }
}
