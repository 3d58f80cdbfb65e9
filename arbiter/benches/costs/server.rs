//! The headline: thousands of paced battles, beside the bare simulation and a GGRS spectator.

use std::time::Duration;

use anyhow::{Result, ensure};
use arena::Arena;

use crate::corpus::Recording;
use crate::load::{Load, Measured, RELAYS};
use crate::meter::spread;
use crate::process::Server;
use crate::{game, peer};

const BATTLES: usize = 5000;

pub async fn run(corpus: &[Recording], quick: bool, with_peer: bool) -> Result<()> {
    let seconds = if quick { 10 } else { 60 };
    let (server, bare_before) = (Server::start(&[])?, game::bare::<Arena>(corpus));
    let mut load = Load::connect(&server, RELAYS).await?;
    load.add(corpus, BATTLES).await?;
    eprintln!("measuring the server, process {}, for {seconds} s", server.id());
    let Measured { seen, micros, lag, kilobytes } = load.pace(seconds).await?;
    let pinned = load.pace_on_one_core(seconds / 2).await?;
    ensure!(lag.max(pinned.lag) < Duration::from_secs(1), "the server fell behind");
    drop(load);
    drop(server);

    let bare = game::bare::<Arena>(corpus).min(bare_before);
    let paced = game::paced(corpus, BATTLES / RELAYS / 30, seconds / 6);
    let disputed = corpus.iter().filter(|recording| recording.disputed).count();
    let frames = corpus.iter().map(|recording| recording.frames).sum::<u32>() / corpus.len() as u32;
    println!(
        "\n{BATTLES} live battles of {frames} frames on average, {disputed} in {} disputed, for {seconds} s",
        corpus.len()
    );
    println!("bare simulation            {bare:.2} µs a frame");
    println!("the same, in paced runs    {paced:.2} µs a frame ({:.2}×)", paced / bare);
    for (name, micros) in [("server", micros), ("server, kept to one core", pinned.micros)] {
        println!("{name:<26} {micros:.2} µs a frame ({:.2}×, {:+.2} µs)", micros / bare, micros - bare);
    }
    println!("memory                     {kilobytes} KB a battle");
    println!("report to finding          {}", spread(seen.alerts));
    println!("end to verdict             {}", spread(seen.verdicts));
    println!("end to verdict, disputed   {}", spread(seen.disputed_verdicts));
    for poll in peer::POLLS.into_iter().filter(|_| with_peer) {
        let peer = peer::spectators(corpus, poll, seconds / 5)?;
        println!(
            "GGRS, polling every {poll:<2}     {peer:.2} µs a frame ({:.1}×; the server takes 1/{:.1} of it)",
            peer / bare,
            peer / micros
        );
    }
    Ok(())
}
