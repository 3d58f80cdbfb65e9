//! Many relays on one server, and what their battles cost it.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;

use crate::corpus::Recording;
use crate::meter::{micros_each, pin, resident, total};
use crate::process::Server;
use crate::relay::{self, Ends, Relay, Seen, TICK};

/// The usual number of relays.
pub const RELAYS: usize = 4;
/// Battles are brought up to their ages in groups of this size, so that no backlog swells the memory.
const GROUP: usize = 100;
/// How often Prometheus would come.
const SCRAPE: Duration = Duration::from_secs(15);

pub struct Load<'a> {
    server: &'a Server,
    relays: Vec<Relay<'a>>,
    pub battles: usize,
}

pub struct Measured {
    pub seen: Seen,
    /// The server's CPU time for a frame.
    pub micros: f64,
    /// How long after the last tick was due the server had stepped it.
    pub lag: Duration,
    /// The server's memory for a battle.
    pub kilobytes: u64,
}

impl<'a> Load<'a> {
    /// So many streams. Beyond the usual number, they share connections.
    pub async fn connect(server: &'a Server, streams: usize) -> Result<Self> {
        let connections = try_join_all((0..RELAYS).map(|_| server.address.connect())).await?;
        let streams = try_join_all(connections.into_iter().cycle().take(streams).map(relay::dial)).await?;
        Ok(Self::on(server, streams))
    }

    pub fn on(server: &'a Server, streams: Vec<Ends>) -> Self {
        Self {
            server,
            relays: streams.into_iter().zip(0..).map(|(ends, n)| Relay::new(ends, n)).collect(),
            battles: 0,
        }
    }

    /// Adds battles of staggered ages. Each that ends is replaced from the same corpus.
    pub async fn add(&mut self, corpus: &'a [Recording], battles: usize) -> Result<()> {
        for number in self.battles..self.battles + battles {
            // The golden ratio spreads ages evenly over every relay and recording.
            let (relay, age) = (number % self.relays.len(), (number as f64 * 0.618_033_988_749_895).fract());
            self.relays[relay].add(corpus, age).await?;
            if (number + 1) % GROUP == 0 {
                self.server.until_idle().await?;
            }
        }
        self.battles += battles;
        self.server.until_idle().await
    }

    /// Ticks at the frame rate, with the relays out of phase. The first two seconds warm up.
    pub async fn pace(&mut self, seconds: u32) -> Result<Measured> {
        self.run(60, true).await?;
        self.run(30 * seconds, true).await
    }

    /// The same, with the server kept to the first core and the relays to the others.
    pub async fn pace_on_one_core(&mut self, seconds: u32) -> Result<Measured> {
        let cores = std::thread::available_parallelism()?.get();
        self.server.pin(0..1).and(pin(None, 1..cores))?;
        let measured = self.pace(seconds).await;
        self.server.pin(0..cores).and(pin(None, 0..cores)).and(measured)
    }

    /// Ticks as soon as the server has stepped the tick before, until about so many frames are sent.
    pub async fn rush(&mut self, frames: usize) -> Result<Measured> {
        self.run(60, false).await?;
        self.run((frames / self.battles) as u32, false).await
    }

    async fn run(&mut self, ticks: u32, is_paced: bool) -> Result<Measured> {
        let (server, (stop, stopped)) = (self.server, channel::<()>());
        let scrape = server.scraper();
        std::thread::spawn(move || {
            while stopped.recv_timeout(SCRAPE) == Err(RecvTimeoutError::Timeout) {
                _ = scrape();
            }
        });
        let (start, before, count) = (Instant::now(), server.cpu()?, self.relays.len() as u32);
        let running = (0..).zip(&mut self.relays).map(async |(index, relay)| match is_paced {
            true => relay.pace(start + TICK * index / count, ticks).await,
            false => relay.rush(ticks).await,
        });
        try_join_all(running).await?;
        try_join_all(self.relays.iter_mut().take(RELAYS).map(Relay::catch_up)).await?;
        let (lag, cpu) = (start.elapsed().saturating_sub(TICK * ticks), server.cpu()? - before);
        drop(stop);

        let mut seen = Seen::default();
        self.relays.iter_mut().for_each(|relay| seen.add(std::mem::take(&mut relay.seen)));
        let kilobytes =
            total(server.id(), resident).saturating_sub(server.empty_bytes) / self.battles as u64 / 1000;
        Ok(Measured { micros: micros_each(cpu, seen.frames), seen, lag, kilobytes })
    }
}
