//! Each host's cost for a frame and memory for a battle. Each is measured in a process of its own.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arbiter::battle::Run;
use arbiter::engine::{Gatekeeper, Replay, Shadow};
use arbiter::hosts::Shelf;
use arbiter_proto::Record;
use arbiter_starters::Brawl;
use sim_core::{Level, Sample};

use crate::corpus::Recording;
use crate::guests::{self, BRAWL_SEATS, GAMES, ROOT};
use crate::meter::{micros_each, process_cpu, resident, total};

/// Tells the benchmark that it is such a process: `GAMES_DIR`, `GAME` and `BATTLES`, a line each.
pub const CHILD: &str = "ARBITER_BENCH_HOST";
/// How many of a battle's first runs are stepped.
const RUNS: usize = 60;
/// Each measurement lasts for at least this much CPU time.
const LEAST: Duration = Duration::from_secs(2);

pub fn run(corpus: &[Recording], quick: bool) -> Result<()> {
    let (dir, battles) = (tempfile::tempdir()?, if quick { 200 } else { 2000 });
    let brawl = guests::long_brawl()?;
    brawl.record.write(&dir.path().join("brawl.arb"))?;
    corpus[1].record.write(&dir.path().join("arena.arb"))?;
    std::fs::write(dir.path().join("frames"), brawl.run)?;
    println!("\nµs of CPU a frame, in runs of 30     hot   {battles} live   KB a battle");
    for (game, title, script) in GAMES {
        if let Err(error) = guests::make(dir.path(), game, script) {
            println!("{title:<33} {error}");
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

    let own = std::process::id();
    // Steps so many battles in turn, a run each. Starting them is not timed.
    let time = |battles: usize| -> Result<(f64, u64)> {
        let (mut cpu, mut frames, mut memory, mut sample) = (Duration::ZERO, 0, 0, Sample::default());
        while cpu < LEAST {
            let start = |_| Shadow::start(&*opened.game, &setup, None, false);
            let mut shadows = (0..battles.max(200)).map(start).collect::<Result<Vec<_>, _>>()?;
            let before = total(own, process_cpu);
            for group in shadows.chunks_mut(battles) {
                for run in runs.iter().take(RUNS) {
                    for shadow in &mut *group {
                        shadow.step(run.ask(Level::Off), run.count, &mut sample)?;
                        frames += u64::from(sample.stepped);
                    }
                }
            }
            (cpu, memory) = (
                cpu + total(own, process_cpu).saturating_sub(before),
                if memory == 0 { total(own, resident) } else { memory },
            );
        }
        Ok((micros_each(cpu, frames), memory))
    };
    let empty = total(own, resident);
    let ((live, memory), (hot, _)) = (time(battles)?, time(1)?);
    println!("{hot:7.2} {live:11.2} {:13.1}", memory.saturating_sub(empty) as f64 / battles as f64 / 1000.0);
    Ok(())
}
