//! How the cost of a frame grows with the number of battles and their length, and how many fit a core.

use std::time::Duration;

use anyhow::Result;
use arbiter::bots::Scenario;
use arena::{Arena, Mode};

use crate::corpus::{self, Recording};
use crate::game::bare;
use crate::load::{Load, RELAYS};
use crate::meter::spread;
use crate::process::Server;

/// A server that ends a round further behind than this has not kept up.
const LAG: Duration = Duration::from_millis(100);
/// How many battles each round adds.
const STEP: usize = 500;

pub async fn run(corpus: &[Recording], quick: bool) -> Result<()> {
    let (few, frames) = if quick { (200, 1_000_000) } else { (2000, 6_000_000) };
    let long = corpus::played(10, Mode::Dungeon, 3000, |_| Scenario::Honest)?;
    println!("\nunpaced");
    for (corpus, minutes, counts) in [(corpus, 5, &[few, 10 * few][..]), (&long, 50, &[few])] {
        let (server, bare) = (Server::start(&[])?, bare::<Arena>(corpus));
        let mut load = Load::connect(&server, RELAYS).await?;
        for &battles in counts {
            load.add(corpus, battles - load.battles).await?;
            let measured = load.rush(frames).await?;
            println!(
                "{battles:>6} of {minutes:>2} minutes       {:.2} µs a frame ({:.2}× {bare:.2}), {} KB a battle",
                measured.micros,
                measured.micros / bare,
                measured.kilobytes
            );
        }
    }
    Ok(())
}

pub async fn capacity(corpus: &[Recording], quick: bool) -> Result<()> {
    let server = Server::start(&["--workers=1"])?;
    let mut load = Load::connect(&server, RELAYS).await?;
    // It starts from a load that would fill a core at 1.75 times the bare simulation.
    let mut more = (1e6 / 30.0 / 1.75 / bare::<Arena>(corpus)) as usize / STEP * STEP;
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
