//! The arbiter as its users meet it: the real binary, over real sockets and files.

mod broken;
mod commands;
mod faults;
mod games;
mod harness;
mod lockstep;
mod operators;
mod properties;
mod scenarios;
mod service;
mod snapshots;
mod telemetry;
