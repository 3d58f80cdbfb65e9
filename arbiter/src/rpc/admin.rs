//! The admin port.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use arbiter_sdk::security::Gate;
use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use tokio::net::TcpListener;

use super::roles;
use crate::console;
use crate::engine::Engine;

/// All that a caller without a token is given. Any page added later is closed unless it is listed.
const OPEN: [&str; 3] = ["/metrics", "/live", "/ready"];

/// A browser cannot be told to send a bearer token, but it can ask for a password.
fn password_as_token(headers: &HeaderMap) -> Option<HeaderMap> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let decoded =
        BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let (_user, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    Some(HeaderMap::from_iter([(header::AUTHORIZATION, format!("Bearer {password}").parse().ok()?)]))
}

/// Whether no stranger can have pointed this name at us, to read the console from their own page.
fn is_own_name(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}

/// The answer to a caller who may not see the console.
fn refusal(gate: &Gate, peer: IpAddr, headers: &HeaderMap) -> Option<Response> {
    let forbidden = |why: &'static str| Some((StatusCode::FORBIDDEN, why).into_response());
    let password = password_as_token(headers);
    if gate.is_open() && !headers.get(header::HOST).is_none_or(is_own_name) {
        forbidden("without --tokens, the console answers only as localhost or at an IP address\n")
    } else if gate.needs_certificate() && !peer.to_canonical().is_loopback() {
        // This port cannot check a certificate, and must not be a way around the need for one.
        forbidden(
            "under mutual TLS, the console answers only on loopback: use a tunnel, or a proxy beside it\n",
        )
    } else if gate.admits_http(password.as_ref().unwrap_or(headers), roles::READERS) {
        None
    } else if gate.needs_token() {
        let challenges = ["Basic realm=\"arbiter\"", "Bearer"].map(|it| (header::WWW_AUTHENTICATE, it));
        let why = "this needs a reader's or an operator's token; in a browser, give it as the password\n";
        Some((StatusCode::UNAUTHORIZED, AppendHeaders(challenges), why).into_response())
    } else {
        let why = "this port cannot check a client certificate, so the console needs --tokens\n";
        Some((StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response())
    }
}

async fn admit(
    State(gate): State<Gate>,
    peer: ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    if headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
    {
        let why = "this is the arbiter's admin port; gRPC is at its --listen address, by default port 7700";
        return tonic::Status::unimplemented(why).into_http();
    }
    if !OPEN.contains(&request.uri().path())
        && let Some(refusal) = refusal(&gate, peer.ip(), headers)
    {
        return refusal;
    }
    next.run(request).await
}

async fn scrape() -> Result<impl IntoResponse, StatusCode> {
    // A page of many builds takes long enough to delay frames.
    let page = tokio::task::spawn_blocking(crate::metrics::render).await;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], page.or(Err(StatusCode::INTERNAL_SERVER_ERROR))?))
}

/// Serves the console, `/metrics`, `/live` and `/ready`, for as long as it is polled.
pub async fn serve_admin(gate: &Gate, engine: Arc<Engine>, listener: TcpListener) -> std::io::Result<()> {
    let console = console::routes(engine.clone());
    let ready = async move || match engine.draining.is_cancelled() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        false => (StatusCode::OK, "ready\n"),
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/live", get("live\n"))
        .route("/ready", get(ready))
        .merge(console)
        .layer(from_fn_with_state(gate.clone(), admit));
    // A page is sent in parts, and none should wait for the one before to be acknowledged.
    let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
    axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await
}

#[cfg(test)]
mod tests {
    use arbiter_sdk::security::KeyPair;

    use super::*;

    #[test]
    fn under_mutual_tls_a_token_opens_the_console_only_from_loopback() {
        let dir = tempfile::tempdir().unwrap();
        let file = |name: &str, text: &str| {
            std::fs::write(dir.path().join(name), text).unwrap();
            dir.path().join(name)
        };
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let pair = KeyPair {
            cert: file("cert", &made.cert.pem()),
            key: file("key", &made.signing_key.serialize_pem()),
        };
        let tokens = Gate::default().with_tokens(&file("tokens", "reader 0123456789abcdef")).unwrap();
        let headers =
            HeaderMap::from_iter([(header::AUTHORIZATION, "Bearer 0123456789abcdef".parse().unwrap())]);
        let refused = |client_ca, peer: &str| {
            let gate = tokens.clone().with_tls(&pair, client_ca).unwrap();
            refusal(&gate, peer.parse().unwrap(), &headers).map(|response| response.status())
        };
        assert_eq!(refused(None, "192.0.2.1"), None);
        assert_eq!(refused(Some(&pair.cert), "::ffff:127.0.0.1"), None);
        assert_eq!(refused(Some(&pair.cert), "192.0.2.1"), Some(StatusCode::FORBIDDEN));
    }
}
