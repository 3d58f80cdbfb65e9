//! Each host's cost for a frame and memory for a battle. Each is measured in a process of its own.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arbiter::battle::Run;
use arbiter::engine::{Gatekeeper, Replay, Shadow};
use arbiter::hosts::Shelf;
use arbiter_proto::{End, Event, Frames, Record, Seat, Setup};
use arbiter_starters::Brawl;
use sim_core::{CosmeticRng, Level, Sample};

use crate::corpus::Recording;
use crate::meter::{family, micros_each, process_cpu, resident};

/// Tells the benchmark that it is such a process: `GAMES_DIR`, `GAME` and `BATTLES`, a line each.
pub const CHILD: &str = "ARBITER_BENCH_HOST";
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const BRAWL_SEATS: u32 = 4;
/// How many of a battle's first runs are stepped.
const RUNS: usize = 60;
/// Each measurement lasts for at least this much CPU time.
const LEAST: Duration = Duration::from_secs(2);

/// Each game, what it is, and a script that makes it in the games folder.
const GAMES: [(&str, &str, &str); 7] = [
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

/// Fighters who heal more than they strike, so that the battle runs to its time limit.
fn long_brawl() -> (Record, Vec<u8>) {
    let seats =
        (0..BRAWL_SEATS).map(|seat| Seat { player_id: seat.to_string(), ..Seat::default() }).collect();
    let (mut dice, mut run) = (CosmeticRng::new(1), Vec::new());
    let frames: Vec<Vec<u8>> = (0..9000)
        .map(|_| (0..BRAWL_SEATS).map(|_| [0, 1, 2, 2, 2, 2][dice.range(0, 5) as usize]).collect())
        .collect();
    frames.iter().for_each(|frame| sim_core::push_frame(&mut run, frame));
    let events: [Event; 3] = [
        Setup { build: "1".into(), seed: 1, seats, ..Setup::default() }.into(),
        Frames { first: 1, frames }.into(),
        End::default().into(),
    ];
    (events.iter().collect(), run)
}

pub fn run(corpus: &[Recording], quick: bool) -> Result<()> {
    let (dir, battles) = (tempfile::tempdir()?, if quick { 200 } else { 2000 });
    let (brawl, frames) = long_brawl();
    brawl.write(&dir.path().join("brawl.arb"))?;
    corpus[1].record.write(&dir.path().join("arena.arb"))?;
    std::fs::write(dir.path().join("frames"), frames)?;
    println!("\nµs of CPU a frame, in runs of 30     hot   {battles} live   KB a battle");
    for (game, title, script) in GAMES {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&dir).envs([("GAME", game), ("ROOT", ROOT)]);
        let made = shell
            .envs([("ARBITER", env!("CARGO_BIN_EXE_arbiter")), ("SCRATCH", env!("CARGO_TARGET_TMPDIR"))])
            .output()?;
        if !made.status.success() {
            println!(
                "{title:<33} not built: {}",
                String::from_utf8_lossy(&made.stderr).lines().next().unwrap_or_default()
            );
            continue;
        }
        print!("{title:<33}");
        std::io::Write::flush(&mut std::io::stdout())?;
        let task = format!("{}\n{game}\n{battles}", dir.path().display());
        ensure!(
            Command::new(std::env::current_exe()?).env(CHILD, task).status()?.success(),
            "{title} failed"
        );
    }
    let mut plain = Command::new("lua5.4");
    plain
        .arg(format!("{ROOT}/tests/lua/bench.lua"))
        .args(["lua", "frames", &BRAWL_SEATS.to_string(), "1", "200"])
        .current_dir(&dir);
    let numbers = plain.output().map(|output| {
        String::from_utf8_lossy(&output.stdout).split_whitespace().flat_map(str::parse).collect::<Vec<f64>>()
    });
    match numbers.as_deref() {
        Ok([seconds, frames]) => println!("{:<33}{:7.2}", "brawl, plain lua5.4", seconds * 1e6 / frames),
        _ => println!("brawl, plain lua5.4               not run: it needs lua5.4"),
    }
    Ok(())
}

/// Of this process and those that it started.
fn total<T: std::iter::Sum>(read: impl Fn(u32) -> Result<T>) -> T {
    family(std::process::id()).into_iter().filter_map(|pid| read(pid).ok()).sum()
}

pub fn measure(task: &str) -> Result<()> {
    let [dir, name, battles] = task.lines().collect::<Vec<_>>()[..] else {
        anyhow::bail!("{CHILD} is malformed")
    };
    let (dir, battles): (&Path, usize) = (dir.as_ref(), battles.parse()?);
    let record = Record::read(&dir.join(if name.starts_with("arena") { "arena.arb" } else { "brawl.arb" }))?;
    let (setup, mut replay, mut runs) =
        (record.setup()?.for_game(None), Replay::new(&record, 30)?, vec![Run::default()]);
    while replay.next_until(u32::MAX, runs.last_mut().context("there is one")?)? {
        runs.push(Run::default());
    }
    let shelf = Shelf::new(dir, &std::env::temp_dir(), Box::new(Gatekeeper::default()))?;
    let builds = arbiter::reference_builds().with::<Brawl>("brawl", "1", "").with_shelf(shelf);
    let opened = builds.open(name, &setup.build).map_err(anyhow::Error::msg)?;

    // Steps so many battles in turn, a run each. Starting them is not timed.
    let time = |battles: usize| -> Result<(f64, u64)> {
        let (mut cpu, mut frames, mut memory, mut sample) = (Duration::ZERO, 0, 0, Sample::default());
        while cpu < LEAST {
            let start = |_| Shadow::start(&*opened.game, &setup, None, false);
            let mut shadows = (0..battles.max(200)).map(start).collect::<Result<Vec<_>, _>>()?;
            let before = total(process_cpu);
            for group in shadows.chunks_mut(battles) {
                for run in runs.iter().take(RUNS) {
                    for shadow in &mut *group {
                        shadow.step(run.ask(Level::Off), run.count, &mut sample)?;
                        frames += u64::from(sample.stepped);
                    }
                }
            }
            (cpu, memory) = (
                cpu + total(process_cpu).saturating_sub(before),
                if memory == 0 { total(resident) } else { memory },
            );
        }
        Ok((micros_each(cpu, frames), memory))
    };
    let empty = total(resident);
    let ((live, memory), (hot, _)) = (time(battles)?, time(1)?);
    println!("{hot:7.2} {live:11.2} {:13.1}", memory.saturating_sub(empty) as f64 / battles as f64 / 1000.0);
    Ok(())
}
