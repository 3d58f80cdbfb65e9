use proptest::collection::vec;
use proptest::prelude::*;
use sim_core::{BattleRng, CosmeticRng, Frames, Hasher, Trace, push_frame};

#[test]
fn a_die_is_fair() {
    let (mut rng, mut counts) = (BattleRng::new(0), [0; 6]);
    (0..60_000).for_each(|_| counts[rng.range(0, 5, "", &mut Trace::default()) as usize] += 1);
    assert!(counts.iter().all(|count| (9700..10_300).contains(count)), "{counts:?}");
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn draws_stay_in_range_and_an_empty_range_gives_its_low_end(seed: u64, low: i32, high: i32) {
        let range = low..=high.max(low);
        prop_assert!(range.contains(&BattleRng::new(seed).range(low, high, "", &mut Trace::default())));
        prop_assert!(range.contains(&CosmeticRng::new(seed).range(low, high)));
    }

    #[test]
    fn a_stream_resumes_from_its_state_and_differs_from_the_cosmetic_one(seed: u64) {
        let draw = |rng: &mut BattleRng| rng.range(i32::MIN, i32::MAX, "", &mut Trace::default());
        let mut rng = BattleRng::new(seed);
        prop_assert_ne!(draw(&mut rng), CosmeticRng::new(seed).range(i32::MIN, i32::MAX));
        prop_assert_eq!(draw(&mut BattleRng::new(rng.state())), draw(&mut rng));
    }

    #[test]
    fn a_digest_sees_a_changed_swapped_or_added_value(values in vec(any::<i64>(), 2..20), bit in 0..64) {
        let digest = |values: &[i64]| Hasher::default().add(values).finish();
        let (mut changed, mut swapped) = (values.clone(), values.clone());
        changed[bit as usize % values.len()] ^= 1_i64 << bit;
        swapped.swap(0, 1);
        for other in [changed, swapped, [&values[..], &[0]].concat()] {
            prop_assert_ne!(digest(&other), digest(&values));
        }
        prop_assert_eq!(Hasher::default().add(&values[..1]).add(&values[1..]).finish(), digest(&values));
    }

    #[test]
    fn a_run_gives_back_its_whole_frames(frames in vec(vec(any::<u8>(), 0..9), 1..9)) {
        let mut run = Vec::new();
        frames.iter().for_each(|frame| push_frame(&mut run, frame));
        prop_assert_eq!(Frames(&run).collect::<Vec<_>>(), &frames[..]);
        prop_assert_eq!(Frames(&run[..run.len() - 1]).count(), frames.len() - 1);
    }
}
