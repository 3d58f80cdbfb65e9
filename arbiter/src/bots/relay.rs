//! A battle server on a virtual clock, with an arbiter of its own to raise alerts and end the battle.

use std::sync::{Arc, LazyLock};

use arbiter_proto::{End, Event, Frames, notice};
use arena::Arena;
use prost::Message;
use sim_core::{Frame, Seat, Simulation, Trace};

use super::client::Client;
use super::flaw::Flaw;
use super::{Plan, Played, Scenario, Truth};
use crate::engine::Inline;
use crate::hosts::Builds;

/// How long the relay goes on after the battle is decided, waiting for claims and evidence.
const GRACE_FRAMES: Frame = 15;

static BUILDS: LazyLock<Arc<Builds>> = LazyLock::new(|| crate::reference_builds().into());

struct Relay {
    arbiter: Inline,
    events: Vec<Event>,
    clients: Vec<Client>,
    /// A faultless client.
    truth: Arena,
    wants_evidence: bool,
    ends_at: Option<Frame>,
}

/// Plays a battle.
pub fn play(plan: &Plan) -> anyhow::Result<Played> {
    let mut dice = plan.dice();
    let (setup, marked) = plan.cast(&mut dice).map_err(anyhow::Error::msg)?;
    let marked_seats: Vec<Seat> =
        (0..).zip(&marked).filter(|(_, marked)| **marked).map(|(seat, _)| seat).collect();
    let flaw = Flaw {
        scenario: plan.scenario,
        from: dice.range(2, (plan.seconds * 12) as i32) as Frame,
        size: dice.range(1, 100),
        heroes: marked_seats.iter().map(|&seat| seat as usize).collect(),
    };
    let mut real = setup.clone();
    if plan.scenario == Scenario::WrongShadow {
        real.build = "1.1".into();
    }
    let clients = (0..)
        .zip(&marked)
        .map(|(seat, marked)| Client::new(plan, &real, seat, marked.then(|| flaw.clone()), &mut dice));
    let mut relay = Relay {
        clients: clients.collect::<Result<_, _>>().map_err(anyhow::Error::msg)?,
        truth: Arena::start(&real.for_game(None)).map_err(anyhow::Error::msg)?,
        events: vec![setup.clone().into()],
        arbiter: Inline::new(BUILDS.clone(), setup)?,
        wants_evidence: plan.evidence,
        ends_at: None,
    };
    let frames = relay.run()?;
    if plan.telemetry {
        let events: Vec<_> =
            relay.clients.iter().flat_map(|client| client.telemetry(&real, frames)).collect();
        events.into_iter().try_for_each(|event| relay.write(event))?;
    }
    relay.write(End::default().into())?;

    let those = |applies: bool| if applies { marked_seats.clone() } else { Vec::new() };
    let truth = Truth {
        outcome: relay.truth.outcome().map(Into::into),
        culprits: those(plan.scenario.is_cheat()),
        bugged: those(plan.scenario.is_bug()),
        seats: relay.clients.iter().map(|client| client.truth).collect(),
    };
    Ok(Played { events: relay.events, assessed: relay.arbiter.finish()?, truth })
}

impl Relay {
    /// Returns the number of the last frame.
    fn run(&mut self) -> anyhow::Result<Frame> {
        self.clients.iter_mut().for_each(|client| client.begin(&self.truth));
        let mut now = 0;
        while self.ends_at != Some(now) {
            now += 1;
            let mut frame = Vec::new();
            self.clients.iter_mut().for_each(|client| client.upload(now, &mut frame));
            if !self.truth.world.over {
                self.truth.step(&frame, &mut Trace::default());
            }
            self.clients.iter_mut().for_each(|client| client.receive(now, &frame, &self.truth));
            // A report with no delay reaches the arbiter ahead of its frame.
            self.deliver(now)?;
            self.write(Frames { first: now, frames: vec![frame] }.into())?;
            self.read_news(now);
            if self.clients.iter().all(|client| client.done) {
                self.ends_at.get_or_insert(now + GRACE_FRAMES);
            }
        }
        Ok(now)
    }

    fn write(&mut self, event: Event) -> anyhow::Result<()> {
        self.arbiter.accept(&event.encode_to_vec())?;
        self.events.push(event);
        Ok(())
    }

    fn deliver(&mut self, now: Frame) -> anyhow::Result<()> {
        let arrived =
            self.clients.iter_mut().flat_map(|client| client.post.extract_if(.., |(at, _)| *at <= now));
        arrived.collect::<Vec<_>>().into_iter().try_for_each(|(_, event)| self.write(event))
    }

    fn read_news(&mut self, now: Frame) {
        for news in self.arbiter.take_news() {
            match news {
                notice::Kind::Alert(alert) if self.wants_evidence && alert.evidence_last > 0 => {
                    self.clients[alert.seat as usize].answer(now, &alert);
                }
                notice::Kind::Decided(_) => _ = self.ends_at.get_or_insert(now + GRACE_FRAMES),
                _ => {}
            }
        }
    }
}
