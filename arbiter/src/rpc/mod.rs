//! The sockets: gRPC for battle servers and tools, and HTTP for probes, metrics and the console.

mod admin;
mod roles;
mod scanner;
mod service;
mod shadow;
mod subscribe;

use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::arbiter_service_server::{ArbiterServiceServer, SERVICE_NAME};
use arbiter_proto::limits;
use arbiter_sdk::security::Gate;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;

pub use admin::serve_admin;
pub use subscribe::subscribe;

use crate::engine::Engine;

/// How many messages wait for a peer that is slow to read.
const QUEUED: usize = 16;
/// How long calls in progress get to finish once the engine drains.
const DRAIN: Duration = Duration::from_secs(5);

/// Serves gRPC to anyone, on loopback, until the engine has drained.
pub async fn serve(engine: Arc<Engine>, listener: TcpListener) -> anyhow::Result<()> {
    serve_behind(&Gate::default(), engine, listener).await
}

/// Serves gRPC to those whom `gate` admits, and health checks to anyone, until the engine has drained.
pub async fn serve_behind(gate: &Gate, engine: Arc<Engine>, listener: TcpListener) -> anyhow::Result<()> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_service_status(SERVICE_NAME, ServingStatus::Serving).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(arbiter_proto::DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let service = ArbiterServiceServer::new(service::Service(engine.clone(), scanner::Scanner::new(&engine)))
        .max_decoding_message_size(limits::MESSAGE_BYTES);
    let stop = async {
        engine.draining.cancelled().await;
        for name in ["", SERVICE_NAME] {
            reporter.set_service_status(name, ServingStatus::NotServing).await;
        }
    };
    let serving = gate
        .server(listener.local_addr()?)?
        .add_service(gate.guard(service, roles::of_method))
        .add_service(health)
        .add_service(gate.guard(reflection().build_v1()?, |_| roles::ANY))
        .add_service(gate.guard(reflection().build_v1alpha()?, |_| roles::ANY))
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
