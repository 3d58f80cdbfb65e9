//! What a battle server chooses for a battle.

use std::ops::RangeInclusive;

/// The kind of battle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One against one.
    Duel,
    /// Two against two.
    Team,
    /// One to four heroes against the monsters.
    Dungeon,
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 3] = [Self::Duel, Self::Team, Self::Dungeon];

    /// Its name in a setup.
    pub const fn name(self) -> &'static str {
        ["duel", "team", "dungeon"][self as usize]
    }

    /// How many seats it can have.
    pub const fn seats(self) -> RangeInclusive<usize> {
        match self {
            Self::Duel => 2..=2,
            Self::Team => 4..=4,
            Self::Dungeon => 1..=4,
        }
    }
}

impl std::str::FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mode = Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name));
        mode.ok_or_else(|| format!("arena's modes are duel, team and dungeon, not {name:?}"))
    }
}

/// A setup's config bytes, in the order of these fields, little-endian. No bytes mean the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// The frame at which time runs out.
    pub time_limit_frames: u32,
    /// A dungeon's rooms. The boss is in the last.
    pub rooms: u16,
    /// The monsters that must die before a room's portal opens.
    pub monsters_per_room: u16,
    /// By seat, a bit for each [`Skill`](crate::Skill) that it brought.
    pub loadouts: [u8; 4],
}

impl Default for Config {
    fn default() -> Self {
        Self { time_limit_frames: 18_000, rooms: 3, monsters_per_room: 96, loadouts: [0b1111; 4] }
    }
}

impl Config {
    /// The config bytes.
    pub fn encode(&self) -> Vec<u8> {
        let limit = self.time_limit_frames.to_le_bytes();
        let (rooms, monsters) = (self.rooms.to_le_bytes(), self.monsters_per_room.to_le_bytes());
        [&limit[..], &rooms, &monsters, &self.loadouts].concat()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, String> {
        match *bytes {
            [] => Ok(Self::default()),
            [t0, t1, t2, t3, r0, r1, m0, m1, a, b, c, d] => Ok(Self {
                time_limit_frames: u32::from_le_bytes([t0, t1, t2, t3]),
                rooms: u16::from_le_bytes([r0, r1]),
                monsters_per_room: u16::from_le_bytes([m0, m1]),
                loadouts: [a, b, c, d],
            }),
            _ => Err(format!("arena's config is 12 bytes or none, not {}", bytes.len())),
        }
    }
}
