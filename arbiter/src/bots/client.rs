//! A player's client: its simulation, and what it sends to the battle server.

use std::collections::VecDeque;

use arbiter_proto::{Alert, Claim, Event, Evidence, Presence, Report, Setup};
use arena::input::Input;
use arena::{Arena, Skill};
use sim_core::{CosmeticRng, Frame, Reporter, Seat, Simulation, Standing};

use super::flaw::{Flaw, Flawed};
use super::pilot::Pilot;
use super::{Plan, Scenario, SeatTruth};

pub struct Client {
    seat: Seat,
    game: Flawed,
    reporter: Reporter,
    pilot: Pilot,
    dice: CosmeticRng,
    /// What it is to do wrong, and from which frame; `Honest` if nothing.
    act: (Scenario, Frame),
    /// Frames of delay on the way to the battle server.
    lag: Frame,
    inputs: VecDeque<Vec<u8>>,
    /// Events on their way, each with the frame at which it arrives.
    pub post: Vec<(Frame, Event)>,
    previous_frame: Vec<u8>,
    /// Whether it has claimed or left.
    pub done: bool,
    /// The first frame since its last true report at which it departed from the truth.
    departed: Option<Frame>,
    pub truth: SeatTruth,
}

impl Client {
    pub fn new(
        plan: &Plan,
        setup: &Setup,
        seat: Seat,
        flaw: Option<Flaw>,
        dice: &mut CosmeticRng,
    ) -> Result<Self, String> {
        let act = flaw.as_ref().map_or((Scenario::Honest, 0), |flaw| (flaw.scenario, flaw.from));
        let mut own = setup.for_game(Some(seat));
        if act.0 == Scenario::SeedRounding {
            own.seed = own.seed as f64 as u64;
        }
        let mut game = Flawed::start(&own)?;
        game.flaw = flaw;
        let mut pilot = Pilot::new(seat as usize, plan.mode, plan.seconds, dice);
        if act.0 == Scenario::RageDesync {
            pilot.zeal = 0;
        }
        let lag = dice.range(1, 4) as Frame;
        Ok(Self {
            seat,
            game,
            reporter: Reporter::new(seat, setup.interval()),
            pilot,
            dice: CosmeticRng::new(dice.bits()),
            act,
            lag,
            inputs: vec![Vec::new(); lag as usize].into(),
            post: Vec::new(),
            previous_frame: Vec::new(),
            done: false,
            departed: (act.0 == Scenario::SeedRounding).then_some(0),
            truth: SeatTruth::default(),
        })
    }

    fn is(&self, scenario: Scenario, now: Frame) -> bool {
        self.act.0 == scenario && now >= self.act.1
    }

    fn send(&mut self, now: Frame, event: impl Into<Event>) {
        if self.act.0 != Scenario::Silent {
            self.post.push((now + self.lag, event.into()));
        }
    }

    /// Appends the inputs that reach the battle server in time for frame `now`.
    pub fn upload(&mut self, now: Frame, frame: &mut Vec<u8>) {
        let (mut inputs, seat) = (self.inputs.pop_front().unwrap_or_default(), self.seat as u8);
        if self.done {
            return;
        }
        frame.append(&mut inputs);
        self.pilot.play(&self.game.arena, &mut inputs);
        self.inputs.push_back(inputs);
        match (self.act, self.dice.range(0, 2)) {
            ((_, from), _) if from != now => {}
            ((Scenario::IllegalInput, _), 0) => Input::Stick(127, 127).push(seat, frame),
            ((Scenario::IllegalInput, _), 1) => Input::Cast(Skill::Dash).push(seat, frame),
            ((Scenario::IllegalInput, _), _) => frame.extend([seat, 2, 0xff, 0xff]),
            ((Scenario::Quitter, _), _) => {
                Input::Leave.push(seat, frame);
                self.post.push((now, Presence { seat: self.seat, frame: now, left: true }.into()));
                self.done = true;
            }
            _ => {}
        }
    }

    /// Reports the state after setup.
    pub fn begin(&mut self, truth: &Arena) {
        self.report(0, self.reporter.report(&self.game), truth);
    }

    /// Steps frame `now`. `truth` has stepped it already, unless its battle is over.
    pub fn receive(&mut self, now: Frame, frame: &[u8], truth: &Arena) {
        if self.done {
            return;
        }
        let mut consumed = frame.to_vec();
        if self.is(Scenario::LostFrame, now) && !frame.is_empty() && frame != self.previous_frame {
            consumed = if self.dice.chance(50) { Vec::new() } else { self.previous_frame.clone() };
            (self.act.0, self.departed) = (Scenario::Honest, Some(now));
        }
        let stale = self.is(Scenario::OffByOne, now).then(|| self.reporter.report(&self.game));
        let report = self.reporter.step(&mut self.game, &consumed);
        self.previous_frame = consumed;
        if self.departed.is_none()
            && self.game.flaw.is_some()
            && (self.game.edited || self.game.arena.world != truth.world)
        {
            self.departed = Some(now);
        }
        if let Some(report) = report {
            self.report(now, sim_core::Report { frame: now, ..stale.unwrap_or(report) }, truth);
        }
        if let Some(claim) = self.reporter.claim(&self.game) {
            self.claim(now, claim, truth);
        }
    }

    fn note(&mut self, is_true: bool) {
        if is_true {
            self.departed = None;
        } else if !std::mem::replace(&mut self.truth.misreported, true) {
            self.truth.diverged_at = self.departed;
        }
    }

    fn report(&mut self, now: Frame, mut report: sim_core::Report, truth: &Arena) {
        if self.is(Scenario::RageDesync, now) {
            report.digest = self.dice.bits().to_le_bytes().into();
        }
        // A lost input may leave the state alone, and still shows in the report's CRC.
        let lost_input = self.departed.is_some()
            && self.game.flaw.as_ref().is_some_and(|f| f.scenario == Scenario::LostFrame);
        self.note(self.game.flaw.is_none() || report.digest == truth.digest() && !lost_input);
        let report = Report::of(self.seat, report);
        if self.act.0 != Scenario::Flaky {
            return self.send(now, report);
        }
        for _ in 0..[0, 1, 1, 1, 1, 2, 3][self.dice.range(0, 6) as usize] {
            let delay = self.dice.range(-40, 120).max(0) as Frame;
            self.post.push((now + delay, report.clone().into()));
        }
    }

    fn claim(&mut self, now: Frame, mut claim: sim_core::Claim, truth: &Arena) {
        let own = &mut claim.outcome[self.seat as usize];
        match self.act.0 {
            Scenario::ForgedResult if own.result != Standing::Win && self.dice.chance(75) => {
                (own.result, own.rank) = (Standing::Win, 1)
            }
            Scenario::ForgedResult => {
                *own.values.entry("loot".into()).or_default() += i64::from(self.dice.range(1, 500))
            }
            Scenario::RageDesync => claim.final_digest = self.dice.bits().to_le_bytes().into(),
            _ => {}
        }
        self.note(
            claim.final_digest == truth.final_digest() && Some(&claim.outcome) == truth.outcome().as_ref(),
        );
        self.send(now, Claim::of(self.seat, claim));
        self.done = true;
    }

    /// Its statistics and the battle server's, for a battle of this many frames.
    pub fn telemetry(&self, setup: &Setup, frames: Frame) -> Vec<Event> {
        let left = self.is(Scenario::Quitter, self.reporter.frame() + 1) && self.game.outcome().is_none();
        let frames = if left { self.act.1 } else { frames };
        super::network::telemetry(setup, self.seat, frames, left, self.act.0 == Scenario::Silent)
    }

    pub fn answer(&mut self, now: Frame, alert: &Alert) {
        let evidence = self.reporter.evidence(alert.evidence_first, alert.evidence_last);
        self.send(now, Evidence::of(self.seat, evidence));
    }
}
