#!/bin/sh
# Builds game.wasm. It needs the target: rustup target add wasm32-unknown-unknown
set -eu
cd "$(dirname "$0")"

# Cargo's files stay out of this folder, whose content is the build's identity.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
target=${CARGO_TARGET_DIR:-$scratch}
cargo build --release --target wasm32-unknown-unknown --target-dir "$target"
cp "$target/wasm32-unknown-unknown/release/game.wasm" game.wasm
