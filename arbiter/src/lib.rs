//! x
pub mod battle;
pub mod hosts;
pub mod engine;
mod metrics;
pub mod rpc;
pub mod store;
