//! The Lua starter against the Rust one.

use arbiter::hosts::native::Native;
use arbiter_proto::{Claim, Record, Report, event};
use arbiter_starters::Brawl;
use sim_core::{Ask, CosmeticRng, Frames, Reporter, Simulation};

use super::*;

fn games() -> [Arc<dyn Game>; 2] {
    let scripted = lua::open(&repository("games/starters/lua"), "game.lua", Limits::default()).unwrap();
    [scripted, Arc::new(Native::<Brawl>::default())]
}

/// Mostly strikes and heals; sometimes a leaver, an unknown action, or a frame of the wrong size.
fn random_frame(rng: &mut CosmeticRng, seats: u32) -> Vec<u8> {
    let size = if rng.chance(5) { rng.range(0, 9) } else { seats as i32 };
    let input = |_| match rng.range(0, 1999) {
        0 => 3,
        1..20 => rng.range(4, 255) as u8,
        n => [0, 1, 1, 1, 2][n as usize % 5],
    };
    (0..size).map(input).collect()
}

#[test]
fn it_matches_sample_for_sample_across_saves() {
    let games = games();
    assert_eq!(games[0].spec(), games[1].spec());
    for (seats, seed) in [(2, 0), (2, u64::MAX), (3, (1 << 53) + 1), (4, 1 << 63), (7, 99)] {
        let (setup, mut rng) = (setup(seats, seed), CosmeticRng::new(seed));
        let mut battles = games.each_ref().map(|game| game.start(&setup, None, false).unwrap());
        let (mut first, mut samples, mut runs_after_the_end) = (1, <[Sample; 2]>::default(), 0);
        while runs_after_the_end < 2 {
            let frames: Vec<_> = (0..rng.range(0, 40)).map(|_| random_frame(&mut rng, seats)).collect();
            let (run, level) = (run_of(&frames), Level::from_number(rng.range(0, 3) as u8));
            let ask = Ask { first, frames: Frames(&run), level, final_digest: rng.chance(30) };
            battles.iter_mut().zip(&mut samples).for_each(|(b, sample)| b.step(ask.clone(), sample).unwrap());
            assert_eq!(
                format!("{:?}", samples[0]),
                format!("{:?}", samples[1]),
                "seed {seed}, frame {first}"
            );
            first += samples[0].stepped;
            runs_after_the_end += u32::from(samples[0].outcome.is_some());

            let [saved, expected] = battles.each_mut().map(|battle| battle.save().unwrap());
            assert_eq!(saved, expected);
            if rng.chance(10) {
                battles[0] = games[0].start(&setup, saved.as_deref(), false).unwrap();
            }
        }
    }
}

#[test]
fn it_draws_at_the_time_limit() {
    let [ours, theirs] = games().map(|game| {
        step(&mut *game.start(&setup(3, 1), None, false).unwrap(), 1, &[[0, 0, 3]; 9010], Level::Off).unwrap()
    });
    assert_eq!((ours.stepped, ours.digest, ours.outcome), (9000, theirs.digest, theirs.outcome));
}

#[test]
fn it_refuses_what_the_rust_one_refuses() {
    for (seats, saved) in [(1, None), (2, Some(&[0; 15][..]))] {
        let [ours, theirs] = games().map(|game| game.start(&setup(seats, 0), saved, false).err().unwrap());
        assert_eq!(ours, theirs);
    }
}

#[test]
#[ignore = "needs lua5.4"]
fn its_client_records_what_a_rust_client_would() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("battle.jsonl");
    std::fs::write(&path, lua54("games/starters/lua/client.lua", &[&"a \"game\"", &"1.0"])).unwrap();
    let record = Record::read(&path).unwrap();
    let setup = record.setup().unwrap();
    assert_eq!((&*setup.game, &*setup.build, setup.check()), ("a \"game\"", "1.0", Ok(())));

    let mut clients =
        [0, 1].map(|seat| (seat, Brawl::start(&setup.for_game(None)).unwrap(), Reporter::new(seat, 30)));
    let mut expected: Vec<_> =
        clients.iter().map(|(seat, game, r)| Report::of(*seat, r.report(game))).collect();
    let (mut reports, mut claims) = (Vec::new(), Vec::new());
    for event in record.decoded().unwrap() {
        match event.unwrap().kind.unwrap() {
            event::Kind::Frames(run) => {
                for (seat, game, reporter) in &mut clients {
                    let due = run.frames.iter().filter_map(|frame| reporter.step(game, frame));
                    expected.extend(due.map(|report| Report::of(*seat, report)));
                }
            }
            event::Kind::Report(report) => reports.push(report),
            event::Kind::Claim(claim) => claims.push(claim),
            _ => {}
        }
    }
    assert_eq!(reports, expected);
    assert_eq!(claims, clients.map(|(seat, game, reporter)| Claim::of(seat, reporter.claim(&game).unwrap())));
}

#[test]
#[ignore = "needs lua5.4"]
fn the_baseline_steps_as_many_frames_as_the_host() {
    let (frames, file) = ([[1, 1]; 1000], tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, run_of(&frames)).unwrap();
    let folder = repository("games/starters/lua");
    let printed = lua54("tests/lua/bench.lua", &[&folder, &file.path(), &"2", &u64::MAX.to_string(), &"3"]);
    let mut battle = games()[0].start(&setup(2, u64::MAX), None, false).unwrap();
    let stepped = step(&mut *battle, 1, &frames, Level::Off).unwrap().stepped;
    assert_eq!(printed.split_whitespace().nth(1), Some(&*(3 * stepped).to_string()));
}
