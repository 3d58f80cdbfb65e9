//! The run that `check` holds all the others to.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use foldhash::quality::FixedState;
use sim_core::{Frame, Sample};

use super::Playback;

/// What is compared after each frame besides the trace, in the order of [`Marks::parts`].
const PARTS: [&str; 5] = ["digest", "set of facts", "outcome", "final digest", "set of violations"];

/// Hashes of a frame's sample.
struct Marks {
    parts: [u64; 5],
    trace: u64,
    /// Where its trace begins in the file, and its size.
    place: (u64, usize),
}

/// A whole run, frame by frame. Hours of trace are gigabytes, and are wanted only to explain a
/// difference, so they wait in a temporary file.
pub struct Baseline {
    frames: Vec<Marks>,
    traces: File,
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

fn parts(sample: &Sample) -> [u64; 5] {
    let Sample { digest, facts, outcome, final_digest, violations, .. } = sample;
    [hash(&**digest), hash(facts), hash(outcome), hash(&**final_digest), hash(violations)]
}

impl Baseline {
    /// Plays a run to its end.
    pub fn of(mut playback: Playback) -> Result<Self> {
        let unkept = || format!("cannot keep the first run's trace in {}", std::env::temp_dir().display());
        let (mut frames, mut offset) = (Vec::new(), 0);
        let mut traces = BufWriter::with_capacity(1 << 16, tempfile::tempfile().with_context(unkept)?);
        loop {
            let trace = &playback.sample.trace.bytes;
            traces.write_all(trace).with_context(unkept)?;
            frames.push(Marks {
                parts: parts(&playback.sample),
                trace: hash(trace),
                place: (offset, trace.len()),
            });
            offset += trace.len() as u64;
            if !playback.step()? {
                return Ok(Self { frames, traces: traces.into_inner().with_context(unkept)? });
            }
        }
    }

    /// The last frame that it stepped.
    pub fn last_frame(&self) -> Frame {
        self.frames.len() as Frame - 1
    }

    /// Its trace of this frame, if the sample has another.
    pub fn other_trace(&self, frame: Frame, sample: &Sample) -> Result<Option<Vec<u8>>> {
        let Marks { trace, place: (offset, size), .. } = self.frames[frame as usize];
        if trace == hash(&sample.trace.bytes) {
            return Ok(None);
        }
        let mut bytes = vec![0; size];
        self.traces.read_exact_at(&mut bytes, offset)?;
        Ok(Some(bytes))
    }

    /// The first part of the sample, apart from its trace, that is not as it was at this frame.
    pub fn differing_part(&self, frame: Frame, sample: &Sample) -> Option<&'static str> {
        let mut pairs = parts(sample).into_iter().zip(self.frames[frame as usize].parts);
        pairs.position(|(now, then)| now != then).map(|index| PARTS[index])
    }
}
