//! Monsters' AI: choose a hero, close in without overlapping the crowd, strike.

use sim_core::{Trace, Vec2};

use crate::room::{self, Room, SIZE, tile, within};
use crate::{Arena, Hero, Hooks, Monster};

/// The breed whose blow hits every hero in reach, and whose death wins the dungeon.
pub(crate) const BOSS: i32 = 3;
/// How often a monster looks for a nearer hero.
const RETHINK_FRAMES: i32 = 16;

/// For each column and row, a bit for each monster in it or beside it. A monster's neighbours are
/// then one AND away, where testing every pair would cost more than the rest of the frame.
struct Crowd {
    columns: [u64; SIZE + 2],
    rows: [u64; SIZE + 2],
}

impl Crowd {
    fn of(monsters: &[Monster]) -> Self {
        let mut crowd = Self { columns: [0; SIZE + 2], rows: [0; SIZE + 2] };
        for (index, monster) in monsters.iter().enumerate() {
            crowd.columns[tile(monster.body.at.x) + 1] |= 1 << index;
            crowd.rows[tile(monster.body.at.y) + 1] |= 1 << index;
        }
        crowd
    }

    fn near(&self, at: Vec2) -> u64 {
        let around = |lines: &[u64; SIZE + 2], line: usize| lines[line] | lines[line + 1] | lines[line + 2];
        around(&self.columns, tile(at.x)) & around(&self.rows, tile(at.y))
    }
}

impl Monster {
    /// Whether it is the dungeon's boss.
    pub fn is_boss(&self) -> bool {
        self.breed == BOSS
    }
}

fn nearest(heroes: &[Hero], at: Vec2) -> Option<i32> {
    let up = (0..).zip(heroes).filter(|(_, hero)| hero.is_up());
    up.min_by_key(|(_, hero)| (hero.body.at - at).length_squared()).map(|(seat, _)| seat)
}

impl Arena {
    pub(crate) fn run_monsters(&mut self, trace: &mut Trace, hooks: &mut impl Hooks) {
        let count = self.world.monsters.len();
        if count == 0 {
            return;
        }
        let room = Room::number(self.world.room);
        let crowd = Crowd::of(&self.world.monsters);
        for turn in 0..count {
            let index = hooks.visit(turn, count);
            let mut step = self.pursue(index, trace);
            let monsters = &mut self.world.monsters;
            let at = monsters[index].body.at;
            // Each pair is pushed apart once, by moving the later arrival.
            let mut neighbours = crowd.near(at) & ((1 << index) - 1);
            while neighbours != 0 {
                step += room::push(at, monsters[neighbours.trailing_zeros() as usize].body.at);
                neighbours &= neighbours - 1;
            }
            monsters[index].body.at = room.slide(at, step);
        }
    }

    /// Strikes if a hero is in reach, and otherwise returns a step toward one.
    #[inline]
    fn pursue(&mut self, index: usize, trace: &mut Trace) -> Vec2 {
        let world = &mut self.world;
        let monster = &mut world.monsters[index];
        let (at, breed) = (monster.body.at, &self.balance.breeds[monster.breed as usize]);
        monster.cooldown = (monster.cooldown - 1).max(0);
        let rethinks = (world.frame + monster.id) % RETHINK_FRAMES == 0;
        if rethinks || !world.heroes[monster.target as usize].is_up() {
            let Some(seat) = nearest(&world.heroes, at) else { return Vec2::ZERO };
            monster.target = seat;
        }
        let goal = world.heroes[monster.target as usize].body.at;
        if !within(at, goal, breed.reach) {
            return (goal - at).with_length(breed.speed);
        }
        if monster.cooldown == 0 && monster.body.hp > 0 {
            monster.cooldown = breed.cooldown;
            let damage = breed.damage + world.rng.range(0, 3, "monster/damage", trace);
            for (seat, hero) in (0..).zip(&mut world.heroes) {
                let slammed = monster.is_boss() && within(at, hero.body.at, breed.reach);
                if seat == monster.target || slammed {
                    hero.body.hurt(damage, self.balance);
                }
            }
        }
        Vec2::ZERO
    }
}
