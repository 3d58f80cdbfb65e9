use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use sim_core::Favours::{Less, More, Neither};
use sim_core::{Measure, Spec};

const WORD: &str = "[a-z_]{1,8}";

fn measures() -> impl Strategy<Value = Vec<Measure>> {
    let parts = (WORD, select(&[More, Less, Neither][..]), any::<u64>());
    vec(parts.prop_map(|(name, favours, margin)| Measure { name, favours, margin }), 0..4)
}

#[test]
fn a_bad_line_is_quoted() {
    for line in
        ["fact hp", "fact hp up 0", "value loot more -1", "fact hp more 0 1", "entry", "covers_outcome no"]
    {
        let error = format!("fact a less 0\r\n  {line}\r\n").parse::<Spec>().unwrap_err();
        assert!(error.contains(&format!("{line:?}")), "{error}");
    }
}

#[test]
fn facts_are_limited() {
    let parse = |count| (0..count).map(|n| format!("fact f{n} more 0\n")).collect::<String>().parse::<Spec>();
    assert!(parse(Spec::MAX_FACTS).is_ok() && parse(Spec::MAX_FACTS + 1).is_err());
}

#[test]
fn a_gain_is_beyond_the_margin_and_in_the_favoured_direction() {
    let gains =
        |favours| [i64::MIN, 7, 8, 12, 13, i64::MAX].map(|n| Measure::new("m", favours, 2).is_gain(n, 10));
    assert_eq!(gains(More), [false, false, false, false, true, true]);
    assert_eq!(gains(Less), [true, true, false, false, false, false]);
    assert_eq!(gains(Neither), [false; 6]);
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn a_spec_survives_as_text(
        facts in measures(),
        values in measures(),
        entries in btree_map(WORD, vec(WORD, 0..4), 0..4),
        covers_outcome in any::<bool>(),
    ) {
        let spec = Spec { facts, values, entries, covers_outcome };
        prop_assert_eq!(spec.to_string().parse(), Ok(spec));
    }
}
