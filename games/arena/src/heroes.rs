//! Players' inputs and heroes' movement.

use sim_core::{Fx, Vec2};

use crate::input::{self, FULL_TILT, Input};
use crate::room::{self, Room};
use crate::{Arena, Hooks, Mode};

impl Arena {
    pub(crate) fn read_inputs(&mut self, frame: &[u8]) {
        let heroes = &mut self.world.heroes;
        for (seat, input) in input::read(frame, &self.config.loadouts[..heroes.len()]) {
            let hero = &mut heroes[seat];
            match input {
                Ok(Input::Stick(x, y)) => {
                    let axis = |tilt: i8| Fx::ratio(tilt.into(), FULL_TILT);
                    hero.stick = Vec2::new(axis(x), axis(y));
                    if hero.stick != Vec2::ZERO {
                        hero.facing = hero.stick.with_length(Fx::ONE);
                    }
                }
                Ok(Input::Cast(skill)) => hero.pressed |= 1 << skill as i32,
                Ok(Input::Revive) => {
                    if self.mode == Mode::Dungeon && hero.body.hp == 0 && hero.revives > 0 {
                        hero.revives -= 1;
                        hero.body.hp = self.balance.hp;
                    }
                }
                Ok(Input::Surrender | Input::Leave) => hero.gone = true,
                Err(_) => {}
            }
        }
    }

    pub(crate) fn move_heroes(&mut self, hooks: &mut impl Hooks) {
        let room = Room::number(self.world.room);
        let heroes = &mut self.world.heroes;
        for turn in 0..heroes.len() {
            let seat = hooks.visit(turn, heroes.len());
            if !heroes[seat].is_up() {
                continue;
            }
            let at = heroes[seat].body.at;
            let mut step = hooks.stride(heroes[seat].stick, self.balance.speed);
            for other in heroes.iter().filter(|other| other.is_up()) {
                step += room::push(at, other.body.at);
            }
            heroes[seat].body.at = room.slide(at, step);
        }
    }
}
