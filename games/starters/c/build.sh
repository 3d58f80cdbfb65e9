#!/bin/sh
# Builds game.wasm. On Debian: apt-get install clang lld wasi-libc libclang-rt-dev-wasm32
# To run the same game as a process instead: cc -O2 -rdynamic -o game ./*.c
set -eu
cd "$(dirname "$0")"

# With the stack first in memory, overflowing it traps instead of overwriting the game's globals.
"${CLANG:-clang}" --target=wasm32-wasi -mexec-model=reactor -O2 -mbulk-memory -Wall -Wextra \
    -Wl,--stack-first,-z,stack-size=1048576,--strip-debug -o game.wasm ./*.c
