use proptest::prelude::*;
use sim_core::netsim::{Link, Session};
use sim_core::playout::{Delivery, Options, Pacer, Playout, Policy, Release, Tick, Upload};
use sim_core::telemetry::Count;

const FRAME_US: u32 = 33_333;
const POLICIES: [&str; 11] = [
    "one",
    "all",
    "gradual",
    "scaled-250",
    "catch-up-2",
    "catch-up-3",
    "catch-up-third",
    "buffer-0",
    "buffer-2",
    "buffer-one",
    "adaptive",
];

/// How many frames each release runs, when this many arrive before it.
fn releases(policy: &str, arrivals: &[u32]) -> Vec<u32> {
    let (mut playout, mut frames) = (Playout::new(policy.parse().unwrap(), FRAME_US), 1..);
    let release = |&count: &u32| {
        frames.by_ref().take(count as usize).for_each(|frame| assert!(playout.push_missed(frame, ())));
        playout.release(|_, ()| {})
    };
    arrivals.iter().map(release).collect()
}

#[test]
fn each_policy_runs_what_its_rule_says_of_0_to_15_frames() {
    for (policy, expected) in [
        ("one", [0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
        ("all", [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]),
        ("gradual", [0, 1, 2, 2, 2, 3, 3, 3, 3, 3, 10, 11, 12, 13, 14, 15]),
        ("catch-up-2", [0, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]),
        ("catch-up-3", [0, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3]),
        ("catch-up-third", [0, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5]),
        ("buffer-1", [0, 1, 1, 2, 2, 3, 3, 6, 7, 8, 9, 10, 11, 12, 13, 14]),
        ("buffer-2", [0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 9, 10, 11, 12, 13, 14]),
        ("buffer-one", [0, 1, 1, 2, 2, 2, 3, 3, 3, 5, 6, 6, 7, 7, 8, 14]),
    ] {
        assert_eq!(
            std::array::from_fn(|waiting| releases(policy, &[waiting as u32])[0]),
            expected,
            "{policy}"
        );
    }
}

#[test]
fn a_sprint_keeps_its_pace_until_it_ends_or_is_cut_short() {
    assert_eq!(releases("buffer-one", &[9, 1, 1, 6]), [5, 5, 1, 3]);
    assert_eq!(releases("buffer-one", &[14, 1, 1]), [8, 7, 1]);
    assert_eq!(releases("buffer-one", &[9, 11, 5]), [5, 14, 3]);
}

#[test]
fn a_scaled_replay_keeps_its_fractions() {
    assert_eq!(releases("scaled-50", &[99, 0, 0, 0]), [0, 1, 0, 1]);
    assert_eq!(releases("scaled-250", &[99, 0, 0, 0]), [2, 3, 2, 3]);
}

#[test]
fn policies_are_parsed_from_the_names_that_they_print() {
    assert_eq!(POLICIES.map(|name| name.parse::<Policy>().unwrap().to_string()), POLICIES);
    assert!("buffer-".parse::<Policy>().unwrap_err().contains("buffer-N"));
}

#[test]
fn live_frames_wait_behind_the_missed_ones_and_then_play_goes_on_as_usual() {
    let (mut playout, mut ran) = (Playout::new(Policy::One, FRAME_US), Vec::new());
    playout.push_live(0, 101, ());
    playout.rejoin(40, 100, 25);
    assert_eq!(playout.release(|frame, ()| ran.push(frame)), 0);
    (41..=100).for_each(|frame| _ = playout.push_missed(frame, ()));
    for (live, count, is_catching_up) in [(102, 25, true), (103, 25, true), (104, 14, false), (105, 1, false)]
    {
        playout.push_live(0, live, ());
        assert_eq!(playout.release(|frame, ()| ran.push(frame)), count);
        assert_eq!(playout.is_catching_up(), is_catching_up);
    }
    assert_eq!(ran, Vec::from_iter(41..=105));
}

#[test]
fn the_adaptive_depth_rises_with_jitter_ignores_a_pause_and_falls_again() {
    let (mut playout, mut frames) = (Playout::new(Policy::Adaptive, FRAME_US), 1..);
    let mut depth_after = |count, lateness: &dyn Fn(u32) -> u64| {
        for frame in frames.by_ref().take(count) {
            playout.push_live(u64::from(frame * FRAME_US) + lateness(frame), frame, ());
        }
        playout.depth()
    };
    assert_eq!(depth_after(300, &|frame| u64::from(frame > 100) * 9_000_000 + u64::from(frame % 2)), 1);
    assert_eq!(depth_after(90, &|frame| u64::from(frame % 10 == 0) * 90_000), 3);
    assert_eq!(depth_after(900, &|frame| u64::from(frame % 2)), 1);
}

#[test]
fn adaptive_halves_the_stalls_on_a_jittery_link_and_adds_no_delay_on_a_clean_one() {
    let totals = |policy, jitter_us, loss_permille| {
        let (link, options) =
            (Link { delay_us: 30_000, jitter_us, loss_permille }, Options { policy, ..Options::default() });
        (500..510).fold((0, 0), |(stalls, delay), seed| {
            let measured =
                Session { link, options, frame_us: FRAME_US, draw_us: 16_667, frames: 3_600, seed }.run();
            let share = measured.pacer.collector.statistics.share(Count::Stalls).unwrap();
            (stalls + share.part, delay + measured.added_delay_us)
        })
    };
    for rival in [Policy::BufferOne, Policy::Buffer(1)] {
        assert!(2 * totals(Policy::Adaptive, 20_000, 5).0 <= totals(rival, 20_000, 5).0, "{rival}");
        assert!(totals(Policy::Adaptive, 500, 0).1 <= totals(rival, 500, 0).1, "{rival}");
    }
}

#[test]
fn frames_are_released_on_the_chosen_tick() {
    // A frame arrives before each tick but the first.
    let ticks = [Tick::Logic, Tick::Draw, Tick::Draw, Tick::Logic, Tick::Draw];
    for (release, expected) in
        [(Release::Logic, &[3][..]), (Release::Draw, &[1, 2, 4]), (Release::TopUp, &[1, 3])]
    {
        let mut pacer = Pacer::new(Options { policy: Policy::One, release, ..Options::default() }, FRAME_US);
        let mut ran_at = Vec::new();
        for (frame, tick) in (0..).zip(ticks) {
            pacer.arrive(0, Delivery { frame, ..Delivery::default() });
            pacer.release(0, tick, |_, _| ran_at.push(frame));
        }
        assert_eq!(ran_at, expected, "{release:?}");
    }
}

#[test]
fn inputs_leave_at_the_chosen_point_and_a_quiet_client_probes() {
    for (_, upload) in Upload::NAMES {
        let mut pacer = Pacer::new(Options { upload, ..Options::default() }, FRAME_US);
        pacer.input(5, vec![1]);
        for (_, point) in Upload::NAMES {
            assert_eq!(
                pacer.upload(9, point).map(|parcel| parcel.inputs),
                (point == upload).then(|| vec![vec![1]])
            );
        }
        assert_eq!(pacer.upload(100_000, upload), None);
        assert_eq!(pacer.upload(300_000, upload).unwrap().stamp.produced, None);
    }
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn every_frame_runs_once_and_in_order_however_it_arrives(
        policy in prop::sample::select(&POLICIES[..]),
        arrivals in Just(Vec::from_iter((1..=40u32).chain(1..=40))).prop_shuffle(),
        burst in 1..20usize,
    ) {
        let (mut playout, mut ran) = (Playout::new(policy.parse().unwrap(), FRAME_US), Vec::new());
        for frames in arrivals.chunks(burst).chain([&[][..]; 40]) {
            frames.iter().for_each(|&frame| _ = playout.push_live(0, frame, frame));
            let waiting = playout.waiting();
            let count = playout.release(|frame, item| ran.push((frame, item)));
            prop_assert!(count <= waiting && (count > 0 || waiting == 0));
        }
        prop_assert_eq!(ran, Vec::from_iter((1..=40).zip(1..=40)));
    }
}
