//! The admin port.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::net::TcpListener;

use crate::engine::Engine;

/// How often histograms' samples are folded into their buckets, scraped or not.
const UPKEEP: Duration = Duration::from_secs(5);

/// Serves `/metrics`, `/live` and `/ready`, for as long as it is polled.
pub async fn serve_admin(
    engine: Arc<Engine>,
    listener: TcpListener,
    metrics: PrometheusHandle,
) -> std::io::Result<()> {
    let scraped = metrics.clone();
    let scrape = async move || ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], scraped.render());
    let ready = async move || match engine.draining.is_cancelled() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        false => (StatusCode::OK, "ready\n"),
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/live", get("live\n"))
        .route("/ready", get(ready));
    let upkeep = async {
        loop {
            tokio::time::sleep(UPKEEP).await;
            metrics.run_upkeep();
        }
    };
    tokio::select! {
        served = axum::serve(listener, routes).into_future() => served,
        never = upkeep => never,
    }
}
