use arbiter_proto::SeatVerdict;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A scraper that adds up increases as Prometheus does, and so misses what a series is born with.
#[derive(Default)]
struct Scraper {
    figures: Figures,
    minutes: u32,
    start: Option<Instant>,
    last: BTreeMap<Vec<String>, u64>,
    seats: BTreeMap<Vec<String>, u64>,
}

impl Scraper {
    fn play(&mut self, build: &str, mode: &str, platform: &str) {
        let seats = vec![SeatVerdict { platform: platform.into(), ..Default::default() }];
        let (game, build, mode) = ("g".into(), build.into(), mode.into());
        self.figures.count(None, &Verdict { game, build, mode, seats, ..Default::default() });
    }

    /// Scrapes twice, and moves on a minute. Returns the rows of the larger page.
    fn minute(&mut self) -> Vec<Row> {
        self.minutes += 1;
        let now = *self.start.get_or_insert_with(Instant::now) + THINNING * self.minutes;
        let pages = [(); 2].map(|()| self.figures.scrape(now));
        for rows in &pages {
            let before = std::mem::take(&mut self.last);
            for row in rows {
                let seats = row.counts.get(&(SEATS.name, "in_sync")).copied().unwrap_or(0);
                let increase =
                    before.get(&row.labels).map_or(0, |&old| seats.checked_sub(old).unwrap_or(seats));
                *self.seats.entry(row.labels.clone()).or_default() += increase;
                assert!(
                    self.last.insert(row.labels.clone(), seats).is_none(),
                    "{:?} is repeated",
                    row.labels
                );
            }
        }
        pages.into_iter().max_by_key(Vec::len).unwrap()
    }

    fn seen(&self, labels: [&str; 4]) -> u64 {
        self.seats.get(&labels.map(String::from)[..]).copied().unwrap_or(0)
    }
}

#[test]
fn endless_junk_keeps_out_neither_a_new_release_nor_a_new_platform() {
    let mut scraper = Scraper::default();
    for minute in 0..10 {
        for turn in 0..1000 {
            scraper.play("1", &format!("junk {minute} {turn}"), &format!("junk {turn}"));
            if minute >= 5 && turn % 10 == 9 {
                scraper.play("1", "duel", "watch");
            }
        }
        scraper.minute();
    }
    assert!(scraper.seen(["g", "1", "duel", "watch"]) >= 400);
    scraper.play("2", "raid", "ios");
    scraper.minute();
    assert_eq!(scraper.seen(["g", "2", "raid", "ios"]), 1);
}

#[test]
fn a_release_gets_a_place_among_hundreds_of_old_ones() {
    let build = |number: u32| Build { game: "g".into(), build: number.to_string(), ..Default::default() };
    let mut scraper = Scraper::default();
    for _ in 0..3 {
        scraper.figures.know(&(0..500).map(build).collect::<Vec<_>>());
        scraper.play("499", "duel", "ios");
        scraper.minute();
    }
    assert_eq!(scraper.seen(["g", "499", "duel", "ios"]), 1);
    assert_eq!(scraper.seen(["other", "other", "duel", "ios"]), 2);
}

#[test]
fn the_series_stop_at_the_documented_number() {
    let mut scraper = Scraper::default();
    for (build, name) in (0..50).flat_map(|build| (0..100).map(move |name| (build, name))) {
        scraper.play(&build.to_string(), &name.to_string(), "ios");
    }
    let series: usize = gather(&scraper.minute()).iter().map(|family| family.get_metric().len()).sum();
    assert_eq!(series, 23_067);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn no_seat_is_lost_or_counted_twice_as_series_come_and_go(
        minutes in prop::collection::vec(prop::collection::vec((0..60u8, 0..40u8, any::<bool>()), 0..400), 1..8),
    ) {
        let mut scraper = Scraper::default();
        for battles in &minutes {
            for &(build, name, is_main) in battles {
                let name = if name == 0 { "other".into() } else { name.to_string() };
                scraper.play(&if is_main { "main".into() } else { build.to_string() }, &name, &build.to_string());
            }
            scraper.minute();
        }
        prop_assert_eq!(scraper.seats.values().sum::<u64>(), minutes.concat().len() as u64);
    }
}
