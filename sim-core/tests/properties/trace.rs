use md5::{Digest as _, Md5};
use proptest::collection::vec;
use proptest::prelude::*;
use sim_core::trace::{Entries, Kind, LogMd5};
use sim_core::{Level, Logged, Setup, Simulation, Trace};

use crate::Tally;

fn level() -> impl Strategy<Value = Level> {
    (0..4u8).prop_map(Level::from_number)
}

fn values() -> impl Strategy<Value = Vec<i64>> {
    prop_oneof![vec(any::<i32>().prop_map(i64::from), 0..300), vec(any::<i64>(), 0..5)]
}

fn play(game: &mut impl Simulation, frames: &[Vec<u8>], level: Level) -> Vec<u8> {
    let mut trace = Trace::new(level);
    for (number, frame) in (1..).zip(frames) {
        trace.frame(number, frame);
        game.step(frame, &mut trace);
    }
    trace.bytes
}

#[test]
fn each_kind_of_entry_reads_back() {
    let mut trace = Trace::new(Level::Sync);
    trace.frame(7, b"123456789");
    trace.facts(3, &[-1]);
    trace.draw("crit", 0, 99, 42);
    let read = Entries(&trace.bytes).map(|e| (e.kind(), e.opens(), e.key(), e.values().collect()));
    let expected: [(_, _, &[u8], Vec<i64>); 3] = [
        (Kind::Frame, Some(7), b"", vec![7, 0xcbf4_3926_u32.cast_signed().into()]),
        (Kind::Facts, None, &[3], vec![-1]),
        (Kind::Draw, None, b"crit", vec![0, 99, 42]),
    ];
    assert_eq!(read.collect::<Vec<_>>(), expected);
}

#[test]
fn a_logged_game_promises_nothing_about_its_outcome() {
    assert!(Tally::spec().covers_outcome && !Logged::<Tally>::spec().covers_outcome);
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn notes_up_to_the_level_read_back(kept in level(), notes in vec((level(), "[a-z]{0,300}", values()), 0..6)) {
        let mut trace = Trace::new(kept);
        notes.iter().for_each(|(level, key, values)| trace.note(*level, key, values));
        let mut entries = Entries(&trace.bytes);
        for (level, key, values) in notes.iter().filter(|note| (Level::Sync..=kept).contains(&note.0)) {
            let entry = entries.next().unwrap();
            prop_assert_eq!((entry.kind(), entry.level()), (Kind::Note, *level));
            prop_assert_eq!(entry.key(), &key.as_bytes()[..key.len().min(255)]);
            prop_assert!(entry.values().eq(values.iter().copied().take(255)));
        }
        prop_assert!(entries.0.is_empty());
    }

    #[test]
    fn any_bytes_split_into_entries_and_a_rest(bytes in vec(prop_oneof![4 => 0..4u8, 1 => any::<u8>()], 0..200)) {
        let (mut entries, mut joined) = (Entries(&bytes), Vec::new());
        for entry in &mut entries {
            prop_assert_eq!(entry.values().count(), usize::from(entry.bytes()[2]));
            prop_assert!(entry.opens().is_none() || entry.kind() == Kind::Frame);
            joined.extend_from_slice(entry.bytes());
        }
        prop_assert_eq!([&joined, entries.0].concat(), &bytes[..]);
    }

    #[test]
    fn the_final_digest_is_the_md5_of_the_sync_log(frames in vec(vec(0..3u8, 0..4), 0..20), level in level()) {
        let mut logged = Logged::<Tally>::start(&Setup::default()).unwrap();
        prop_assert_eq!(play(&mut logged, &frames, level), play(&mut Tally::default(), &frames, level));

        let mut md5 = LogMd5::default();
        md5.add(&play(&mut Tally::default(), &frames, Level::Debug));
        prop_assert_eq!(logged.final_digest(), md5.digest());
        prop_assert_eq!(&md5.digest()[..], &Md5::digest(play(&mut Tally::default(), &frames, Level::Sync))[..]);
    }
}
