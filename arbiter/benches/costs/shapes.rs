//! Paced loads unlike the headline's.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use arbiter::bots::Scenario;
use arbiter::store::now_ms;
use arbiter_proto::WatchVerdictsRequest;
use arbiter_starters::Brawl;
use arena::{Arena, Mode};
use futures::future::try_join_all;

use crate::corpus::{self, Recording};
use crate::dialled::Dialled;
use crate::game::bare;
use crate::guests::{self, GAMES};
use crate::load::{Load, RELAYS};
use crate::meter::spread;
use crate::process::Server;
use crate::synthetic::{self, Synthetic};

const WATCHERS: usize = 4;
/// A watcher stops after this long with no verdict. It is longer than the battles take to be added.
const SILENCE: Duration = Duration::from_secs(10);

/// Corpora, each with its number of live battles and its bare cost.
type Mix<'a> = [(&'a [Recording], usize, f64)];

async fn measure(title: &str, mix: &Mix<'_>, streams: usize, seconds: u32) -> Result<()> {
    let server = Server::with_synthetic_game(&[])?;
    report(title, mix, &server, Load::connect(&server, streams).await?, seconds).await
}

async fn report<'a>(
    title: &str,
    mix: &Mix<'a>,
    server: &Server,
    mut load: Load<'a>,
    seconds: u32,
) -> Result<()> {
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

async fn subscribed(corpus: &[Recording], seconds: u32) -> Result<()> {
    let relays = try_join_all((0..RELAYS).map(|_| Dialled::listen())).await?;
    let server = Server::start(&Vec::from_iter(relays.iter().map(|relay| relay.flag.as_str())))?;
    let load = Load::on(&server, try_join_all(relays.into_iter().map(Dialled::accept)).await?);
    let mix = [(corpus, 5000, bare::<Arena>(corpus))];
    report("5000 dungeons, from relays that the server dials", &mix, &server, load, seconds).await
}

/// Returns how long after each verdict was ruled it came, up to the first silence of so long.
async fn watch(server: &Server, silence: Duration) -> Result<Vec<Duration>> {
    let mut verdicts =
        server.address.connect().await?.watch_verdicts(WatchVerdictsRequest::default()).await?;
    let mut waits = Vec::new();
    while let Ok(next) = tokio::time::timeout(silence, verdicts.get_mut().message()).await {
        let ruled_at_ms = next?.and_then(|next| next.verdict).context("the feed ended")?.ruled_at_ms;
        waits.push(Duration::from_millis((now_ms() - ruled_at_ms).max(0) as u64));
    }
    Ok(waits)
}

async fn watched(duels: &[Recording], seconds: u32) -> Result<()> {
    let (server, mix) = (Server::start(&[])?, [(duels, 5000, bare::<Arena>(duels))]);
    let load = Load::connect(&server, RELAYS).await?;
    let watchers = try_join_all((0..WATCHERS).map(|_| watch(&server, SILENCE)));
    let title = format!("5000 ten-second duels, with {WATCHERS} watchers of the verdicts");
    let ((), waits) = tokio::try_join!(report(&title, &mix, &server, load, seconds), watchers)?;
    println!("ruled to watched           {}", spread(waits.concat()));
    let (started, count) = (Instant::now(), watch(&server, SILENCE).await?.len());
    println!("watching from the start    {count} verdicts in {:.0?}", started.elapsed() - SILENCE);
    Ok(())
}

/// Each isolated host, behind the real server.
async fn guests(dungeons: &[Recording], seconds: u32) -> Result<()> {
    let brawls = [guests::long_brawl()?];
    for (game, title, script) in GAMES.into_iter().filter(|(.., script)| !script.is_empty()) {
        let (dir, title) = (tempfile::tempdir()?, format!("5000 battles of {title}"));
        if let Err(error) = guests::make(dir.path(), game, script) {
            println!("\n{title}: {error}");
            continue;
        }
        let (mut corpus, native) = match game.starts_with("arena") {
            true => (dungeons.to_vec(), bare::<Arena>(dungeons)),
            false => (brawls.to_vec(), bare::<Brawl>(&brawls)),
        };
        corpus.iter_mut().for_each(|recording| recording.setup.game = game.into());
        let server = Server::start(&[&format!("--games={}", dir.path().display()), "--end-grace=30m"])?;
        report(&title, &[(&corpus, 5000, native)], &server, Load::connect(&server, RELAYS).await?, seconds)
            .await?;
    }
    Ok(())
}

/// Runs the shapes whose names are wanted.
pub async fn run(corpus: &[Recording], quick: bool, wants: impl Fn(&str) -> bool) -> Result<()> {
    let seconds = if quick { 8 } else { 30 };
    let desyncing = || corpus::played(40, Mode::Dungeon, 300, |_| Scenario::ExtraRandom);
    let duels = || corpus::played(100, Mode::Duel, 10, |_| Scenario::Honest);
    if wants("duels") {
        let duels = duels()?;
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
    if wants("subscribed") {
        subscribed(corpus, seconds).await?;
    }
    if wants("watched") {
        watched(&duels()?, seconds).await?;
    }
    if wants("guests") {
        guests(corpus, seconds).await?;
    }
    Ok(())
}
