//! A report's content, in a form that costs little more to keep than it did to send.

use std::borrow::Cow;

use arbiter_proto::wire::{Facts, ReportView};
use sim_core::{Digest, Frame, Hasher, Spec};

/// They sort by frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Said<'a> {
    pub frame: Frame,
    pub digest: Digest,
    pub crc: Option<u32>,
    pub facts_hash: u64,
    fact_count: u8,
    packed_facts: Cow<'a, [u8]>,
}

impl<'a> Said<'a> {
    /// `None` if the report is malformed.
    #[inline]
    pub fn read(report: ReportView<'a>) -> Option<Self> {
        let (mut facts, mut hasher, mut count) = (Facts(&report.facts), Hasher::default(), 0);
        while count < Spec::MAX_FACTS
            && let Some(fact) = facts.next()
        {
            hasher.add(&[fact]);
            count += 1;
        }
        Some(Self {
            frame: report.frame,
            digest: Digest::new(report.digest)?,
            crc: report.frames_crc,
            facts_hash: facts.0.is_empty().then(|| hasher.value())?,
            fact_count: count.try_into().ok()?,
            packed_facts: report.facts,
        })
    }

    /// Sorts before every report of this frame.
    pub fn from(frame: Frame) -> Self {
        Self { frame, ..Self::default() }
    }

    pub fn fact_count(&self) -> usize {
        self.fact_count.into()
    }

    pub fn facts(&self) -> Vec<i64> {
        Facts(&self.packed_facts).collect()
    }

    pub fn into_owned(self) -> Said<'static> {
        Said { packed_facts: self.packed_facts.into_owned().into(), ..self }
    }
}
