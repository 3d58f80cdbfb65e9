//! Arena, the arbiter's reference game: heroes fight each other (`duel`, `team`) or waves of
//! monsters and a boss (`dungeon`).
//!
//! The state is public and [`Hooks`] reach inside a step, so that tests can play cheating and buggy
//! clients. The game itself has neither.

#![deny(clippy::float_arithmetic)]

mod balance;
mod combat;
mod config;
mod dungeon;
mod heroes;
pub mod input;
mod monsters;
mod referee;
mod room;
mod state;
mod words;

pub use balance::{BUILDS, Balance, SkillRule};
pub use config::{Config, Mode};
pub use room::PORTAL;
pub use state::{Arena, Body, Bolt, Buff, Drop, Hero, Monster, Skill, World};

use sim_core::{BattleRng, Fx, Trace, Vec2};

/// Places where a faulty client can depart from the game. `()` departs nowhere and costs nothing.
pub trait Hooks {
    /// A hero's blow has landed.
    fn hit(&mut self, _rng: &mut BattleRng, _trace: &mut Trace) {}

    /// How far a hero moves in a frame.
    fn stride(&mut self, stick: Vec2, speed: Fx) -> Vec2 {
        stick * speed
    }

    /// Which of `count` entities acts at this `turn`.
    fn visit(&mut self, turn: usize, _count: usize) -> usize {
        turn
    }
}

impl Hooks for () {}

impl Arena {
    /// Applies one frame.
    pub fn step_with(&mut self, frame: &[u8], trace: &mut Trace, hooks: &mut impl Hooks) {
        self.trace_facts(trace);
        self.world.frame += 1;
        self.read_inputs(frame);
        self.move_heroes(hooks);
        self.cast_skills(trace, hooks);
        self.fly_bolts(trace, hooks);
        self.run_monsters(trace, hooks);
        self.tick_timers(trace);
        self.bury_monsters(trace);
        self.collect_drops();
        self.advance_dungeon(trace);
        self.decide(trace);
        self.trace_state(trace);
    }
}
