//! Waves, loot and portals.

use sim_core::{Fx, Level, Trace, Vec2};

use crate::monsters::BOSS;
use crate::room::{ENTRANCES, GATES, PORTAL, within};
use crate::{Arena, Body, Drop, Mode, Monster};

/// How close a hero must come to loot or a portal.
const GRASP: Fx = Fx::ratio(3, 2);
/// Monsters arrive in waves of this many, whenever the crowd has thinned by as much.
const WAVE: usize = 4;

impl Arena {
    pub(crate) fn bury_monsters(&mut self, trace: &mut Trace) {
        let (balance, world) = (self.balance, &mut self.world);
        world.monsters.retain(|monster| {
            if monster.body.hp > 0 {
                return true;
            }
            trace.note(Level::Events, "monster/remove", &[monster.id.into()]);
            world.boss_slain |= monster.is_boss();
            if world.rng.chance(balance.drop_percent, "loot/drop", trace) {
                let gold = world.rng.range(balance.drop_gold.0, balance.drop_gold.1, "loot/gold", trace);
                world.drops.push(Drop {
                    at: monster.body.at,
                    gold,
                    until: world.frame + balance.drop_frames,
                });
            }
            false
        });
    }

    pub(crate) fn collect_drops(&mut self) {
        let world = &mut self.world;
        world.drops.retain(|drop| {
            let mut heroes = world.heroes.iter_mut();
            let finder = heroes.find(|hero| hero.is_up() && within(hero.body.at, drop.at, GRASP));
            finder.map(|hero| hero.loot += drop.gold).is_none() && drop.until > world.frame
        });
    }

    pub(crate) fn advance_dungeon(&mut self, trace: &mut Trace) {
        if self.mode != Mode::Dungeon {
            return;
        }
        // The boss's room never runs out of monsters.
        let lair = self.world.room + 1 >= i32::from(self.config.rooms);
        if lair || self.world.spawned < i32::from(self.config.monsters_per_room) {
            if self.world.monsters.len() + WAVE / 2 <= self.balance.crowd {
                (0..WAVE).for_each(|_| self.spawn(lair && self.world.spawned == 0, trace));
            }
            return;
        }
        let world = &mut self.world;
        world.portal_open = true;
        if world.heroes.iter().any(|hero| hero.is_up() && within(hero.body.at, PORTAL, GRASP)) {
            (world.room, world.spawned, world.portal_open) = (world.room + 1, 0, false);
            world.monsters.clear();
            world.bolts.clear();
            world.drops.clear();
            world.heroes.iter_mut().zip(ENTRANCES).for_each(|(hero, at)| hero.body.at = at);
            trace.note(Level::Events, "room/enter", &[world.room.into()]);
        }
    }

    fn spawn(&mut self, boss: bool, trace: &mut Trace) {
        let world = &mut self.world;
        let gate = GATES[world.rng.range(0, GATES.len() as i32 - 1, "spawn/gate", trace) as usize];
        let mut scatter = || Fx::ratio(world.rng.range(-20, 20, "spawn/scatter", trace), 10);
        let at = gate + Vec2::new(scatter(), scatter());
        let breed = if boss { BOSS } else { world.rng.range(0, BOSS - 1, "spawn/breed", trace) };
        let body = Body { at, hp: self.balance.breeds[breed as usize].hp, ..Body::default() };
        world.monsters.push(Monster { body, id: world.spawned, breed, target: 0, cooldown: 0 });
        trace.note(Level::Events, "monster/add", &[world.spawned.into(), breed.into()]);
        world.spawned += 1;
    }
}
