//! How the cost of a frame grows with the number of battles and their length, and how many fit a core.

use std::time::Duration;

use anyhow::Result;
use arena::Arena;

use crate::corpus::Recording;
use crate::game::bare;
use crate::load::{Load, Measured, RELAYS};
use crate::meter::spread;
use crate::process::Server;
use crate::synthetic::{self, Synthetic};

/// A server that ends a round further behind than this has not kept up.
const LAG: Duration = Duration::from_millis(100);
/// How many battles each round adds.
const STEP: usize = 500;

/// Measures at each of these numbers of live battles.
async fn rush(title: &str, corpus: &[Recording], bare: f64, counts: &[usize], frames: usize) -> Result<()> {
    // Battles that are decided wait for their ends while others are brought up to age.
    let server = Server::with_synthetic_game(&["--end-grace=30m"])?;
    let mut load = Load::connect(&server, RELAYS).await?;
    for &battles in counts {
        load.add(corpus, battles - load.battles).await?;
        let Measured { micros, kilobytes, .. } = load.rush(frames).await?;
        println!("{battles:>6} {title:<19} {micros:.2} µs a frame (bare {bare:.2}), {kilobytes} KB a battle");
    }
    Ok(())
}

pub async fn run(corpus: &[Recording], quick: bool) -> Result<()> {
    let (few, frames) = if quick { (200, 1_000_000) } else { (2000, 6_000_000) };
    let dungeon = bare::<Arena>(corpus);
    println!("\nunpaced");
    rush("dungeons", corpus, dungeon, &[few, 10 * few], frames).await?;
    // No party survives a dungeon for 50 minutes, so length is tried on a game that costs the same.
    let spins = synthetic::spins_in(dungeon);
    for minutes in [5, 50] {
        let corpus = [synthetic::recording(4, minutes * 60 * 30, spins)?];
        rush(&format!("of {minutes} minutes"), &corpus, bare::<Synthetic>(&corpus), &[few], frames).await?;
    }
    Ok(())
}

pub async fn capacity(corpus: &[Recording], quick: bool) -> Result<()> {
    let server = Server::start(&["--workers=1"])?;
    let mut load = Load::connect(&server, RELAYS).await?;
    // It starts from a load that would fill a core at 2.4 times the bare simulation.
    let mut more = (1e6 / 30.0 / 2.4 / bare::<Arena>(corpus)) as usize / STEP * STEP;
    println!("\non one core");
    loop {
        load.add(corpus, std::mem::replace(&mut more, STEP)).await?;
        let measured = load.pace_on_one_core(if quick { 3 } else { 10 }).await?;
        let (lag, verdicts) = (measured.lag, spread(measured.seen.verdicts));
        println!("{:>6} live battles        {lag:.0?} behind; end to verdict {verdicts}", load.battles);
        if lag > LAG {
            return Ok(());
        }
    }
}
