//! The admin port.

use std::sync::Arc;

use arbiter_sdk::security::Gate;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tokio::net::TcpListener;

use super::roles;
use crate::engine::Engine;

/// All that a caller without a token is given. Any page added later is closed unless it is listed.
const OPEN: [&str; 3] = ["/metrics", "/live", "/ready"];

async fn admit(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    if OPEN.contains(&request.uri().path()) || gate.admits_http(request.headers(), roles::READERS) {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, challenge, "this needs a reader's or an operator's token\n").into_response()
}

async fn scrape() -> Result<impl IntoResponse, StatusCode> {
    // A page of many builds takes long enough to delay frames.
    let page = tokio::task::spawn_blocking(crate::metrics::render).await;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], page.or(Err(StatusCode::INTERNAL_SERVER_ERROR))?))
}

/// Serves `/metrics`, `/live` and `/ready`, for as long as it is polled.
pub async fn serve_admin(gate: &Gate, engine: Arc<Engine>, listener: TcpListener) -> std::io::Result<()> {
    let ready = async move || match engine.draining.is_cancelled() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        false => (StatusCode::OK, "ready\n"),
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/live", get("live\n"))
        .route("/ready", get(ready))
        .layer(from_fn_with_state(gate.clone(), admit));
    axum::serve(listener, routes).await
}
