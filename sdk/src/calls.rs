//! Reaching an arbiter, and the calls that need no open battle.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use arbiter_proto::arbiter_service_client::ArbiterServiceClient;
use arbiter_proto::{Record, Verdict, VerifyRequest, limits};
use bytes::Bytes;
use tonic::Status;
use tonic::transport::{Channel, Endpoint, Uri};

/// A connection that is silent for this long is pinged.
const PING: Duration = Duration::from_secs(2);
/// An arbiter that takes this long to answer a ping, or a connection, counts as gone.
const PATIENCE: Duration = Duration::from_secs(5);
/// A record is uploaded in messages of about this size.
const UPLOAD_BYTES: usize = 256 << 10;

/// The generated gRPC client, with every call.
pub type Calls = ArbiterServiceClient<Channel>;

/// Text that does not name an arbiter.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not an arbiter's address: write HOST:PORT")]
pub struct BadAddress(pub(crate) String);

/// Where an arbiter listens: `HOST:PORT`, or `http://HOST:PORT`.
#[derive(Clone, Debug)]
pub struct Address {
    /// `HOST:PORT`.
    authority: String,
    /// One of the host's addresses, to dial in place of its name.
    replica: Option<SocketAddr>,
}

impl std::str::FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let uri =
            text.trim().parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), None | Some("http")));
        let authority = uri.as_ref().and_then(Uri::authority).filter(|a| a.port().is_some());
        let authority = authority.ok_or_else(|| BadAddress(text.into()))?.to_string();
        Ok(Self { authority, replica: None })
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.replica {
            Some(replica) => replica.fmt(f),
            None => self.authority.fmt(f),
        }
    }
}

impl Address {
    pub(crate) async fn replicas(&self) -> std::io::Result<Vec<SocketAddr>> {
        Ok(tokio::net::lookup_host(&self.authority).await?.collect())
    }

    pub(crate) fn at(&self, replica: SocketAddr) -> Self {
        Self { replica: Some(replica), ..self.clone() }
    }

    /// Connects, with the windows, keepalive and message limits that the protocol needs.
    pub async fn connect(&self) -> Result<Calls, Status> {
        let channel = self.channel().await.map_err(|error| {
            let cause = std::iter::successors(Some(&error as &dyn Error), |&e| e.source()).last();
            Status::unavailable(format!("cannot reach an arbiter at {self}: {}", cause.unwrap_or(&error)))
        })?;
        Ok(Calls::new(channel).max_decoding_message_size(limits::MESSAGE_BYTES))
    }

    async fn channel(&self) -> Result<Channel, tonic::transport::Error> {
        Endpoint::from_shared(format!("http://{self}"))?
            .connect_timeout(PATIENCE)
            .http2_keep_alive_interval(PING)
            .keep_alive_timeout(PATIENCE)
            .initial_stream_window_size(limits::WINDOW_BYTES)
            .initial_connection_window_size(2 * limits::WINDOW_BYTES)
            .connect()
            .await
    }
}

/// Submits a whole record, and returns its stored verdict. Doing it twice is harmless.
pub async fn verify(calls: &mut Calls, record: &Record) -> Result<Verdict, Status> {
    let damaged = |error: arbiter_proto::RecordError| Status::invalid_argument(error.to_string());
    // A checksum comes after what it covers, so nothing is sent until all have been seen.
    record.check().map_err(damaged)?;
    let mut reader = record.events().map_err(damaged)?;
    let requests = std::iter::from_fn(move || {
        let (mut events, mut size) = (Vec::new(), 0);
        while size < UPLOAD_BYTES
            && let Ok(Some(event)) = reader.read()
        {
            size += event.len() + 4;
            events.push(Bytes::copy_from_slice(event));
        }
        (!events.is_empty()).then_some(VerifyRequest { events })
    });
    let response = calls.verify(futures::stream::iter(requests)).await?.into_inner();
    response.verdict.ok_or_else(|| Status::internal("the arbiter answered without a verdict"))
}
