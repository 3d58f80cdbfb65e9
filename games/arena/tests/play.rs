//! Arena's rules, and digests that pin every bit of it. Run these in both build profiles.

use arena::input::Input;
use arena::{Arena, Config, PORTAL, Skill};
use sim_core::{CosmeticRng, Fx, Level, Player, Setup, Simulation, Standing, Trace, Vec2};

fn setup(mode: &str, seats: u32, config: Config) -> Setup {
    let seats = (0..seats).map(|seat| Player { id: format!("p{seat}"), team: seat % 2 }).collect();
    Setup {
        build: "1.0".into(),
        mode: mode.into(),
        seed: u64::MAX - 7,
        config: config.encode(),
        seats,
        ..Setup::default()
    }
}

fn start(mode: &str, seats: u32) -> Arena {
    Arena::start(&setup(mode, seats, Config::default())).unwrap()
}

/// Steps a frame of these inputs, then `idle` empty ones.
fn press(arena: &mut Arena, inputs: &[(u8, Input)], idle: usize) {
    let mut frame = Vec::new();
    inputs.iter().for_each(|(seat, input)| input.push(*seat, &mut frame));
    arena.step(&frame, &mut Trace::default());
    (0..idle).for_each(|_| arena.step(&[], &mut Trace::default()));
}

fn mash(dice: &mut CosmeticRng, seats: u32) -> Vec<u8> {
    let mut frame = Vec::new();
    for seat in 0..seats as u8 {
        match dice.range(0, 19) {
            0 => Input::Stick(dice.range(-89, 89) as i8, dice.range(-89, 89) as i8).push(seat, &mut frame),
            skill @ 1..=5 => Input::Cast(Skill::ALL[skill as usize - 1]).push(seat, &mut frame),
            6 => Input::Revive.push(seat, &mut frame),
            _ => {}
        }
    }
    frame
}

fn face_to_face() -> Arena {
    let mut arena = start("duel", 2);
    arena.world.heroes[1].body.at = arena.world.heroes[0].body.at + Vec2::new(Fx::ONE, Fx::ZERO);
    arena
}

fn results(arena: &Arena) -> Vec<Standing> {
    arena.outcome().unwrap().iter().map(|seat| seat.result).collect()
}

#[test]
fn golden_digests() {
    let config = Config { time_limit_frames: 6000, rooms: 2, monsters_per_room: 40, loadouts: [0b11111; 4] };
    let play = |(mode, seats, level)| {
        let (mut arena, mut dice) = (Arena::start(&setup(mode, seats, config)).unwrap(), CosmeticRng::new(5));
        while arena.outcome().is_none() {
            arena.step(&mash(&mut dice, seats), &mut Trace::new(level));
        }
        format!("{mode} {} {:?}", arena.world.frame, arena.digest())
    };
    for level in [Level::Off, Level::Debug] {
        let digests =
            [("duel", 2, level), ("team", 4, level), ("dungeon", 1, level), ("dungeon", 4, level)].map(play);
        assert_eq!(digests, GOLDEN);
    }
}

const GOLDEN: [&str; 4] = [
    "duel 6000 f3b66135df599af6",
    "team 6000 26f9dfdee1a352fd",
    "dungeon 4529 582e8a00726bb887",
    "dungeon 6000 b7eaf74ce5b46951",
];

#[test]
fn any_bytes_are_a_frame_and_nobody_enters_a_wall() {
    let mut dice = CosmeticRng::new(9);
    for (mode, seats) in [("duel", 2), ("team", 4), ("dungeon", 3)] {
        let mut arena = start(mode, seats);
        for _ in 0..3000 {
            let mut frame = mash(&mut dice, seats);
            frame.extend((0..dice.range(0, 6)).map(|_| dice.range(5, 255) as u8));
            arena.step(&frame, &mut Trace::default());
            let monsters = arena.world.monsters.iter().map(|monster| monster.body);
            for body in arena.world.heroes.iter().map(|hero| hero.body).chain(monsters) {
                assert!(
                    [body.at.x, body.at.y].iter().all(|axis| (1..31).contains(&axis.floor())),
                    "{body:?}"
                );
            }
        }
    }
}

#[test]
fn a_skill_costs_mana_and_waits_for_its_cooldown() {
    let mut arena = face_to_face();
    press(&mut arena, &[(0, Input::Cast(Skill::Nova))], 0);
    let (after, mana) = (arena.world.heroes[1].body.hp, arena.world.heroes[0].mana);
    assert!(after < 1000 && mana < 160);
    press(&mut arena, &[(0, Input::Cast(Skill::Nova))], 0);
    assert_eq!((arena.world.heroes[1].body.hp, arena.world.heroes[0].skill_uses), (after, 1));
    press(&mut arena, &[(1, Input::Cast(Skill::Mend))], 0);
    assert_eq!(arena.world.heroes[1].body.hp, 1000);
}

#[test]
fn buffs_stack_and_expire() {
    let mut arena = face_to_face();
    (0..3).for_each(|_| press(&mut arena, &[(0, Input::Cast(Skill::Slash))], 20));
    assert_eq!(arena.world.heroes[0].fury.stacks, 3);
    press(&mut arena, &[(0, Input::Cast(Skill::Bolt))], 5);
    let hit = arena.world.heroes[1].body;
    assert_eq!(hit.burn.stacks, 1);
    press(&mut arena, &[], 100);
    assert_eq!((arena.world.heroes[0].fury.stacks, arena.world.heroes[1].body.burn.stacks), (0, 0));
    assert!(arena.world.heroes[1].body.hp < hit.hp);
}

#[test]
fn a_portal_leads_to_the_boss_whose_death_wins() {
    let mut arena =
        Arena::start(&setup("dungeon", 1, Config { rooms: 2, monsters_per_room: 4, ..Config::default() }))
            .unwrap();
    press(&mut arena, &[], 5);
    assert!(arena.world.portal_open);
    arena.world.heroes[0].body.at = PORTAL;
    press(&mut arena, &[], 20);
    assert!(arena.world.room == 1 && arena.world.monsters[0].is_boss() && arena.world.monsters.len() >= 30);
    arena.world.monsters[0].body.hp = 0;
    press(&mut arena, &[], 0);
    assert_eq!(results(&arena), [Standing::Win]);
}

#[test]
fn reviving_surrendering_and_leaving_arrive_in_frames() {
    let mut arena = start("dungeon", 2);
    arena.world.heroes[0].body.hp = 0;
    press(&mut arena, &[(0, Input::Revive)], 0);
    assert_eq!((arena.world.heroes[0].body.hp, arena.world.heroes[0].revives), (1000, 2));
    press(&mut arena, &[(0, Input::Leave), (1, Input::Leave)], 0);
    assert_eq!(results(&arena), [Standing::Loss; 2]);

    let mut arena = start("duel", 2);
    press(&mut arena, &[(0, Input::Surrender)], 0);
    assert_eq!(results(&arena), [Standing::Loss, Standing::Win]);
}
