//! The headline: thousands of paced battles, beside the bare simulation and a GGRS spectator.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::corpus::Recording;
use crate::game::Limit;
use crate::load::{Load, RELAYS};
use crate::meter::spread;
use crate::process::Server;
use crate::relay::Seen;
use crate::{game, peer};

const BATTLES: usize = 5000;
/// The server and the bare simulation take turns, so that both meet the machine in the same moods.
const ROUND_SECONDS: u32 = 10;

pub async fn run(corpus: &[Recording], quick: bool, with_peer: bool) -> Result<()> {
    let (rounds, server) = (if quick { 1 } else { 6 }, Server::start(&[])?);
    let (seconds, mut load) = (rounds * ROUND_SECONDS, Load::connect(&server, RELAYS).await?);
    load.add(corpus, BATTLES).await?;
    let (mut limit, mut seen, mut kilobytes) = (Limit::default(), Seen::default(), 0);
    let (mut micros, mut pinned, mut paced) = (0.0, 0.0, 0.0);
    limit.take_turn(corpus);
    eprintln!("measuring the server, process {}, for {seconds} s", server.id());
    for _ in 0..rounds {
        let free = load.pace(ROUND_SECONDS).await?;
        limit.take_turn(corpus);
        let kept = load.pace_on_one_core(ROUND_SECONDS / 2).await?;
        ensure!(free.lag.max(kept.lag) < Duration::from_secs(1), "the server fell behind");
        limit.take_turn(corpus);
        paced += game::paced(corpus, BATTLES / RELAYS / 30, 2) / f64::from(rounds);
        micros += free.micros / f64::from(rounds);
        pinned += kept.micros / f64::from(rounds);
        kilobytes = kilobytes.max(free.kilobytes);
        seen.add(free.seen);
    }
    drop(load);
    drop(server);

    let disputed = corpus.iter().filter(|recording| recording.disputed).count();
    let frames = corpus.iter().map(|recording| recording.frames).sum::<u32>() / corpus.len() as u32;
    println!(
        "\n{BATTLES} live battles of {frames} frames on average, {disputed} in {} disputed, for {seconds} s",
        corpus.len()
    );
    limit.print();
    println!("the same, in paced runs    {}", limit.compare(paced));
    println!("server                     {}", limit.compare(micros));
    println!("server, kept to one core   {}", limit.compare(pinned));
    println!("memory                     {kilobytes} KB a battle");
    println!("report to finding          {}", spread(seen.alerts));
    println!("end to verdict             {}", spread(seen.verdicts));
    println!("end to verdict, disputed   {}", spread(seen.disputed_verdicts));
    for poll in peer::POLLS.into_iter().filter(|_| with_peer) {
        let peer = peer::spectators(corpus, poll, seconds / 5)?;
        println!(
            "GGRS, polling every {poll:<2}     {peer:.2} µs a frame ({:.1}×; the server takes 1/{:.1} of it)",
            peer / limit.mean(),
            peer / micros
        );
    }
    Ok(())
}
