//! The sockets: gRPC for battle servers and tools, and HTTP for probes and metrics.

mod admin;
mod service;
mod shadow;

use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::arbiter_service_server::{ArbiterServiceServer, SERVICE_NAME};
use arbiter_proto::limits;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;

pub use admin::serve_admin;

use crate::engine::Engine;

/// How often a silent connection is pinged, and how long it has to answer.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// The most calls at once on one connection.
const STREAMS: u32 = 50_000;
/// How long calls in progress get to finish once the engine drains.
const DRAIN: Duration = Duration::from_secs(5);

/// Serves gRPC until the engine has drained.
pub async fn serve(engine: Arc<Engine>, listener: TcpListener) -> anyhow::Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_service_status(SERVICE_NAME, ServingStatus::Serving).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(arbiter_proto::DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let service = ArbiterServiceServer::new(service::Service(engine.clone()))
        .max_decoding_message_size(limits::MESSAGE_BYTES);
    let stop = async {
        engine.draining.cancelled().await;
        for name in ["", SERVICE_NAME] {
            reporter.set_service_status(name, ServingStatus::NotServing).await;
        }
    };
    let serving = tonic::transport::Server::builder()
        .initial_stream_window_size(limits::WINDOW_BYTES)
        .initial_connection_window_size(4 * limits::WINDOW_BYTES)
        .max_frame_size(1 << 20)
        .max_concurrent_streams(STREAMS)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE))
        .add_service(service)
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming_shutdown(TcpIncoming::from(listener).with_nodelay(Some(true)), stop);
    // A graceful stop would wait for ever on a peer that keeps its call open.
    let deadline = async {
        engine.draining.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = serving => Ok(served?),
        () = deadline => Ok(()),
    }
}
