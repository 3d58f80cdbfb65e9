use proptest::collection::vec;
use proptest::prelude::*;
use sim_core::trace::Entries;
use sim_core::{Evidence, Frame, Level, Reporter, Simulation, push_frame};

use crate::Tally;

fn after(count: Frame, frame: &[u8]) -> Reporter {
    let (mut game, mut reporter) = (Tally::default(), Reporter::new(0, 0));
    (0..count).for_each(|_| assert_eq!(reporter.step(&mut game, frame), None));
    reporter
}

fn frames_in(evidence: &Evidence) -> Vec<Frame> {
    let mut entries = Entries(&evidence.trace);
    let frames = entries.by_ref().filter_map(|entry| entry.opens()).collect();
    assert!(entries.0.is_empty());
    frames
}

#[test]
fn large_evidence_keeps_its_earliest_whole_frames() {
    let reporter = after(10, &[100]);
    let evidence = reporter.evidence(3, 9);
    assert!(evidence.cut && evidence.trace.len() <= Reporter::EVIDENCE_BYTES);
    assert_eq!(frames_in(&evidence), [3, 4]);
    assert_eq!(reporter.evidence(3, 4), Evidence { cut: false, ..evidence });
}

#[test]
fn the_ring_is_bounded_in_bytes() {
    let reporter = after(100, &[100]);
    let kept = (1..=100).filter(|&frame| !reporter.evidence(frame, frame).cut).count();
    assert_eq!(kept, Reporter::RING_BYTES / reporter.evidence(100, 100).trace.len() + 1);
}

#[test]
fn nothing_is_stepped_after_the_outcome() {
    let (mut game, mut reporter) = (Tally::default(), Reporter::new(0, 1).tracing(Level::Off));
    assert_eq!(reporter.claim(&game), None);
    let last = reporter.step(&mut game, b"end").unwrap();
    assert_eq!(reporter.step(&mut game, &[1]), None);
    let claim = reporter.claim(&game).unwrap();
    assert_eq!((claim.frame, claim.final_digest, Some(claim.outcome)), (1, last.digest, game.outcome()));
    assert_eq!(reporter.evidence(1, 1), Evidence::default());
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn a_report_covers_the_frames_since_the_last(frames in vec(vec(0..3u8, 0..4), 0..40), interval in 1..9u32) {
        let (mut game, mut reporter, mut run) = (Tally::default(), Reporter::new(2, interval), Vec::new());
        for (number, frame) in (1..).zip(&frames) {
            push_frame(&mut run, frame);
            let due = reporter.step(&mut game, frame);
            prop_assert_eq!(due.is_some(), number % interval == 0);
            let report = due.unwrap_or_else(|| reporter.report(&game));
            prop_assert_eq!((report.frame, report.digest, report.facts), (number, game.digest(), vec![game.sum, 2]));
            prop_assert_eq!(report.frames_crc, Some(crc32fast::hash(&run)));
            if number % interval == 0 {
                run.clear();
            }
        }
    }

    #[test]
    fn evidence_is_what_the_ring_has_of_the_range(count in 0..700u32, first in 0..700u32, more in 0..400u32) {
        let oldest = count.saturating_sub(Reporter::RING_FRAMES as u32) + 1;
        let evidence = after(count, &[0]).evidence(first, first + more);
        let expected: Vec<_> = (first.max(oldest)..=count.min(first + more)).collect();
        prop_assert_eq!((frames_in(&evidence), evidence.cut), (expected, first.max(1) < oldest));
    }

    #[test]
    fn a_resumed_reporter_agrees_but_for_its_first_crc(saved_at in 1..30u32) {
        let (mut game, mut reporter) = (Tally::default(), Reporter::new(0, 10));
        (0..saved_at).for_each(|_| drop(reporter.step(&mut game, &[0, 1])));
        let (mut loaded, mut resumed) = (game.clone(), Reporter::new(0, 10).resuming_at(saved_at));
        for number in saved_at + 1..=50 {
            let mut expected = reporter.step(&mut game, &[0, 2]);
            if let Some(report) = expected.as_mut().filter(|_| number <= saved_at + 10) {
                report.frames_crc = None;
            }
            prop_assert_eq!(resumed.step(&mut loaded, &[0, 2]), expected);
        }
        prop_assert_eq!(resumed.evidence(saved_at, 50), Evidence { cut: true, ..reporter.evidence(saved_at + 1, 50) });
    }
}
