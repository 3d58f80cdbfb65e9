//! The real server in its own process, under thousands of paced battles.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arbiter_sdk::Address;
use futures::future::try_join_all;

use crate::corpus::Recording;
use crate::game;
use crate::meter::{micros_each, process_cpu, resident, spread};
use crate::relay::{Relay, Seen, TICK};

const RELAYS: usize = 4;
/// Battles are brought up to their ages in groups of this size, so that no backlog swells the memory.
const GROUP: usize = 100;

pub struct Server {
    process: Child,
    pub address: Address,
    _data: tempfile::TempDir,
}

impl Server {
    pub fn start() -> Result<Self> {
        // Not the system's temporary folder, which may be in memory and make a sync free.
        let data = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mut serve = Command::new(env!("CARGO_BIN_EXE_arbiter"));
        serve
            .args(["serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0", "--log=error", "--data"])
            .arg(data.path());
        let mut process = serve.stdout(Stdio::piped()).spawn()?;
        let line = BufReader::new(process.stdout.take().context("no output")?)
            .lines()
            .next()
            .context("it did not start")??;
        let address = line.split([' ', ',']).nth(2).context("no address")?.parse()?;
        Ok(Self { process, address, _data: data })
    }

    pub fn cpu(&self) -> Result<Duration> {
        process_cpu(self.process.id())
    }

    async fn until_idle(&self) -> Result<()> {
        loop {
            let before = self.cpu()?;
            tokio::time::sleep(Duration::from_millis(40)).await;
            if self.cpu()? == before {
                return Ok(());
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

async fn pace(relays: &mut [Relay<'_>], seconds: u32) -> Result<Seen> {
    let start = Instant::now();
    let running = (0..)
        .zip(&mut *relays)
        .map(|(index, relay)| relay.run(start + TICK * index / RELAYS as u32, 30 * seconds));
    try_join_all(running).await?;
    ensure!(start.elapsed() < Duration::from_secs(u64::from(seconds) + 1), "the server fell behind");
    Ok(relays.iter_mut().map(|relay| std::mem::take(&mut relay.seen)).fold(
        Seen::default(),
        |mut all, seen| {
            all.frames += seen.frames;
            all.alerts.extend(seen.alerts);
            all.verdicts.extend(seen.verdicts);
            all.disputed_verdicts.extend(seen.disputed_verdicts);
            all
        },
    ))
}

pub fn run(corpus: &[Recording], quick: bool) -> Result<()> {
    let (battles, seconds) = if quick { (5000, 10) } else { (5000, 60) };
    let (server, runtime) =
        (Server::start()?, tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    let (empty, bare_before) = (resident(server.process.id())?, game::bare(corpus));
    let (seen, cpu, memory) = runtime.block_on(async {
        let mut relays =
            try_join_all((0..RELAYS).map(|number| Relay::connect(&server.address, number, corpus))).await?;
        for number in 0..battles {
            // The golden ratio spreads ages evenly over every relay and recording.
            relays[number % RELAYS].add((number as f64 * 0.618_033_988_749_895).fract()).await?;
            if (number + 1) % GROUP == 0 {
                server.until_idle().await?;
            }
        }
        pace(&mut relays, 3).await?;
        eprintln!("measuring the server, process {}, for {seconds} s", server.process.id());
        let before = server.cpu()?;
        let seen = pace(&mut relays, seconds).await?;
        anyhow::Ok((seen, server.cpu()? - before, resident(server.process.id())?))
    })?;
    drop(server);

    let (each, bare) = (micros_each(cpu, seen.frames), game::bare(corpus).min(bare_before));
    let disputed = corpus.iter().filter(|recording| recording.disputed).count();
    let frames = corpus.iter().map(|recording| recording.frames).sum::<u32>() / corpus.len() as u32;
    println!(
        "\n{battles} live battles of {frames} frames on average, {disputed} in {} disputed, for {seconds} s",
        corpus.len()
    );
    println!("bare simulation            {bare:.2} µs a frame");
    println!("server                     {each:.2} µs a frame ({:.2}×, {:+.2} µs)", each / bare, each - bare);
    println!("memory                     {} KB a battle", (memory - empty) / battles as u64 / 1000);
    println!("report to finding          {}", spread(seen.alerts));
    println!("end to verdict             {}", spread(seen.verdicts));
    println!("end to verdict, disputed   {}", spread(seen.disputed_verdicts));
    Ok(())
}
