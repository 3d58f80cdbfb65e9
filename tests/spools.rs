//! Events that wait in their stream change neither a ruling nor when a finding is made.

use std::ops::Range;

use arbiter::battle::{Battle, Run, Spool};
use arbiter::bots::Scenario;
use arbiter::engine::Shadow;
use arbiter::hosts::Game;
use arbiter::hosts::native::Native;
use arbiter_proto::event::Kind;
use arbiter_proto::{Event, notice};
use arena::{Arena, Mode};
use clap::ValueEnum;
use prost::Message;
use sim_core::{CosmeticRng, Level, Sample};

use crate::harness::*;

/// A battle whose runs are stepped as soon as they are due.
struct Shadowed {
    battle: Battle,
    shadow: Shadow,
    /// With how many events had been sent at the time.
    news: Vec<(usize, notice::Kind)>,
}

impl Shadowed {
    fn new(events: &[Event]) -> Self {
        let (setup, game) = (setup_of(events), Native::<Arena>::default());
        let mut shadow = Shadow::start(&game, &setup.for_game(None), None, false).unwrap();
        let (mut battle, mut sample) = (Battle::new(setup.clone(), true).unwrap(), Sample::default());
        shadow.step(Run::default().ask(Level::Off), 0, &mut sample).unwrap();
        battle.begin(game.spec().clone(), &mut sample);
        Self { battle, shadow, news: Vec::new() }
    }

    fn accept(&mut self, number: usize, event: &Event) {
        if number as u64 == self.battle.events() {
            self.battle.accept(&event.encode_to_vec()).unwrap();
        }
        let (mut run, mut sample) = (Run::default(), Sample::default());
        while self.battle.take_run(&mut run) {
            self.battle.write_up(Some(&run));
            if self.battle.is_playing() {
                self.shadow.step(run.ask(Level::Off), run.count, &mut sample).unwrap();
                self.battle.absorb(&run, &mut sample);
            }
        }
        self.news.extend(self.battle.take_news().into_iter().map(|news| (number, news)));
    }

    /// Returns how many reports waited.
    fn send(&mut self, spool: &mut Spool, events: &[Event], part: Range<usize>) -> usize {
        let mut held = 0;
        for number in part {
            if spool.hold(number as u64, &events[number].encode_to_vec()) {
                let is_report = matches!(events[number].kind, Some(Kind::Report(_)));
                assert!(!is_report || self.battle.is_playing(), "report {number} waits after the decision");
                held += usize::from(is_report);
            } else {
                self.battle.unspool(spool);
                assert!(self.battle.events() >= number as u64, "event {number} met a gap");
                self.accept(number, &events[number]);
                self.battle.thread(spool);
            }
        }
        held
    }

    fn finish(mut self) -> impl PartialEq + std::fmt::Debug {
        self.battle.write_up(None);
        (self.battle.assess(None), self.battle.extent(), self.battle.record())
    }
}

fn scenarios() -> impl Iterator<Item = (u64, Vec<Event>, Shadowed)> {
    (0..).zip(Scenario::value_variants()).map(|(seed, &scenario)| {
        let events = battle(scenario, [Mode::Dungeon, Mode::Team][seed as usize % 2], seed).events;
        let mut plain = Shadowed::new(&events);
        events.iter().enumerate().for_each(|(number, event)| plain.accept(number, event));
        (seed, events, plain)
    })
}

#[test]
fn matching_reports_wait_and_no_news_does() {
    let (mut held, mut reports) = (0, 0);
    for (seed, events, plain) in scenarios() {
        let mut spooled = Shadowed::new(&events);
        held += spooled.send(&mut Spool::new(&spooled.battle), &events, 1..events.len());
        reports += events.iter().filter(|event| matches!(event.kind, Some(Kind::Report(_)))).count();
        assert_eq!(spooled.news, plain.news, "seed {seed}");
        assert_eq!(spooled.finish(), plain.finish(), "seed {seed}");
    }
    assert!(2 * held > reports, "{held} of {reports}");
}

#[test]
fn streams_that_overtake_each_other_deliver_each_event_once() {
    for (seed, events, plain) in scenarios() {
        let (mut spooled, mut dice) = (Shadowed::new(&events), CosmeticRng::new(seed));
        let mut streams = [(); 2].map(|()| (Spool::new(&spooled.battle), 1));
        while !spooled.battle.is_sealed() {
            let (spool, sent) = &mut streams[usize::from(dice.chance(50))];
            let next = events.len().min(*sent + dice.range(1, 12) as usize);
            spooled.send(spool, &events, std::mem::replace(sent, next)..next);
            if dice.chance(30) {
                spooled.battle.unspool(spool);
                spooled.battle.thread(spool);
            }
        }
        assert_eq!(spooled.finish(), plain.finish(), "seed {seed}");
    }
}
