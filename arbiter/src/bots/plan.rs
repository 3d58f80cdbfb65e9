//! Which battle to play, and who plays it.

use arbiter_proto::{Seat, Setup};
use arena::{Config, Mode};
use clap::ValueEnum;
use sim_core::CosmeticRng;

const FRAMES_PER_SECOND: u32 = 30;
const PLATFORMS: [&str; 3] = ["android", "ios", "windows"];

/// What goes on in a battle, besides the fight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// Everyone plays fair
    Honest,
    /// Reports come late, early, twice or not at all
    Flaky,
    /// One seat never reports or claims
    Silent,
    /// The loser leaves before claiming
    Quitter,
    /// A memory edit keeps a hero's HP up
    GodMode,
    /// A memory edit raises a hero's attack
    DamageBoost,
    /// A memory edit clears a hero's cooldowns
    NoCooldown,
    /// A memory edit keeps a buff from expiring
    EndlessBuff,
    /// True digests, and a false claim of a win or more loot
    ForgedResult,
    /// An input that the real client cannot produce
    IllegalInput,
    /// The loser starts sending junk digests
    RageDesync,
    /// Three of four seats agree on a forged state
    Outvoted,
    /// One client draws a cosmetic number from the battle's stream
    ExtraRandom,
    /// One client computes movement in floats
    FloatDrift,
    /// One client visits entities in another order
    UnstableOrder,
    /// One client's seed passed through a double
    SeedRounding,
    /// One client misses or repeats a frame's inputs
    LostFrame,
    /// One client labels each state with the next frame's number
    OffByOne,
    /// The setup names build 1.0, and every client runs 1.1
    WrongShadow,
    /// On one platform, a bug heals the local player
    PlatformBug,
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.to_possible_value().ok_or(std::fmt::Error)?.get_name())
    }
}

impl Scenario {
    /// Whether the cheat is an edit of one client's memory.
    pub fn is_memory_edit(self) -> bool {
        matches!(self, Self::GodMode | Self::DamageBoost | Self::NoCooldown | Self::EndlessBuff)
    }

    /// Whether someone cheats.
    pub fn is_cheat(self) -> bool {
        self.is_memory_edit()
            || matches!(self, Self::ForgedResult | Self::IllegalInput | Self::RageDesync | Self::Outvoted)
    }

    /// Whether some client has a bug.
    pub fn is_bug(self) -> bool {
        use Scenario::*;
        matches!(
            self,
            ExtraRandom | FloatDrift | UnstableOrder | SeedRounding | LostFrame | OffByOne | PlatformBug
        )
    }

    /// The fewest seats that it can be played with.
    pub fn least_seats(self) -> usize {
        match self {
            Self::Outvoted => 4,
            Self::WrongShadow | Self::PlatformBug => 2,
            _ => 1,
        }
    }
}

/// Everything that decides a battle. Equal plans give equal records.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The battle's id, from which its seed, its players and all their choices follow.
    pub battle_id: String,
    /// What goes on.
    pub scenario: Scenario,
    /// The build of arena that the setup names.
    pub build: &'static str,
    /// The kind of battle.
    pub mode: Mode,
    /// How many play; by default, any number that the mode allows.
    pub seats: Option<usize>,
    /// About how long the fight should last.
    pub seconds: u32,
    /// Whether clients answer alerts with evidence.
    pub evidence: bool,
    /// Whether each seat's network is simulated, for telemetry. It changes nothing else.
    pub telemetry: bool,
}

impl Plan {
    /// A battle of about 30 seconds, with evidence and telemetry.
    pub fn new(scenario: Scenario, mode: Mode, name: impl std::fmt::Display) -> Self {
        let battle_id = format!("{scenario}-{}-{name}", mode.name());
        Self {
            battle_id,
            scenario,
            build: "1.0",
            mode,
            seats: None,
            seconds: 30,
            evidence: true,
            telemetry: true,
        }
    }

    /// The numbers of seats that it can have, or why it has none.
    pub fn seat_range(&self) -> Result<(usize, usize), String> {
        let (least, most) = self.mode.seats().into_inner();
        let least = least.max(self.scenario.least_seats());
        let (scenario, mode) = (self.scenario, self.mode.name());
        match self.seats {
            _ if least > most => Err(format!("{scenario} needs {least} seats, and a {mode} has {most}")),
            Some(seats) if (least..=most).contains(&seats) => Ok((seats, seats)),
            Some(seats) => {
                Err(format!("{scenario} in {mode} mode needs {least} to {most} seats, not {seats}"))
            }
            None => Ok((least, most)),
        }
    }

    pub(super) fn dice(&self) -> CosmeticRng {
        let hash = blake3::hash(self.battle_id.as_bytes());
        CosmeticRng::new(u64::from_le_bytes(hash.as_bytes().as_chunks().0[0]))
    }

    /// The setup, and by seat whether the scenario is about it.
    pub(super) fn cast(&self, dice: &mut CosmeticRng) -> Result<(Setup, Vec<bool>), String> {
        let (least, most) = self.seat_range()?;
        let seats = dice.range(least as i32, most as i32);
        let chosen = dice.range(0, seats - 1);
        let is_marked = |seat| match self.scenario {
            Scenario::Honest | Scenario::WrongShadow => false,
            Scenario::Flaky => true,
            Scenario::Outvoted => seat != chosen,
            _ => seat == chosen,
        };
        let setup = Setup {
            battle_id: self.battle_id.clone(),
            game: "arena".into(),
            build: self.build.into(),
            mode: self.mode.name().into(),
            // An odd number this large is never a double.
            seed: dice.bits() | 1 << 63 | 1,
            frame_us: 1_000_000 / FRAMES_PER_SECOND,
            report_interval: None,
            config: self.config(seats as u32).encode(),
            seats: (0..seats).map(|seat| self.player(seat, is_marked(seat), dice)).collect(),
        };
        Ok((setup, (0..seats).map(is_marked).collect()))
    }

    pub(super) fn config(&self, seats: u32) -> Config {
        let rooms = (self.seconds / 30).clamp(2, 1000);
        let monsters = (2 + seats) * self.seconds * 7 / (8 * (rooms - 1));
        Config {
            time_limit_frames: self.seconds * FRAMES_PER_SECOND * 3 / 2,
            rooms: rooms as u16,
            monsters_per_room: monsters.clamp(8, 10_000) as u16,
            ..Config::default()
        }
    }

    /// Cheats and one-off bugs belong to a few accounts, so they do not trip the cohort guard. The
    /// platform bug meets a new player in every battle, so it does.
    fn player(&self, seat: i32, is_marked: bool, dice: &mut CosmeticRng) -> Seat {
        let mut player_id = format!("p{:08x}", dice.bits() as u32);
        let mut platform = PLATFORMS[dice.range(0, 2) as usize];
        match self.scenario {
            Scenario::PlatformBug if is_marked => platform = "handheld",
            scenario if is_marked && scenario.is_cheat() => player_id = format!("cheater-{seat}"),
            scenario if is_marked && scenario.is_bug() => player_id = format!("unlucky-{seat}"),
            _ => {}
        }
        Seat {
            player_id,
            team: seat as u32 % 2,
            platform: platform.into(),
            client_build: format!("{}-{platform}", self.build),
        }
    }
}
