//! What the shadow's state was at each reporting frame, small enough to keep for a whole battle.

use arbiter_proto::wire::ReportView;
use sim_core::{Frame, Hasher, Sample, Seat};

use super::Run;
use super::said::Said;

/// Hashes of what one seat should report for a frame. If the values themselves are wanted, the
/// review fetches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark {
    digest: u64,
    facts: u64,
    crc: u32,
}

/// Whether each part of a report matches; `None` for a part that it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    pub digest: Option<bool>,
    pub facts: Option<bool>,
    pub frames: Option<bool>,
}

impl Check {
    pub fn is_wrong(self) -> bool {
        [self.digest, self.facts, self.frames].contains(&Some(false))
    }

    /// Whether the seat vouches for the shadow's state.
    pub fn confirms(self) -> bool {
        self.digest.or(self.facts) == Some(true)
    }
}

fn hash_digest(digest: &[u8]) -> u64 {
    let mut hasher = Hasher::default();
    let (words, tail) = digest.as_chunks();
    words.iter().for_each(|&word| _ = hasher.add(&[i64::from_le_bytes(word)]));
    let tail = tail.iter().fold(0, |word, &byte| word << 8 | i64::from(byte));
    hasher.add(&[tail, digest.len() as i64]).value()
}

fn hash_facts(facts: &[i64]) -> u64 {
    Hasher::default().add(facts).value()
}

impl Mark {
    pub fn new(digest: &[u8], facts: &[i64], crc: u32) -> Self {
        Self { digest: hash_digest(digest), facts: hash_facts(facts), crc }
    }

    /// What a report says, if it has a digest and a CRC.
    #[inline]
    pub fn of(said: &Said<'_>) -> Option<Self> {
        let crc = said.crc.filter(|_| !said.digest.is_empty())?;
        Some(Self { digest: hash_digest(&said.digest), facts: said.facts_hash, crc })
    }

    /// Facts are compared only if there are as many as the game declares.
    #[inline]
    pub fn check(self, said: &Said<'_>, declared: usize) -> Check {
        let has_facts = declared > 0 && said.fact_count() == declared;
        Check {
            digest: (!said.digest.is_empty()).then(|| hash_digest(&said.digest) == self.digest),
            facts: has_facts.then_some(said.facts_hash == self.facts),
            frames: said.crc.map(|crc| crc == self.crc),
        }
    }
}

/// Whether a report matches the state after a run, in which its seat has these facts; `None` if it
/// says nothing that can be checked.
pub fn matches(report: ReportView<'_>, run: &Run, sample: &Sample, facts: &[i64]) -> Option<bool> {
    let said = Said::read(report)?;
    let check = Mark::new(&sample.digest, facts, run.crc_after(sample.stepped)).check(&said, facts.len());
    (check.is_wrong() || check.confirms()).then(|| !check.is_wrong())
}

/// A row for frame 0, for each multiple of the interval, and for the frame that decided the battle.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    /// Each row: the digest's hash, the CRC, then a hash of each seat's facts.
    cells: Vec<u64>,
    seats: usize,
    interval: u32,
    /// The last row's frame.
    last: Option<Frame>,
}

impl Checkpoints {
    pub fn new(interval: u32, seats: usize) -> Self {
        Self { cells: Vec::new(), seats, interval, last: None }
    }

    /// Adds a row if the sample is one to keep, and says whether it was.
    pub fn offer(&mut self, frame: Frame, sample: &Sample, crc: impl FnOnce() -> u32) -> bool {
        let wanted = frame.is_multiple_of(self.interval) || sample.outcome.is_some();
        if wanted {
            let each = sample.facts.len() / self.seats;
            self.cells.extend([hash_digest(&sample.digest), crc().into()]);
            self.cells.extend((0..self.seats as Seat).map(|seat| hash_facts(sample.facts_of(seat, each))));
            self.last = Some(frame);
        }
        wanted
    }

    /// Where the next row will go, for a caller that prefetches.
    pub fn next_address(&self) -> usize {
        self.cells.as_ptr_range().end.addr()
    }

    #[inline]
    fn row(&self, frame: Frame) -> Option<&[u64]> {
        let (last, width) = (self.last?, 2 + self.seats);
        let start = match frame {
            _ if frame == last => self.cells.len() - width,
            _ if frame < last && frame.is_multiple_of(self.interval) => {
                (frame / self.interval.max(1)) as usize * width
            }
            _ => return None,
        };
        Some(&self.cells[start..][..width])
    }

    #[inline]
    pub fn mark(&self, frame: Frame, seat: Seat) -> Option<Mark> {
        let row = self.row(frame)?;
        Some(Mark { digest: row[0], crc: row[1] as u32, facts: row[2 + seat as usize] })
    }

    /// Whether two runs have the same row for this frame.
    pub fn agrees_with(&self, other: &Self, frame: Frame) -> bool {
        self.row(frame) == other.row(frame)
    }
}
