//! The game's numbers. Times are in frames, distances in tiles.

use sim_core::Fx;

/// What a skill costs and does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SkillRule {
    /// Mana.
    pub cost: i32,
    /// Frames until it can be used again.
    pub cooldown: i32,
    /// Damage or healing, in percent of the hero's attack.
    pub power: i32,
    /// How far it reaches; for a bolt, how far it flies in a frame.
    pub reach: Fx,
}

/// What a kind of monster is like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Breed {
    pub hp: i32,
    pub damage: i32,
    pub cooldown: i32,
    pub speed: Fx,
    pub reach: Fx,
}

/// One build's numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Balance {
    /// A hero's full health.
    pub hp: i32,
    /// A hero's full mana.
    pub mana: i32,
    /// By [`Skill`](crate::Skill).
    pub skills: [SkillRule; 5],
    pub(crate) attack: i32,
    pub(crate) speed: Fx,
    pub(crate) revives: i32,
    pub(crate) mana_period: i32,
    pub(crate) crit_percent: i32,
    pub(crate) buff_frames: i32,
    pub(crate) max_stacks: i32,
    pub(crate) fury_percent: i32,
    pub(crate) ward_percent: i32,
    pub(crate) burn_period: i32,
    pub(crate) burn_damage: i32,
    pub(crate) drop_percent: i32,
    pub(crate) drop_gold: (i32, i32),
    pub(crate) drop_frames: i32,
    pub(crate) win_gold: (i32, i32),
    pub(crate) crowd: usize,
    /// Grunt, runner, brute, boss.
    pub(crate) breeds: [Breed; 4],
}

const fn skill(cost: i32, cooldown: i32, power: i32, reach_tenths: i32) -> SkillRule {
    SkillRule { cost, cooldown, power, reach: Fx::ratio(reach_tenths, 10) }
}

const fn breed(hp: i32, damage: i32, cooldown: i32, speed_hundredths: i32, reach: i32) -> Breed {
    Breed { hp, damage, cooldown, speed: Fx::ratio(speed_hundredths, 100), reach: Fx::ratio(reach, 10) }
}

const LAUNCH: Balance = Balance {
    hp: 1000,
    mana: 200,
    skills: [
        skill(0, 18, 100, 18),
        skill(15, 36, 120, 6),
        skill(45, 120, 150, 35),
        skill(50, 210, 600, 0),
        skill(20, 90, 0, 9),
    ],
    attack: 20,
    speed: Fx::ratio(16, 100),
    revives: 3,
    mana_period: 2,
    crit_percent: 20,
    buff_frames: 90,
    max_stacks: 5,
    fury_percent: 8,
    ward_percent: 30,
    burn_period: 15,
    burn_damage: 3,
    drop_percent: 30,
    drop_gold: (5, 20),
    drop_frames: 240,
    win_gold: (40, 60),
    crowd: 32,
    breeds: [
        breed(90, 6, 75, 7, 11),
        breed(50, 5, 60, 11, 11),
        breed(200, 12, 110, 5, 13),
        breed(700, 40, 70, 6, 28),
    ],
};

/// The builds and their numbers. 1.1 is a balance patch.
pub static BUILDS: [(&str, Balance); 2] =
    [("1.0", LAUNCH), ("1.1", Balance { attack: 23, crit_percent: 25, ..LAUNCH })];
