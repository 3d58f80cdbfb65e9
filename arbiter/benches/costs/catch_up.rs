//! A replica is killed, and another takes up its battles beside its own.
//!
//! The probe is a report with a wrong digest: its finding comes back only when the shadow has
//! reached that frame. One battle server has all the battles, so they share a stream as well.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arbiter::bots::{Plan, Scenario, pass_on, play};
use arbiter_proto::event::Kind;
use arbiter_proto::{Event, Report, Setup};
use arbiter_sdk::{Battle, Client, News};
use arena::Mode;
use rayon::prelude::*;
use rustix::process::Signal;

use crate::meter::spread;
use crate::process::Server;
use crate::relay::TICK;

/// On each replica.
const BATTLES: usize = 1000;
/// One minute.
const AGE_FRAMES: usize = 1800;
/// How many ticks pass before the kill, and the most that pass after it.
const TICKS: (usize, usize) = (120, 780);
/// How often findings are looked for.
const POLL: Duration = Duration::from_millis(2);

enum Probe {
    Unused,
    /// Seat 0's next report will be spoilt.
    Armed,
    Sent(Instant),
    /// When it was sent, and when its finding came.
    Answered(Instant, Instant),
}

struct Live<'a> {
    battle: Battle,
    rest: &'a [Event],
    probe: Probe,
}

impl Live<'_> {
    fn tick(&mut self) {
        while let Some(event) = self.rest.split_off_first() {
            match (&event.kind, &self.probe) {
                (Some(Kind::Report(report)), Probe::Armed) if report.seat == 0 => {
                    self.battle.report(Report { digest: vec![0; 8], ..report.clone() });
                    self.probe = Probe::Sent(Instant::now());
                }
                _ => pass_on(&self.battle, event),
            }
            if let Some(Kind::Frames(_)) = event.kind {
                break;
            }
        }
    }

    fn listen(&mut self) {
        if let Probe::Sent(sent) = self.probe
            && let Some(News::Alert(_)) = self.battle.try_news()
        {
            self.probe = Probe::Answered(sent, Instant::now());
        }
    }

    fn answer(&self) -> Option<(Instant, Instant)> {
        if let Probe::Answered(sent, answered) = self.probe { Some((sent, answered)) } else { None }
    }
}

fn recordings() -> Result<Vec<Vec<Event>>> {
    let plan =
        |number| Plan { seats: Some(4), seconds: 150, ..Plan::new(Scenario::Honest, Mode::Dungeon, number) };
    let played: Vec<_> = (0..20).into_par_iter().map(|number| play(&plan(number))).collect::<Result<_>>()?;
    let least = (AGE_FRAMES + 30 + TICKS.0 + TICKS.1) as u32;
    let long: Vec<_> =
        played.into_iter().filter(|p| p.assessed.assessment.frames > least).map(|p| p.events).collect();
    ensure!(!long.is_empty(), "every battle ended too soon");
    Ok(long)
}

/// Opens battles that will all go to `server`, and waits until it has shadowed them.
async fn fill<'a>(
    server: &Server,
    client: &Client,
    name: &str,
    recordings: &'a [Vec<Event>],
) -> Result<Vec<Live<'a>>> {
    let mut battles = Vec::new();
    for (number, events) in recordings.iter().cycle().take(BATTLES).enumerate() {
        let Some(Kind::Setup(setup)) = &events[0].kind else { anyhow::bail!("no setup") };
        let battle = client.open(Setup { battle_id: format!("{name}-{number}"), ..setup.clone() })?;
        let mut live = Live { battle, rest: events, probe: Probe::Unused };
        (0..AGE_FRAMES + number % 30).for_each(|_| live.tick());
        battles.push(live);
        tokio::task::yield_now().await;
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    server.until_idle().await?;
    ensure!(server.live_battles()? == BATTLES, "the battles were not placed as planned");
    Ok(battles)
}

async fn measure(recordings: &[Vec<Event>]) -> Result<()> {
    let (victim, survivor) = (Server::start(&[])?, Server::start(&[])?);
    // The client picks the replica with the fewest battles, among those that answer.
    survivor.signal(Signal::STOP)?;
    let client = Client::with_credentials(
        [&victim, &survivor].map(|server| server.address.to_string()),
        victim.address.credentials(),
    )?;
    let mut moved = fill(&victim, &client, "moved", recordings).await?;
    survivor.signal(Signal::CONT)?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    let mut own = fill(&survivor, &client, "own", recordings).await?;

    let (start, mut killed, mut last) = (Instant::now(), Instant::now(), TICKS.0 + TICKS.1);
    for tick in 0..TICKS.0 + TICKS.1 {
        if tick == TICKS.0 {
            victim.signal(Signal::KILL)?;
            killed = Instant::now();
            moved.iter_mut().for_each(|live| live.probe = Probe::Armed);
        }
        own.iter_mut().skip(2 * tick).take(2).for_each(|live| live.probe = Probe::Armed);
        moved.iter_mut().chain(&mut own).for_each(Live::tick);
        loop {
            tokio::time::sleep(POLL).await;
            moved.iter_mut().chain(&mut own).for_each(Live::listen);
            if start.elapsed() >= TICK * (tick as u32 + 1) {
                break;
            }
        }
        // A second more lets the survivor's slowest findings be counted.
        if moved.iter().all(|live| live.answer().is_some()) {
            last = last.min(tick + 30);
        }
        if tick == last {
            break;
        }
    }
    report(killed, &moved, &own)
}

fn report(killed: Instant, moved: &[Live], own: &[Live]) -> Result<()> {
    let mut times: Vec<_> = moved.iter().filter_map(|live| Some(live.answer()?.1 - killed)).collect();
    ensure!(times.len() == BATTLES, "only {} battles were caught up", times.len());
    times.sort();
    let (half, all) = (times[BATTLES / 2], times[BATTLES - 1]);
    let is_lost = |live: &Live| matches!(live.probe, Probe::Sent(sent) if sent < killed + all);
    ensure!(!own.iter().any(is_lost), "a finding on one of the survivor's own battles never came");
    let delays = |during: bool| {
        let answers = own.iter().filter_map(Live::answer).filter(|&(sent, _)| sent < killed + all);
        let chosen = answers.filter(|&(_, answered)| (answered >= killed) == during);
        spread(chosen.map(|(sent, answered)| answered - sent).collect())
    };
    println!("\n{BATTLES} one-minute-old battles move to a replica that has {BATTLES} of its own");
    println!("kill to caught up          half in {half:.2?}, all in {all:.2?}");
    println!("own findings, before       {}", delays(false));
    println!("own findings, meanwhile    {}", delays(true));
    Ok(())
}

pub async fn run() -> Result<()> {
    measure(&recordings()?).await
}
