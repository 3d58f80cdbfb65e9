//! The arbiter as its users meet it: the real binary, over real sockets and files.

mod broken;
mod browser;
mod chromium;
mod commands;
mod console;
mod excess;
mod faults;
mod games;
mod harness;
mod hours;
mod keys;
mod lockstep;
mod metrics;
mod operators;
mod overload;
mod pacing;
mod prometheus;
mod properties;
mod scenarios;
mod security;
mod service;
mod snapshots;
mod stats;
mod store;
mod subscribing;
mod telemetry;
