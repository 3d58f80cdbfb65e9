//! Everything that a battle is made of.

use sim_core::{BattleRng, Vec2};

use crate::{Balance, Config, Mode};

/// A battle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arena {
    /// From the setup.
    pub mode: Mode,
    /// From the setup.
    pub config: Config,
    /// From the build.
    pub balance: &'static Balance,
    /// All that changes.
    pub world: World,
}

/// The state that steps change, digests cover and snapshots hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct World {
    /// The last frame stepped.
    pub frame: i32,
    /// The battle's random stream.
    pub rng: BattleRng,
    /// By seat.
    pub heroes: Vec<Hero>,
    /// In order of arrival.
    pub monsters: Vec<Monster>,
    /// Projectiles in flight.
    pub bolts: Vec<Bolt>,
    /// Loot on the floor.
    pub drops: Vec<Drop>,
    /// The dungeon's current room, from 0.
    pub room: i32,
    /// How many monsters this room has let in.
    pub spawned: i32,
    /// Whether the portal to the next room is open.
    pub portal_open: bool,
    /// Whether the boss has died.
    pub boss_slain: bool,
    /// Whether there is an outcome.
    pub over: bool,
    /// Once it is over, a bit for each seat that won.
    pub winners: i32,
}

/// A hero's skills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skill {
    /// Melee. A hit builds fury.
    Slash,
    /// A projectile that sets its target burning.
    Bolt,
    /// Hits every enemy nearby.
    Nova,
    /// Heals, and wards for a while.
    Mend,
    /// A leap forward. It is not in the default loadout.
    Dash,
}

impl Skill {
    /// Every skill.
    pub const ALL: [Self; 5] = [Self::Slash, Self::Bolt, Self::Nova, Self::Mend, Self::Dash];
}

/// An effect that stacks, and expires as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buff {
    /// How strong it is.
    pub stacks: i32,
    /// How long it has left.
    pub frames: i32,
}

/// What heroes and monsters have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Body {
    /// Its centre.
    pub at: Vec2,
    /// 0 is dead.
    pub hp: i32,
    /// Damage over time.
    pub burn: Buff,
    /// Less damage taken.
    pub ward: Buff,
}

/// A player's character.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hero {
    /// Its place and health.
    pub body: Body,
    /// Its side. All heroes in a dungeon are on one.
    pub team: i32,
    /// The stick, as a vector no longer than 1.
    pub stick: Vec2,
    /// The unit vector along which it last moved.
    pub facing: Vec2,
    /// What skills cost.
    pub mana: i32,
    /// What skills' power is a percentage of.
    pub attack: i32,
    /// By [`Skill`], the frames until it is ready.
    pub cooldowns: [i32; 5],
    /// A bit for each skill pressed in this frame.
    pub pressed: i32,
    /// More damage dealt.
    pub fury: Buff,
    /// Lives left.
    pub revives: i32,
    /// Whether it left or surrendered.
    pub gone: bool,
    /// Skills used so far.
    pub skill_uses: i32,
    /// Damage dealt so far.
    pub damage_dealt: i32,
    /// Gold so far.
    pub loot: i32,
}

/// An enemy in a dungeon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monster {
    /// Its place and health.
    pub body: Body,
    /// Unique in the room.
    pub id: i32,
    /// Grunt, runner, brute or boss.
    pub breed: i32,
    /// The seat that it chases.
    pub target: i32,
    /// Frames until it can strike again.
    pub cooldown: i32,
}

/// A projectile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bolt {
    /// Where it is.
    pub at: Vec2,
    /// How far it moves in a frame.
    pub velocity: Vec2,
    /// Whose it is.
    pub seat: i32,
}

/// Gold waiting to be picked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drop {
    /// Where it is.
    pub at: Vec2,
    /// How much.
    pub gold: i32,
    /// The frame at which it vanishes.
    pub until: i32,
}

crate::words::structs! {
    World { frame rng heroes monsters bolts drops room spawned portal_open boss_slain over winners }
    Buff { stacks frames }
    Body { at hp burn ward }
    Hero {
        body team stick facing mana attack cooldowns pressed fury revives gone skill_uses
        damage_dealt loot
    }
    Monster { body id breed target cooldown }
    Bolt { at velocity seat }
    Drop { at gold until }
}

impl Hero {
    /// Whether it is alive and in the battle.
    pub fn is_up(&self) -> bool {
        self.body.hp > 0 && !self.gone
    }
}
