//! Arena as a WebAssembly guest:
//! `cargo build --release -p arena --example arena_wasm --target wasm32-unknown-unknown`

sim_core::export_wasm!(arena::Arena);
