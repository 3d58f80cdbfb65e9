//! The reports that would match a battle's latest checkpoint, for streams to read with no lock.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use arbiter_proto::wire::ReportView;
use foldhash::quality::RandomState;
use sim_core::Frame;

use super::checkpoints::{Checkpoints, Mark};
use super::said::Said;

/// It is secret, so that no client can make a report that passes here and fails against its mark.
static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// By seat, a hash of the whole report. Being one number, it is never seen half written.
#[derive(Clone, Debug)]
pub struct Expected(Arc<[AtomicU64]>);

impl Expected {
    pub fn new(seats: usize) -> Self {
        Self((0..seats).map(|_| AtomicU64::default()).collect())
    }

    /// Expects reports of this checkpoint, with so many facts each.
    pub fn publish(&self, checkpoints: &Checkpoints, frame: Frame, facts: usize) {
        for (seat, hash) in (0..).zip(&*self.0) {
            hash.store(KEY.hash_one((frame, facts, checkpoints.mark(frame, seat))), Ordering::Relaxed);
        }
    }

    pub fn withdraw(&self) {
        self.0.iter().for_each(|hash| hash.store(0, Ordering::Relaxed));
    }

    /// Whether the report has every part, and each matches.
    #[inline]
    pub fn matches(&self, report: ReportView<'_>) -> bool {
        let expected = self.0.get(report.seat as usize).map(|hash| hash.load(Ordering::Relaxed));
        let hash = |said: Said<'_>| KEY.hash_one((said.frame, said.fact_count(), Mark::of(&said)));
        expected.is_some() && Said::read(report).map(hash) == expected
    }

    /// For a caller that prefetches.
    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }
}
