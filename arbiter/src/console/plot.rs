//! Replaying a record beside its reports, into series whose size does not grow with the battle.

use std::ops::Range;

use anyhow::{Result, ensure};
use arbiter_proto::wire::{EventView, Facts, ReportView};
use arbiter_proto::{Presence, Record, Source};
use prost::Message;
use sim_core::{Frame, Level, Seat};

use crate::tools::{Playback, Subject};

/// A chart has a point for each of so many equal stretches, and one for the last frame.
const POINTS: u32 = 180;
/// The same, for the ticks of a seat's timeline.
const TICKS: u32 = 90;
/// Once the reports take this much memory, only those of the charted seat are kept.
const REPORT_BYTES: usize = 64 << 20;
/// With up to so many seats, the others are charted too.
const RIVALS: usize = 4;

/// What came of a report. The greatest in a stretch stands for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tick {
    Unchecked,
    Match,
    Mismatch,
}

/// One seat's reports.
#[derive(Clone, Default)]
pub struct Lane {
    /// For each stretch that has a report, the first of its greatest kind.
    pub ticks: Vec<(Frame, Tick)>,
    /// By kind.
    counts: [u32; 3],
    /// When it left for good.
    pub left: Option<Frame>,
}

impl Lane {
    fn add(&mut self, frame: Frame, tick: Tick, frames: Frame) {
        self.counts[tick as usize] += 1;
        thin(&mut self.ticks, (frame, tick), |it| stretch(it.0, frames, TICKS), |it| it.1);
    }

    /// How many were not checked, how many match, and how many differ.
    pub fn counts(&self) -> (u32, u32, u32) {
        self.counts.into()
    }
}

/// A fact at a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub frame: Frame,
    pub shadow: i64,
    pub reported: Option<i64>,
}

impl Point {
    pub fn differs(&self) -> bool {
        self.reported.is_some_and(|reported| reported != self.shadow)
    }
}

pub struct Plot {
    pub frames: Frame,
    focus: Seat,
    /// By seat.
    pub lanes: Vec<Lane>,
    /// By fact, for the charted seat.
    pub facts: Vec<Vec<Point>>,
    /// By seat, the game's first fact; empty if there are too many seats to chart.
    pub rivals: Vec<Vec<Point>>,
    /// Whether some reports were left out.
    pub is_cut: bool,
    /// The encoded reports, end to end.
    bytes: Vec<u8>,
    /// The frame, seat and place of each that is still to be looked at, latest first.
    waiting: Vec<(Frame, Seat, Range<u32>)>,
}

fn stretch(frame: Frame, frames: Frame, stretches: u32) -> u64 {
    u64::from(frame) * u64::from(stretches) / u64::from(frames.max(1))
}

/// Adds an item to a series, where each stretch keeps the first of its items that weigh most.
fn thin<T, W: Ord>(series: &mut Vec<T>, item: T, place: impl Fn(&T) -> u64, weight: impl Fn(&T) -> W) {
    match series.last_mut().filter(|last| place(last) == place(&item)) {
        Some(last) if weight(&item) > weight(last) => *last = item,
        Some(_) => {}
        None => series.push(item),
    }
}

fn add_point(series: &mut Vec<Point>, point: Point, frames: Frame) {
    thin(series, point, |it| stretch(it.frame, frames, POINTS), |it| (it.differs(), it.reported.is_some()));
}

impl Plot {
    /// Reads the reports and presences of a record's first `frames`.
    pub fn read(record: &Record, seats: usize, frames: Frame, focus: Seat) -> Result<Self> {
        let (mut bytes, mut waiting, mut is_cut) = (Vec::new(), Vec::new(), false);
        let (mut events, mut moves) = (record.events()?, vec![None; seats]);
        while let Some(event) = events.read()? {
            match EventView::parse(event) {
                Ok(EventView::Client(Source::Report, body)) => {
                    let Ok(ReportView { seat, frame, .. }) = ReportView::parse(body) else { continue };
                    let has_room = seat == focus || bytes.len() + size_of_val(&waiting[..]) < REPORT_BYTES;
                    is_cut |= !has_room;
                    if has_room && frame <= frames && (seat as usize) < seats {
                        waiting.push((frame, seat, bytes.len() as u32..(bytes.len() + body.len()) as u32));
                        bytes.extend_from_slice(body);
                    }
                }
                Ok(EventView::Presence(body)) => {
                    let Presence { seat, frame, left } = Presence::decode(body)?;
                    if let Some(latest) = moves.get_mut(seat as usize).filter(|_| frame <= frames) {
                        *latest = Some((frame, !left)).max(*latest);
                    }
                }
                _ => {}
            }
        }
        waiting.sort_unstable_by_key(|(frame, _, place)| std::cmp::Reverse((*frame, place.start)));
        let lane = |latest: Option<(Frame, bool)>| Lane {
            left: latest.and_then(|(frame, is_back)| (!is_back).then_some(frame)),
            ..Lane::default()
        };
        let (lanes, rivals) =
            (moves.into_iter().map(lane).collect(), vec![vec![]; if seats <= RIVALS { seats } else { 0 }]);
        Ok(Self { frames, focus, lanes, facts: Vec::new(), rivals, is_cut, bytes, waiting })
    }

    /// Runs the game to the last frame, for as long as `may_go_on`. After an error, what was
    /// plotted up to then stays.
    pub fn replay(&mut self, subject: &Subject, may_go_on: impl Fn() -> bool) -> Result<()> {
        self.facts = vec![Vec::new(); subject.spec().facts.len()];
        let (mut playback, stride) = (subject.start(None, Level::Off)?, self.frames.div_ceil(POINTS).max(1));
        loop {
            self.observe(&playback);
            ensure!(may_go_on(), "it was stopped at frame {}, for taking too long", playback.frame);
            let reported = self.waiting.last().map_or(self.frames, |(frame, ..)| *frame);
            if !playback.step_toward((playback.frame + 1).next_multiple_of(stride).min(reported))? {
                return Ok(());
            }
        }
    }

    /// Marks the reports that no shadow has reached.
    pub fn finish(&mut self) {
        for (frame, seat, _) in self.waiting.drain(..).rev() {
            self.lanes[seat as usize].add(frame, Tick::Unchecked, self.frames);
        }
    }

    fn observe(&mut self, playback: &Playback) {
        let (frame, frames, truth) = (playback.frame, self.frames, playback.facts_of(self.focus));
        for (series, &shadow) in self.facts.iter_mut().zip(truth) {
            add_point(series, Point { frame, shadow, reported: None }, frames);
        }
        for (seat, series) in (0..).zip(&mut self.rivals) {
            if let Some(&shadow) = playback.facts_of(seat).first() {
                add_point(series, Point { frame, shadow, reported: None }, frames);
            }
        }
        while let Some((_, seat, place)) = self.waiting.pop_if(|(due, ..)| *due <= frame) {
            let Ok(report) = ReportView::parse(&self.bytes[place.start as usize..place.end as usize]) else {
                continue;
            };
            let facts: Vec<_> = if seat == self.focus { Facts(&report.facts).collect() } else { Vec::new() };
            let tick = match playback.matches(report) {
                Some(true) => Tick::Match,
                Some(false) => Tick::Mismatch,
                None => Tick::Unchecked,
            };
            self.lanes[seat as usize].add(frame, tick, frames);
            if facts.len() == truth.len() {
                for ((series, &shadow), &reported) in self.facts.iter_mut().zip(truth).zip(&facts) {
                    add_point(series, Point { frame, shadow, reported: Some(reported) }, frames);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_thinned_series_is_short_and_keeps_a_mismatch_wherever_there_was_one(
            frames in 1..5000u32,
            wrong in prop::collection::btree_set(0..5000u32, 0..8),
        ) {
            let mut series = Vec::new();
            for frame in 0..=frames {
                add_point(&mut series, Point { frame, shadow: 0, reported: Some(wrong.contains(&frame).into()) }, frames);
            }
            prop_assert!(series.len() <= POINTS as usize + 1);
            let mut firsts: Vec<_> = wrong.range(..=frames).copied().collect();
            firsts.dedup_by_key(|frame| stretch(*frame, frames, POINTS));
            let kept: Vec<_> = series.iter().filter(|point| point.differs()).map(|point| point.frame).collect();
            prop_assert_eq!(kept, firsts);
        }
    }
}
