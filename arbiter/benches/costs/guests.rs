//! The games that each host runs, and a battle for the starter game.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use arbiter_proto::Setup;
use arbiter_starters::Brawl;
use sim_core::CosmeticRng;

use crate::corpus::{self, Recording};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const BRAWL_SEATS: u32 = 4;

/// Each game, what it is, and a script that makes it in the games folder.
pub const GAMES: [(&str, &str, &str); 7] = [
    ("arena", "arena, Rust", ""),
    (
        "arena-wasm",
        "arena, WebAssembly",
        r#"mkdir $GAME; printf 'game = "arena-wasm"\nbuild = "1.0"\nhost = "wasm"' > $GAME/build.toml
        export PATH="${WASM_RUST_BIN:+$WASM_RUST_BIN:}$PATH" CARGO_PROFILE_RELEASE_LTO=true CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1
        cargo build -q --release --manifest-path "$ROOT/Cargo.toml" -p arena --example arena_wasm \
            --target wasm32-unknown-unknown --target-dir "$SCRATCH"
        cp "$SCRATCH/wasm32-unknown-unknown/release/examples/arena_wasm.wasm" $GAME/game.wasm"#,
    ),
    ("brawl", "brawl, Rust", ""),
    ("c", "brawl, C as WebAssembly", r#""$ARBITER" games new --lang c . --game $GAME"#),
    ("lua", "brawl, Lua", r#""$ARBITER" games new --lang lua . --game $GAME"#),
    (
        "process",
        "brawl, C as a process",
        r#"mkdir $GAME; cc -O2 -I"$ROOT/sdk/c" -o $GAME/game "$ROOT"/sdk/c/*.c "$ROOT/games/starters/c/brawl.c"
        printf 'game = "process"\nbuild = "1"\nhost = "process"\ncommand = ["./game"]\nbattles_per_process = 1000' > $GAME/build.toml"#,
    ),
    ("csharp", "brawl, C# as a process", r#""$ARBITER" games new --lang csharp . --game $GAME"#),
];

/// Makes one of those games in this folder. It fails if the game's toolchain is missing.
pub fn make(dir: &Path, game: &str, script: &str) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(dir).envs([("GAME", game), ("ROOT", ROOT)]);
    shell.envs([("ARBITER", env!("CARGO_BIN_EXE_arbiter")), ("SCRATCH", env!("CARGO_TARGET_TMPDIR"))]);
    let made = shell.output()?;
    let errors = String::from_utf8_lossy(&made.stderr);
    ensure!(made.status.success(), "not built: {}", errors.lines().next().unwrap_or_default());
    Ok(())
}

/// Fighters who heal more than they strike, so that the battle runs to its time limit.
pub fn long_brawl() -> Result<Recording> {
    let mut dice = CosmeticRng::new(1);
    let frame = || (0..BRAWL_SEATS).map(|_| [0, 1, 2, 2, 2, 2][dice.range(0, 5) as usize]).collect();
    corpus::honest::<Brawl>(Setup { game: "brawl".into(), seed: 1, ..Setup::default() }, BRAWL_SEATS, frame)
}
