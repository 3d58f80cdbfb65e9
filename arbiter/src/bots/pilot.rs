//! A bot's hands: what to press, given what its own client shows.

use arena::input::{FULL_TILT, Input};
use arena::{Arena, Mode, PORTAL, Skill};
use sim_core::{Angle, CosmeticRng, Fx, Vec2};

/// How often a bot moves its stick.
const STEER_FRAMES: i32 = 4;

pub struct Pilot {
    seat: usize,
    dice: CosmeticRng,
    /// In ten thousand frames, how many times it thinks of attacking.
    pub zeal: i32,
}

impl Pilot {
    pub fn new(seat: usize, mode: Mode, seconds: u32, dice: &mut CosmeticRng) -> Self {
        let zeal = if mode == Mode::Dungeon { 2000 } else { 36_000 / seconds as i32 + 1 };
        Self { seat, dice: CosmeticRng::new(dice.bits()), zeal }
    }

    /// Appends this frame's inputs.
    pub fn play(&mut self, arena: &Arena, frame: &mut Vec<u8>) {
        let (hero, seat) = (&arena.world.heroes[self.seat], self.seat as u8);
        if hero.body.hp == 0 {
            if hero.revives > 0 && arena.mode == Mode::Dungeon && self.dice.chance(5) {
                Input::Revive.push(seat, frame);
            }
            return;
        }
        let steers = (arena.world.frame + self.seat as i32) % STEER_FRAMES == 0;
        let acts = self.dice.range(0, 9999) < self.zeal;
        if !steers && !acts {
            return;
        }
        let to_enemies = arena.enemies(self.seat).map(|(_, enemy)| enemy.at - hero.body.at);
        let nearest = to_enemies.min_by_key(|to| to.length_squared());
        if steers {
            let boss = arena.world.monsters.first().filter(|monster| monster.is_boss());
            let landmark = boss.map(|boss| boss.body.at).or(arena.world.portal_open.then_some(PORTAL));
            let to_goal = landmark.map(|at| at - hero.body.at).or(nearest).unwrap_or_default();
            self.stick(to_goal).push(seat, frame);
        }
        if let Some(skill) = nearest.filter(|_| acts).map(|to| self.choose(arena, to.length())) {
            Input::Cast(skill).push(seat, frame);
        }
    }

    /// Roughly toward the goal. The wobble gets it around pillars.
    fn stick(&mut self, to_goal: Vec2) -> Input {
        let wobble = Angle(self.dice.range(-9000, 9000) as u16);
        let tilt = (to_goal.angle() + wobble).direction() * Fx::from_int(FULL_TILT - 2);
        Input::Stick(tilt.x.floor() as i8, tilt.y.floor() as i8)
    }

    /// The last choice is made even on cooldown, as an impatient or lagging player would.
    fn choose(&mut self, arena: &Arena, distance: Fx) -> Skill {
        let (hero, rules) = (&arena.world.heroes[self.seat], &arena.balance.skills);
        let is_ready =
            |skill: Skill| hero.cooldowns[skill as usize] == 0 && hero.mana >= rules[skill as usize].cost;
        let reaches = |skill: Skill| distance <= rules[skill as usize].reach;
        if is_ready(Skill::Mend) && hero.body.hp < arena.balance.hp * 2 / 3 {
            Skill::Mend
        } else if is_ready(Skill::Nova) && reaches(Skill::Nova) {
            Skill::Nova
        } else if is_ready(Skill::Bolt) && (!reaches(Skill::Slash) || self.dice.chance(25)) {
            Skill::Bolt
        } else {
            Skill::Slash
        }
    }
}
