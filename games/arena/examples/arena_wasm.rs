//! Arena as a WebAssembly guest. Calls cost more there, so link-time optimisation is worth having:
//!
//! ```sh
//! CARGO_PROFILE_RELEASE_LTO=true CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 \
//!     cargo build --release -p arena --example arena_wasm --target wasm32-unknown-unknown
//! ```

sim_core::export_wasm!(arena::Arena);
