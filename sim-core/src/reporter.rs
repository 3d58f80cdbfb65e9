//! The client's side: reports as the battle runs, evidence on request, and the claim at the end.

use std::collections::VecDeque;

use crate::{Digest, Frame, Level, Outcome, Seat, Simulation, Trace};

/// A client's state after a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The frame.
    pub frame: Frame,
    /// The state's digest.
    pub digest: Digest,
    /// The client's own seat's facts.
    pub facts: Vec<i64>,
    /// The CRC-32 of the [run](crate::Frames) since the last multiple of the report interval.
    pub frames_crc: Option<u32>,
}

/// How a client saw the battle end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// Its last frame.
    pub frame: Frame,
    /// Its final digest.
    pub final_digest: Digest,
    /// Its outcome.
    pub outcome: Outcome,
}

/// A client's trace of whole, consecutive frames.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence {
    /// The entries.
    pub trace: Vec<u8>,
    /// Whether frames that were asked for are missing, being too old or too many.
    pub cut: bool,
}

/// Steps a client's simulation and keeps what the arbiter will want to know.
#[derive(Debug)]
pub struct Reporter {
    seat: Seat,
    interval: u32,
    frame: Frame,
    /// `None` from a resumption to the next report: the frames before it were never seen.
    crc: Option<crc32fast::Hasher>,
    level: Level,
    /// One trace for each of the latest frames. The buffers are reused.
    ring: VecDeque<Vec<u8>>,
    ring_bytes: usize,
}

impl Reporter {
    /// The most frames whose trace is kept: ten seconds at 30 a second.
    pub const RING_FRAMES: usize = 300;
    /// The most trace that is kept, beyond the latest frame's.
    pub const RING_BYTES: usize = 4 << 20;
    /// The most trace in one piece of evidence.
    pub const EVIDENCE_BYTES: usize = 256 << 10;

    /// A reporter at frame 0. `interval` is the setup's; 0 means no reports.
    pub fn new(seat: Seat, interval: u32) -> Self {
        let crc = Some(crc32fast::Hasher::new());
        let ring = VecDeque::new();
        Self { seat, interval, frame: 0, crc, level: Level::Sync, ring, ring_bytes: 0 }
    }

    /// Continues from a state that was saved after `frame`.
    pub fn resuming_at(self, frame: Frame) -> Self {
        Self { frame, crc: None, ring: VecDeque::new(), ring_bytes: 0, ..self }
    }

    /// Traces at another level than [`Level::Sync`].
    pub fn tracing(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// The last frame that was stepped.
    pub fn frame(&self) -> Frame {
        self.frame
    }

    /// The state now. Send one before the first step: it exposes a wrong seed, config or build.
    pub fn report(&self, game: &impl Simulation) -> Report {
        let mut facts = Vec::new();
        game.facts(self.seat, &mut facts);
        let frames_crc = self.crc.clone().map(crc32fast::Hasher::finalize);
        Report { frame: self.frame, digest: game.digest(), facts, frames_crc }
    }

    /// Steps the next frame, and returns a report when one is due. After the outcome it does
    /// nothing.
    pub fn step(&mut self, game: &mut impl Simulation, frame: &[u8]) -> Option<Report> {
        if game.outcome().is_some() {
            return None;
        }
        self.frame += 1;
        if let Some(crc) = &mut self.crc {
            crc.update(&(frame.len() as u32).to_le_bytes());
            crc.update(frame);
        }
        let mut trace = Trace { level: self.level, bytes: self.make_room() };
        trace.frame(self.frame, frame);
        game.step(frame, &mut trace);
        self.ring_bytes += trace.bytes.len();
        self.ring.push_back(trace.bytes);

        self.frame.is_multiple_of(self.interval).then(|| {
            let report = self.report(game);
            self.crc = Some(crc32fast::Hasher::new());
            report
        })
    }

    fn make_room(&mut self) -> Vec<u8> {
        let mut spare = Vec::new();
        while self.ring.len() >= Self::RING_FRAMES || self.ring_bytes > Self::RING_BYTES {
            spare = self.ring.pop_front().unwrap_or_default();
            self.ring_bytes -= spare.len();
        }
        spare.clear();
        spare.reserve(self.ring.back().map_or(0, Vec::len));
        spare
    }

    /// The claim, once the game has an outcome.
    pub fn claim(&self, game: &impl Simulation) -> Option<Claim> {
        let outcome = game.outcome()?;
        Some(Claim { frame: self.frame, final_digest: game.final_digest(), outcome })
    }

    /// The answer to a finding that asks for frames `first` to `last`. The earliest frames are
    /// preferred, since the first difference is what counts.
    pub fn evidence(&self, first: Frame, last: Frame) -> Evidence {
        let oldest = self.frame + 1 - self.ring.len() as Frame;
        let mut evidence = Evidence { trace: Vec::new(), cut: first.max(1) < oldest };
        for (_, trace) in (oldest..).zip(&self.ring).filter(|(n, _)| (first..=last).contains(n)) {
            if evidence.trace.len() + trace.len() > Self::EVIDENCE_BYTES {
                evidence.cut = true;
                break;
            }
            evidence.trace.extend_from_slice(trace);
        }
        evidence
    }
}
