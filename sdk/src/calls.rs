//! Reaching an arbiter, and the calls that need no open battle.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::arbiter_service_client::ArbiterServiceClient;
use arbiter_proto::{Record, Verdict, VerifyRequest, limits};
use prost::Message;
use tonic::Status;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint, Uri};

use crate::security::{Bearer, Credentials, root_cause};

/// A connection that is silent for this long is pinged.
const PING: Duration = Duration::from_secs(2);
/// An arbiter that takes this long to answer a ping, or a connection, counts as gone.
const PATIENCE: Duration = Duration::from_secs(5);
/// A record is uploaded in messages of about this size.
const UPLOAD_BYTES: usize = 256 << 10;

/// A connection that presents its token with each call.
pub type Transport = InterceptedService<Channel, Bearer>;

/// The generated gRPC client, with every call.
pub type Calls = ArbiterServiceClient<Transport>;

/// Text that does not name an arbiter.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not an arbiter's address: write HOST:PORT")]
pub struct BadAddress(pub(crate) String);

/// Where an arbiter or a relay listens: `HOST:PORT`, or `http://HOST:PORT`. TLS is turned on by
/// [credentials](Self::with).
#[derive(Clone, Debug)]
pub struct Address {
    /// `HOST:PORT`.
    authority: String,
    /// One of the host's addresses, to dial in place of its name.
    replica: Option<SocketAddr>,
    credentials: Arc<Credentials>,
}

impl std::str::FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let uri =
            text.trim().parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), None | Some("http")));
        let authority = uri.as_ref().and_then(Uri::authority).filter(|a| a.port().is_some());
        let authority = authority.ok_or_else(|| BadAddress(text.into()))?.to_string();
        Ok(Self { authority, replica: None, credentials: Arc::default() })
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
    /// The same address, to be dialled with these credentials.
    pub fn with(self, credentials: Credentials) -> Self {
        Self { credentials: credentials.into(), ..self }
    }

    /// What it is dialled with.
    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub(crate) async fn replicas(&self) -> std::io::Result<Vec<SocketAddr>> {
        Ok(tokio::net::lookup_host(&self.authority).await?.collect())
    }

    pub(crate) fn at(&self, replica: SocketAddr) -> Self {
        Self { replica: Some(replica), ..self.clone() }
    }

    /// Connects, with the windows, keepalive and message limits that the protocol needs.
    pub async fn connect(&self) -> Result<Calls, Status> {
        Ok(Calls::new(self.transport("an arbiter").await?).max_decoding_message_size(limits::MESSAGE_BYTES))
    }

    /// Connects, for any generated client. An error calls the other end `peer`.
    pub async fn transport(&self, peer: &str) -> Result<Transport, Status> {
        let failed = |error: Box<dyn Error>| {
            Status::unavailable(format!("cannot reach {peer} at {self}: {}", root_cause(&*error)))
        };
        let (endpoint, bearer) = self.prepare().map_err(failed)?;
        let channel = endpoint.connect().await.map_err(|error| failed(error.into()))?;
        Ok(Transport::new(channel, bearer))
    }

    fn prepare(&self) -> Result<(Endpoint, Bearer), Box<dyn Error>> {
        // A certificate bears the host's name, whichever of its addresses is dialled.
        let host = self.authority.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        let endpoint = match self.credentials.tls(host)? {
            Some(tls) => {
                Endpoint::from_shared(format!("https://{self}"))?.tls_config(tls.timeout(PATIENCE))?
            }
            None => Endpoint::from_shared(format!("http://{self}"))?,
        };
        let endpoint = endpoint
            .connect_timeout(PATIENCE)
            .http2_keep_alive_interval(PING)
            .keep_alive_timeout(PATIENCE)
            .initial_stream_window_size(limits::WINDOW_BYTES)
            .initial_connection_window_size(2 * limits::WINDOW_BYTES);
        Ok((endpoint, self.credentials.bearer()?))
    }
}

/// Submits a whole record, and returns its stored verdict. Doing it twice is harmless.
pub async fn verify(calls: &mut Calls, record: &Record) -> Result<Verdict, Status> {
    let damaged = |error: arbiter_proto::RecordError| Status::invalid_argument(error.to_string());
    // A checksum comes after what it covers, so nothing is sent until all have been seen.
    record.check().map_err(damaged)?;
    let mut reader = record.events().map_err(damaged)?;
    let requests = std::iter::from_fn(move || {
        let mut request = VerifyRequest::default();
        while request.encoded_len() < UPLOAD_BYTES
            && let Ok(Some(event)) = reader.read()
        {
            request.push(event);
        }
        (request.encoded_len() > 0).then_some(request)
    });
    let response = calls.verify(futures::stream::iter(requests)).await?.into_inner();
    response.verdict.ok_or_else(|| Status::internal("the arbiter answered without a verdict"))
}
