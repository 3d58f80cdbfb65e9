//! Paced loads unlike the headline's.

use anyhow::Result;
use arbiter::bots::Scenario;
use arena::{Arena, Mode};

use crate::corpus::{self, Recording};
use crate::game::bare;
use crate::load::{Load, RELAYS};
use crate::meter::spread;
use crate::process::Server;
use crate::synthetic::{self, Synthetic};

/// Corpora, each with its number of live battles and its bare cost.
type Mix<'a> = [(&'a [Recording], usize, f64)];

async fn measure(title: &str, mix: &Mix<'_>, streams: usize, seconds: u32) -> Result<()> {
    let server = Server::with_synthetic_game(&[])?;
    let mut load = Load::connect(&server, streams).await?;
    for &(corpus, battles, _) in mix {
        load.add(corpus, battles).await?;
    }
    eprintln!("measuring the server, process {}, for {seconds} s", server.id());
    let measured = load.pace(seconds).await?;
    let bare = mix.iter().map(|&(_, battles, bare)| bare * battles as f64).sum::<f64>() / load.battles as f64;
    println!("\n{title}");
    println!(
        "server                     {:.2} µs a frame (bare {bare:.2}, {:+.2})",
        measured.micros,
        measured.micros - bare
    );
    println!(
        "memory                     {} KB a battle; {:.0?} behind at the end",
        measured.kilobytes, measured.lag
    );
    let seen = measured.seen;
    for (name, times) in [
        ("report to finding", seen.alerts),
        ("end to verdict", seen.verdicts),
        ("end to verdict, disputed", seen.disputed_verdicts),
    ] {
        if !times.is_empty() {
            println!("{name:<26} {}", spread(times));
        }
    }
    Ok(())
}

/// Runs the shapes whose names are wanted.
pub async fn run(corpus: &[Recording], quick: bool, wants: impl Fn(&str) -> bool) -> Result<()> {
    let seconds = if quick { 8 } else { 30 };
    let desyncing = || corpus::played(40, Mode::Dungeon, 300, |_| Scenario::ExtraRandom);
    if wants("duels") {
        let duels = corpus::played(100, Mode::Duel, 10, |_| Scenario::Honest)?;
        measure("5000 ten-second duels", &[(&duels, 5000, bare::<Arena>(&duels))], RELAYS, seconds).await?;
    }
    if wants("desyncs") {
        let all = desyncing()?;
        measure("5000 dungeons, all desyncing", &[(&all, 5000, bare::<Arena>(&all))], RELAYS, seconds)
            .await?;
    }
    if wants("seats") {
        let crowded = [synthetic::recording(100, 9000, 0)?];
        measure("500 battles of 100 seats", &[(&crowded, 500, bare::<Synthetic>(&crowded))], RELAYS, seconds)
            .await?;
    }
    if wants("heavy") {
        let (heavy, light) = ([synthetic::recording(4, 900, synthetic::spins_in(1000.0))?], desyncing()?);
        let mix = [(&light[..], 2000, bare::<Arena>(&light)), (&heavy[..], 12, bare::<Synthetic>(&heavy))];
        measure("12 battles of 1 ms a frame, beside 2000 desyncing dungeons", &mix, RELAYS, seconds).await?;
    }
    if wants("streams") {
        let mix = [(corpus, 1000, bare::<Arena>(corpus))];
        measure("1000 dungeons, a stream each and a frame a message", &mix, 1000, seconds).await?;
    }
    Ok(())
}
