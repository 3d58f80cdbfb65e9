//! What the side that listens demands.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use arbiter_proto::limits;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::watch;
use tonic::Status;
use tonic::codegen::http::{HeaderMap, Request, header};
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use tonic::transport::{Server, ServerTlsConfig};

use super::tokens::Grants;
use super::{Guarded, KeyPair, Role, SecurityError, Token, read_authority, root_cause};

/// How often a silent connection is pinged, and how long it has to answer or to shake hands.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// The most calls at once on one connection.
const STREAMS: u32 = 50_000;

/// Who may call a server. The default lets everyone in, and so serves only on loopback.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    grants: Option<watch::Receiver<Grants>>,
    tls: Option<ServerTlsConfig>,
    needs_certificate: bool,
}

impl Gate {
    /// Demands a token from this file, which has a `ROLE TOKEN` on each line. Changes to the file
    /// take effect within a second, on open calls too. A broken file leaves the tokens as they were.
    pub fn with_tokens(self, file: &Path) -> Result<Self, SecurityError> {
        Ok(Self { grants: Some(Grants::watch(file)?), ..self })
    }

    /// Serves TLS. With `client_ca`, also demands a certificate that an authority in it has signed.
    pub fn with_tls(self, identity: &KeyPair, client_ca: Option<&Path>) -> Result<Self, SecurityError> {
        let mut tls = ServerTlsConfig::new().identity(identity.read()?).timeout(KEEPALIVE);
        if let Some(ca) = client_ca {
            // A false certificate fails the handshake. A missing one fails each guarded call
            // instead, which leaves health checks open to probes.
            tls = tls.client_ca_root(read_authority(ca)?).client_auth_optional(true);
        }
        let gate = Self { tls: Some(tls), needs_certificate: client_ca.is_some(), ..self };
        gate.builder().map(|_| gate)
    }

    /// Whether every caller is let in.
    pub fn is_open(&self) -> bool {
        self.grants.is_none() && !self.needs_certificate
    }

    /// Whether callers need a client certificate.
    pub fn needs_certificate(&self) -> bool {
        self.needs_certificate
    }

    /// Whether callers need a token.
    pub fn needs_token(&self) -> bool {
        self.grants.is_some()
    }

    /// Whether it is safe to listen on this address.
    pub fn may_listen(&self, address: SocketAddr) -> Result<(), SecurityError> {
        match self.is_open() && !address.ip().to_canonical().is_loopback() {
            true => Err(SecurityError::Exposed(address)),
            false => Ok(()),
        }
    }

    /// A server for this address, with its TLS and the windows and keepalive that the protocol needs.
    pub fn server(&self, address: SocketAddr) -> Result<Server, SecurityError> {
        self.may_listen(address).and_then(|()| self.builder())
    }

    fn builder(&self) -> Result<Server, SecurityError> {
        let server = Server::builder()
            .initial_stream_window_size(limits::WINDOW_BYTES)
            .initial_connection_window_size(4 * limits::WINDOW_BYTES)
            .max_frame_size(1 << 20)
            .max_concurrent_streams(STREAMS)
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(KEEPALIVE));
        let Some(tls) = self.tls.clone() else { return Ok(server) };
        server.tls_config(tls).map_err(|error| SecurityError::Tls(root_cause(&error)))
    }

    /// Puts a gRPC service behind the gate. `roles` says who may call a method, given its name.
    pub fn guard<S>(&self, service: S, roles: fn(&str) -> &'static [Role]) -> Guarded<S> {
        Guarded { service, gate: self.clone(), roles }
    }

    /// Whether a plain HTTP request may pass. It has no certificate, so only a token will do.
    pub fn admits_http(&self, headers: &HeaderMap, roles: &[Role]) -> bool {
        match &self.grants {
            Some(grants) => {
                presented(headers).and_then(|token| judge(&grants.borrow(), &token, roles)).is_ok()
            }
            None => self.is_open(),
        }
    }

    /// Admits a call, or says why not.
    pub(super) fn admit<B>(&self, call: &Request<B>, roles: &'static [Role]) -> Result<Option<Pass>, Status> {
        let connection = call.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        if self.needs_certificate && connection.and_then(TlsConnectInfo::peer_certs).is_none() {
            return Err(Status::unauthenticated("this server needs a client certificate"));
        }
        let Some(grants) = self.grants.clone() else { return Ok(None) };
        let token = presented(call.headers())?;
        judge(&grants.borrow(), &token, roles)?;
        Ok(Some(Pass { grants, token, roles }))
    }
}

/// The token on which a call was admitted.
#[derive(Clone)]
pub(super) struct Pass {
    grants: watch::Receiver<Grants>,
    token: Token,
    roles: &'static [Role],
}

impl Pass {
    /// Waits until the call would no longer be admitted.
    pub fn revoked(mut self) -> BoxFuture<'static, Status> {
        async move {
            _ = self.grants.wait_for(|grants| judge(grants, &self.token, self.roles).is_err()).await;
            Status::unauthenticated("the token was revoked")
        }
        .boxed()
    }
}

fn unknown_token() -> Status {
    Status::unauthenticated("this server does not know the token")
}

fn presented(headers: &HeaderMap) -> Result<Token, Status> {
    let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match value {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            token.parse().map_err(|_| unknown_token())
        }
        _ => Err(Status::unauthenticated("this server needs a token, sent as `authorization: Bearer TOKEN`")),
    }
}

fn judge(grants: &Grants, token: &Token, allowed: &[Role]) -> Result<(), Status> {
    let held = grants.roles(token);
    if held.is_empty() {
        Err(unknown_token())
    } else if held.iter().any(|role| allowed.contains(role)) {
        Ok(())
    } else {
        let words =
            |roles: &[Role], joint| roles.iter().map(|role| role.word()).collect::<Vec<_>>().join(joint);
        let (allowed, held) = (words(allowed, " or "), words(&held, " and "));
        Err(Status::permission_denied(format!(
            "this call needs the role {allowed}, and the token has {held}"
        )))
    }
}
