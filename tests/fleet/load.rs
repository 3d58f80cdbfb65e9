//! Bots' battles, played once and then relayed many times under other names.

use std::time::Duration;

use arbiter::bots::{Plan, Scenario, play};
use arbiter_proto::Event;
use arbiter_sdk::{Battle, Client};
use arena::Mode;

use crate::harness::{relay, setup_of};

/// How often a relay passes events on.
pub const TICK: Duration = Duration::from_millis(100);

/// Honest, cheating and buggy battles of about this length, all of which settle.
pub fn corpus(seed: u64, seconds: u32) -> Vec<Vec<Event>> {
    use Scenario::*;
    let flawed = [Flaky, Quitter, Silent, GodMode, ForgedResult, IllegalInput, ExtraRandom, LostFrame];
    let scenarios = flawed.into_iter().chain([Honest; 24]);
    let plans = scenarios.zip([Mode::Duel, Mode::Team].into_iter().cycle()).enumerate().map(
        |(number, (scenario, mode))| Plan {
            seconds,
            ..Plan::new(scenario, mode, format!("{seed}-{number}"))
        },
    );
    plans.map(|plan| play(&plan).unwrap().events).collect()
}

/// A battle being relayed.
pub struct Playing<'a> {
    pub number: u64,
    pub battle: Battle,
    rest: &'a [Event],
}

impl<'a> Playing<'a> {
    /// Opens a battle with players of its own. Only `events` will be relayed.
    pub fn open(client: &Client, number: u64, events: &'a [Event]) -> Self {
        let mut setup = setup_of(events).clone();
        setup.battle_id = format!("battle-{number}");
        setup.seats.iter_mut().for_each(|seat| seat.player_id += &format!("-{number}"));
        Self { number, battle: client.open(setup).unwrap(), rest: events }
    }

    /// Relays so many events. Returns whether they were its last.
    pub fn advance(&mut self, events: usize) -> bool {
        relay(&self.battle, self.rest.split_off(..events.min(self.rest.len())).unwrap());
        self.rest.is_empty()
    }
}
