//! The interface between a game and everything that runs it.

use std::collections::BTreeMap;

use crate::{Digest, Spec, Trace};

/// A frame's number. Frames count from 1; "frame 0" is the state after setup.
pub type Frame = u32;

/// A seat's index in [`Setup::seats`].
pub type Seat = u32;

/// What a battle starts from. It is the same for every client, apart from the viewpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// The build that is being run, for code that serves several.
    pub build: String,
    /// The game's own name for the kind of battle.
    pub mode: String,
    /// For the [`BattleRng`](crate::BattleRng).
    pub seed: u64,
    /// How long a frame lasts.
    pub frame_us: u32,
    /// The game's own settings, in its own format.
    pub config: Vec<u8>,
    /// Who plays.
    pub seats: Vec<Player>,
    /// The local player's seat; `None` in a shadow. It must change nothing in the battle.
    pub viewpoint: Option<Seat>,
}

/// Who sits in a seat.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Player {
    /// The account.
    pub id: String,
    /// The side.
    pub team: u32,
}

/// How a battle went for a seat, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    /// It lost.
    Loss,
    /// It neither lost nor won.
    Draw,
    /// It won.
    Win,
}

/// One seat's part of an [`Outcome`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SeatOutcome {
    /// Win, loss or draw.
    pub result: Standing,
    /// 1 is first; 0 if the game has no ranks.
    pub rank: u32,
    /// Score, loot and the like. [`Spec::values`] says which of them are worth forging.
    pub values: BTreeMap<String, i64>,
}

/// How a battle ended, by seat.
pub type Outcome = Vec<SeatOutcome>;

/// A deterministic game: its state depends on the setup and the frames, and on nothing else.
pub trait Simulation: Sized {
    /// Declares the facts and outcome values.
    fn spec() -> Spec {
        Spec::default()
    }

    /// The state at frame 0, or why this setup cannot be played.
    fn start(setup: &Setup) -> Result<Self, String>;

    /// Applies one frame: the bytes that the relay broadcast. It must accept any bytes.
    fn step(&mut self, frame: &[u8], trace: &mut Trace);

    /// A checksum of the whole state.
    fn digest(&self) -> Digest;

    /// The first outcome is final: nothing is stepped after it. There must be one once every seat
    /// has left.
    fn outcome(&self) -> Option<Outcome>;

    /// Appends a seat's facts, in the order of [`Spec::facts`].
    fn facts(&self, _seat: Seat, _facts: &mut Vec<i64>) {}

    /// Names each input in `frame` that the real client cannot produce. Judge by the setup and the
    /// input alone: what the state forbids, such as a skill on cooldown, is ordinary lag.
    fn violations(&self, _frame: &[u8], _found: &mut dyn FnMut(Seat, &str)) {}

    /// The digest that goes with a claim.
    fn final_digest(&self) -> Digest {
        self.digest()
    }

    /// The whole state, if the game can save it.
    fn save(&self) -> Option<Vec<u8>> {
        None
    }

    /// Continues from what [`save`](Self::save) returned.
    fn load(_setup: &Setup, _saved: &[u8]) -> Result<Self, String> {
        Err("this game cannot load a saved state".into())
    }
}
