use proptest::prelude::*;
use sim_core::netsim::{Link, Session};
use sim_core::playout::Options;
use sim_core::telemetry::{Collector, Count, Series, Statistics, Summary, Trip, loss_grade, ping_grade};

#[test]
fn a_summary_counts_marks_and_caps_its_mean() {
    let mut statistics = Statistics::default();
    for value in [49_999, 50_000, 70_000, 100_000, 9_000_000] {
        statistics.observe(Series::FrameJitter, value);
    }
    let expected = Summary { count: 5, min: 49_999, max: 9_000_000, capped_sum: 369_999, reached: [4, 3, 2] };
    assert_eq!(statistics.series[&Series::FrameJitter], expected);
    assert_eq!((statistics.mean(Series::FrameJitter), statistics.mean(Series::Ping)), (Some(73_999), None));
}

#[test]
fn grades_change_at_their_bounds() {
    let grades = ["excellent", "good", "normal", "poor", "very_poor"];
    for (bound, pair) in [20_000, 50_000, 100_000, 200_000].into_iter().zip(grades.windows(2)) {
        assert_eq!([ping_grade(bound), ping_grade(bound + 1)], pair);
    }
    assert_eq!([20_000, 20_001, 99_999, 100_000].map(loss_grade), ["good", "fair", "fair", "poor"]);
}

#[test]
fn a_slow_way_up_is_told_from_a_slow_way_down_although_the_clocks_differ() {
    let (mut collector, server) = (Collector::new(33_333), 7_000_000);
    let trip = |uploaded, up, down| {
        let (reached, arrived) = (server + uploaded + up, uploaded + up + 5 + down);
        Trip {
            produced: Some(uploaded - 3),
            uploaded,
            reached,
            broadcast: reached + 5,
            arrived,
            executed: arrived + 7,
        }
    };
    collector.trip(trip(100, 20, 20));
    collector.take();
    collector.trip(trip(200, 60, 20));
    use Series::*;
    let means =
        [Ping, RoundTrip, UpLatency, DownLatency, InputUpload, InputBroadcast, InputExecute, InputTotal]
            .map(|series| collector.statistics.mean(series).unwrap());
    assert_eq!(means, [80, 92, 60, 20, 3, 65, 27, 95]);
}

#[test]
fn the_game_asks_about_lag_by_the_whole_battle() {
    let mut collector = Collector::new(33_333);
    [0, 1, 1, 3].into_iter().for_each(|frames| collector.released(frames));
    let taken = collector.take();
    let shares =
        [Count::Stalls, Count::NormalReleases, Count::FastForwards].map(|c| taken.share(c).unwrap().ppm());
    assert_eq!(shares, [250_000, 500_000, 250_000]);
    assert!(!collector.should_ask_about_lag(25) && collector.should_ask_about_lag(24));
    collector.complained();
    assert_eq!(collector.take().counts, [(Count::LagPrompts, 1), (Count::LagComplaints, 1)].into());
}

#[test]
fn the_figures_are_those_of_the_simulated_link() {
    let measure = |jitter_us, loss_permille| {
        let (link, options) = (Link { delay_us: 40_000, jitter_us, loss_permille }, Options::default());
        let mut run =
            Session { link, options, frame_us: 33_333, draw_us: 20_000, frames: 20_000, seed: 1 }.run();
        run.server.merge(&run.pacer.collector.statistics);
        run.server
    };
    let steady = measure(0, 0);
    let means =
        [Series::Ping, Series::UpLatency, Series::FrameInterval, Series::FrameJitter, Series::DrawRate];
    assert_eq!(means.map(|series| steady.mean(series).unwrap()), [80_000, 40_000, 33_333, 0, 50]);
    assert!(Series::ALL.iter().all(|series| steady.series.contains_key(series)));
    assert!(measure(4_000, 0).mean(Series::Ping).unwrap().abs_diff(88_000) < 400);
    let lossy = measure(0, 100);
    for count in [Count::UpLost, Count::DownLost, Count::UpResent, Count::DownResent] {
        assert!(lossy.share(count).unwrap().ppm().abs_diff(100_000) < 12_000, "{count:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn statistics_add_up_however_they_are_cut(values in prop::collection::vec(0..900_000u64, 0..30), cut in 0..30usize) {
        let of = |values: &[u64]| {
            let mut statistics = Statistics::default();
            for &value in values {
                statistics.observe(Series::Ping, value);
                statistics.count(Count::Stalls, value);
            }
            statistics
        };
        let (early, late) = values.split_at(cut.min(values.len()));
        let mut sum = of(early);
        sum.merge(&of(late));
        prop_assert_eq!(sum, of(&values));
    }

    #[test]
    fn the_two_ways_add_up_to_the_ping_whatever_the_clocks_say(trips: [[u64; 6]; 3]) {
        let mut collector = Collector::new(33_333);
        for [produced, uploaded, reached, broadcast, arrived, executed] in trips {
            collector.trip(Trip { produced: Some(produced), uploaded, reached, broadcast, arrived, executed });
            let series = collector.take().series;
            prop_assert_eq!(series[&Series::UpLatency].max + series[&Series::DownLatency].max, series[&Series::Ping].max);
        }
    }
}
