//! Cheats and bugs inside a client's simulation.

use arena::{Arena, Hooks};
use sim_core::{BattleRng, Digest, Fx, Outcome, Seat, Setup, Simulation, Trace, Vec2};

use super::Scenario;

/// What is wrong with a client.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub scenario: Scenario,
    /// The frame from which it acts.
    pub from: u32,
    /// How strong it is, from 1 to 100.
    pub size: i32,
    /// The heroes that it favours.
    pub heroes: Vec<usize>,
}

/// Arena as one client runs it.
pub struct Flawed {
    pub arena: Arena,
    pub flaw: Option<Flaw>,
    /// Whether an edit has begun, and the value that it holds in place.
    frozen: Option<i32>,
    /// Whether an edit changed anything ahead of the latest step, which may have covered it up.
    pub edited: bool,
}

impl Flawed {
    /// Edits are made between steps, as by another program or by code outside the simulation.
    fn edit(&mut self, flaw: &Flaw) {
        for &seat in &flaw.heroes {
            let (frame, hero) = (self.arena.world.frame, &mut self.arena.world.heroes[seat]);
            match flaw.scenario {
                Scenario::GodMode => {
                    hero.body.hp = hero.body.hp.max(*self.frozen.get_or_insert(hero.body.hp + 3 * flaw.size))
                }
                Scenario::DamageBoost | Scenario::Outvoted => {
                    hero.attack = *self.frozen.get_or_insert(hero.attack + flaw.size)
                }
                // A cooldown has to be seen running before its address can be found.
                Scenario::NoCooldown
                    if self.frozen.is_some() || hero.cooldowns.iter().any(|&frames| frames > 5) =>
                {
                    hero.cooldowns = [*self.frozen.insert(0); 5];
                }
                Scenario::EndlessBuff => {
                    hero.fury.stacks = hero.fury.stacks.max(1 + flaw.size % 5);
                    hero.fury.frames = 100 + 10 * flaw.size;
                }
                Scenario::PlatformBug if frame % 30 == 15 && hero.body.hp > 0 => {
                    hero.body.hp += 5 + flaw.size / 10
                }
                _ => {}
            }
        }
    }
}

impl Hooks for Flaw {
    fn hit(&mut self, rng: &mut BattleRng, trace: &mut Trace) {
        if self.scenario == Scenario::ExtraRandom {
            rng.range(0, self.size, "fx/spark", trace);
        }
    }

    fn stride(&mut self, stick: Vec2, speed: Fx) -> Vec2 {
        if self.scenario != Scenario::FloatDrift {
            return stick * speed;
        }
        let float = |number: Fx| number.to_bits() as f32 / 65536.0;
        let scale = |axis: Fx| Fx::from_bits((float(axis) * float(speed) * 65536.0).round() as i32);
        Vec2::new(scale(stick.x), scale(stick.y))
    }

    fn visit(&mut self, turn: usize, count: usize) -> usize {
        if self.scenario == Scenario::UnstableOrder {
            (turn + 1 + self.size as usize % (count - 1).max(1)) % count
        } else {
            turn
        }
    }
}

impl Simulation for Flawed {
    fn start(setup: &Setup) -> Result<Self, String> {
        Ok(Self { arena: Arena::start(setup)?, flaw: None, frozen: None, edited: false })
    }

    fn step(&mut self, frame: &[u8], trace: &mut Trace) {
        let Some(mut flaw) = self.flaw.take_if(|flaw| self.arena.world.frame as u32 + 1 >= flaw.from) else {
            return self.arena.step(frame, trace);
        };
        let before = self.arena.world.heroes.clone();
        self.edit(&flaw);
        self.edited = before != self.arena.world.heroes;
        self.arena.step_with(frame, trace, &mut flaw);
        self.flaw = Some(flaw);
    }

    fn digest(&self) -> Digest {
        self.arena.digest()
    }

    fn outcome(&self) -> Option<Outcome> {
        self.arena.outcome()
    }

    fn facts(&self, seat: Seat, facts: &mut Vec<i64>) {
        self.arena.facts(seat, facts);
    }
}
