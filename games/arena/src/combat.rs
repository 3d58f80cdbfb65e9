//! Skills, projectiles, damage and buffs.

use sim_core::{Fx, Level, Trace, Vec2};

use crate::room::{RADIUS, Room, within};
use crate::{Arena, Balance, Body, Bolt, Buff, Hooks, Mode, Skill};

impl Buff {
    fn stack(&mut self, balance: &Balance) {
        *self = Self { stacks: (self.stacks + 1).min(balance.max_stacks), frames: balance.buff_frames };
    }

    /// Returns whether it has just expired.
    #[inline]
    fn tick(&mut self) -> bool {
        let expires = self.frames == 1;
        self.frames = (self.frames - 1).max(0);
        self.stacks = if expires { 0 } else { self.stacks };
        expires
    }
}

impl Body {
    /// Returns the health that it lost.
    #[inline]
    pub(crate) fn hurt(&mut self, damage: i32, balance: &Balance) -> i32 {
        let warded = if self.ward.stacks > 0 { damage * balance.ward_percent / 100 } else { 0 };
        let lost = (damage - warded).min(self.hp);
        self.hp -= lost;
        lost
    }

    #[inline]
    fn smoulder(&mut self, balance: &Balance) {
        if self.burn.frames > 0 {
            if self.burn.frames % balance.burn_period == 0 {
                self.hurt(self.burn.stacks * balance.burn_damage, balance);
            }
            self.burn.tick();
        }
    }
}

impl Arena {
    /// A hero's living enemies: monsters in a dungeon, otherwise the other side's heroes. Each comes
    /// with its index in the list that it belongs to.
    pub fn enemies(&self, seat: usize) -> impl Iterator<Item = (usize, &Body)> {
        let team = self.world.heroes[seat].team;
        let heroes = self.world.heroes.iter().enumerate();
        let rivals = heroes.filter(move |(_, hero)| hero.team != team && hero.is_up());
        let monsters = self.world.monsters.iter().map(|monster| &monster.body).enumerate();
        rivals.map(|(index, hero)| (index, &hero.body)).chain(monsters.filter(|(_, body)| body.hp > 0))
    }

    /// A bit for each enemy at a place that `reached` accepts.
    #[inline]
    fn targets(&self, seat: usize, reached: impl Fn(Vec2) -> bool) -> u64 {
        self.enemies(seat).fold(0, |set, (index, body)| set | u64::from(reached(body.at)) << index)
    }

    pub(crate) fn cast_skills(&mut self, trace: &mut Trace, hooks: &mut impl Hooks) {
        for turn in 0..self.world.heroes.len() {
            let seat = hooks.visit(turn, self.world.heroes.len());
            let pressed = std::mem::take(&mut self.world.heroes[seat].pressed);
            if pressed != 0 {
                for skill in Skill::ALL.into_iter().filter(|&skill| pressed >> skill as i32 & 1 == 1) {
                    self.cast(seat, skill, trace, hooks);
                }
            }
        }
    }

    fn cast(&mut self, seat: usize, skill: Skill, trace: &mut Trace, hooks: &mut impl Hooks) {
        let (balance, rule) = (self.balance, self.balance.skills[skill as usize]);
        let hero = &mut self.world.heroes[seat];
        if !hero.is_up() || hero.cooldowns[skill as usize] > 0 || hero.mana < rule.cost {
            return;
        }
        hero.cooldowns[skill as usize] = rule.cooldown;
        hero.mana -= rule.cost;
        hero.skill_uses += 1;
        trace.note(Level::Debug, "cast", &[seat as i64, skill as i64]);
        let (at, facing) = (hero.body.at, hero.facing);
        match skill {
            Skill::Slash => {
                let ahead = |to: Vec2| (to - at).dot(facing) >= Fx::ZERO;
                let targets = self.targets(seat, |to| within(at, to, rule.reach) && ahead(to));
                self.strike(seat, skill, targets, trace, hooks);
                if targets != 0 {
                    self.world.heroes[seat].fury.stack(balance);
                    trace.note(Level::Events, "fury/add", &[seat as i64]);
                }
            }
            Skill::Bolt => {
                self.world.bolts.push(Bolt { at, velocity: facing * rule.reach, seat: seat as i32 });
            }
            Skill::Nova => {
                let targets = self.targets(seat, |to| within(at, to, rule.reach));
                self.strike(seat, skill, targets, trace, hooks);
            }
            Skill::Mend => {
                hero.body.hp = (hero.body.hp + hero.attack * rule.power / 100).min(balance.hp);
                hero.body.ward.stack(balance);
                trace.note(Level::Events, "ward/add", &[seat as i64]);
            }
            Skill::Dash => hero.body.at = Room::number(self.world.room).slide(at, facing * rule.reach),
        }
    }

    fn strike(
        &mut self,
        seat: usize,
        skill: Skill,
        mut targets: u64,
        trace: &mut Trace,
        hooks: &mut impl Hooks,
    ) {
        let (balance, world) = (self.balance, &mut self.world);
        let hero = &world.heroes[seat];
        let fury = 100 + hero.fury.stacks * balance.fury_percent;
        let damage = hero.attack * balance.skills[skill as usize].power / 100 * fury / 100;
        while targets != 0 {
            let index = targets.trailing_zeros() as usize;
            targets &= targets - 1;
            let crit = world.rng.chance(balance.crit_percent, "combat/crit", trace);
            let body = match self.mode {
                Mode::Dungeon => &mut world.monsters[index].body,
                Mode::Duel | Mode::Team => &mut world.heroes[index].body,
            };
            if skill == Skill::Bolt {
                body.burn.stack(balance);
            }
            let lost = body.hurt(if crit { 2 * damage } else { damage }, balance);
            world.heroes[seat].damage_dealt += lost;
            hooks.hit(&mut world.rng, trace);
        }
    }

    pub(crate) fn fly_bolts(&mut self, trace: &mut Trace, hooks: &mut impl Hooks) {
        let room = Room::number(self.world.room);
        let mut bolts = std::mem::take(&mut self.world.bolts);
        bolts.retain_mut(|bolt| {
            bolt.at += bolt.velocity;
            let seat = bolt.seat as usize;
            let touched = self.targets(seat, |to| within(bolt.at, to, RADIUS + RADIUS));
            let first = touched & touched.wrapping_neg();
            self.strike(seat, Skill::Bolt, first, trace, hooks);
            touched == 0 && !room.blocks(bolt.at)
        });
        self.world.bolts = bolts;
    }

    pub(crate) fn tick_timers(&mut self, trace: &mut Trace) {
        let balance = self.balance;
        let regained = i32::from(self.world.frame % balance.mana_period == 0);
        for (seat, hero) in (0..).zip(&mut self.world.heroes) {
            hero.cooldowns = hero.cooldowns.map(|frames| (frames - 1).max(0));
            hero.mana = (hero.mana + regained).min(balance.mana);
            hero.body.smoulder(balance);
            for (buff, key) in [(&mut hero.fury, "fury/expire"), (&mut hero.body.ward, "ward/expire")] {
                if buff.tick() {
                    trace.note(Level::Events, key, &[seat]);
                }
            }
        }
        self.world.monsters.iter_mut().for_each(|monster| monster.body.smoulder(balance));
    }
}
