#!/bin/sh
# Builds game.wasm. It needs the target: rustup target add wasm32-unknown-unknown
set -eu
cd "$(dirname "$0")"

# The arbiter ignores hidden folders.
target=${CARGO_TARGET_DIR:-.target}
cargo build --release --target wasm32-unknown-unknown --target-dir "$target"
cp "$target/wasm32-unknown-unknown/release/game.wasm" game.wasm
