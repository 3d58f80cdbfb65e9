//! The battles that keep a demo's console lively.

use std::time::Duration;

use anyhow::Result;
use arbiter_proto::{Setup, event};
use arbiter_sdk::{Address, Client};
use arena::Mode;
use clap::ValueEnum;
use futures::{StreamExt, TryStreamExt, stream};
use sim_core::CosmeticRng;
use tokio::time::{Instant, sleep, sleep_until};

use super::bots::PATIENCE;
use super::output;
use crate::bots::{Plan, Played, Scenario, pass_on, pick, play};

/// Verdicts are never deleted, so the battles have to stop for the disk to be bounded.
const BATTLES: u64 = 10_000;
/// So many are sent at once, to give the console something to show. The rest are played in real time.
const OPENING: u64 = 40;
/// The most that are live at once.
const LIVE: usize = 40;
/// The longest pause between two battles, in milliseconds.
const PAUSE_MS: i32 = 4000;

const MOODS: [&str; 8] = ["swift", "quiet", "lucky", "grim", "tiny", "brave", "sly", "sleepy"];
/// One for each seat, so that no player meets itself.
const BEASTS: [&str; 4] = ["otter", "heron", "lynx", "熊猫"];

/// Most battles are honest, and the newer build has more than its share of the bugs.
fn plan(number: u64, dice: &mut CosmeticRng) -> Plan {
    let scenario = if dice.chance(70) { Scenario::Honest } else { pick(Scenario::value_variants(), dice) };
    let is_newer = scenario != Scenario::WrongShadow && dice.chance(if scenario.is_bug() { 85 } else { 35 });
    let mode = if scenario.least_seats() > 1 { Mode::Team } else { pick(&Mode::ALL, dice) };
    let (build, seconds) = (if is_newer { "1.1" } else { "1.0" }, dice.range(15, 45) as u32);
    Plan { build, seconds, ..Plan::new(scenario, mode, number) }
}

/// Gives the ordinary seats to regulars, who then have histories. Arena never reads a player's id.
fn with_regulars(mut setup: Setup, played: &Played, dice: &mut CosmeticRng) -> Setup {
    for ((number, seat), beast) in (0..).zip(&mut setup.seats).zip(BEASTS) {
        if !played.truth.culprits.contains(&number) && !played.truth.bugged.contains(&number) {
            seat.player_id = format!("{}-{beast}", pick(&MOODS, dice));
        }
    }
    setup
}

async fn relay(client: &Client, number: u64) -> Result<()> {
    let dice = &mut CosmeticRng::new(number);
    let plan = plan(number, dice);
    let played = tokio::task::spawn_blocking(move || play(&plan)).await??;
    let setup = with_regulars((*played.assessed.setup).clone(), &played, dice);
    let (started, frame) = (Instant::now(), Duration::from_micros(setup.frame_us.into()));
    let battle = client.open(setup)?;
    for event in &played.events {
        if let Some(event::Kind::Frames(run)) = &event.kind
            && number > OPENING
        {
            sleep_until(started + frame * run.first).await;
        }
        pass_on(&battle, event);
    }
    Ok(battle.end(PATIENCE).await.map(drop)?)
}

/// Plays battles against an arbiter, for some hours.
pub async fn send(server: &Address) -> Result<()> {
    let (client, mut dice) = (Client::new([server.to_string()])?, CosmeticRng::new(0));
    let arrivals = stream::iter(1..=BATTLES).then(|number| {
        let pause = if number > OPENING { dice.range(0, PAUSE_MS) } else { 0 };
        async move {
            sleep(Duration::from_millis(pause as u64)).await;
            Ok(number)
        }
    });
    arrivals.try_for_each_concurrent(LIVE, |number| relay(&client, number)).await?;
    output::line(format!("All {BATTLES} battles have been played. The console stays up."))
}
