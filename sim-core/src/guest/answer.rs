//! What a guest answers. The readers take an answer without its size, and trust none of it.

use super::bytes::{Reader, Writer};
use super::{TRACE_BYTES, VERSION};
use crate::trace::{Entries, Kind};
use crate::{Ask, Digest, Sample, SeatOutcome, Spec, Standing};

pub(super) const DONE: u8 = 0;
pub(super) const REFUSED: u8 = 1;
pub(super) const FAILED: u8 = 2;

/// An answer that is not the one asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The game cannot start from this setup.
    Refused(String),
    /// The game caught an error of its own in this battle. Its other battles are sound.
    Failed(String),
    /// The answer breaks the protocol.
    Malformed(String),
}

fn malformed() -> Failure {
    Failure::Malformed("the answer is cut short or holds a value out of range".into())
}

fn body(answer: &[u8]) -> Result<Reader<'_>, Failure> {
    let mut from = Reader(answer);
    match from.u8() {
        Some(DONE) => Ok(from),
        Some(REFUSED) => Err(from.text().map_or_else(malformed, Failure::Refused)),
        Some(FAILED) => Err(from.text().map_or_else(malformed, Failure::Failed)),
        _ => Err(malformed()),
    }
}

/// Reads the answer to [`Request::Spec`](super::Request::Spec).
pub fn read_spec(answer: &[u8]) -> Result<Spec, Failure> {
    let mut from = body(answer)?;
    let version = from.u32().ok_or_else(malformed)?;
    if version != VERSION {
        return Err(Failure::Malformed(format!("it speaks version {version}, and this arbiter {VERSION}")));
    }
    String::from_utf8_lossy(from.bytes().ok_or_else(malformed)?).parse().map_err(Failure::Malformed)
}

/// Reads the answer to [`Request::Start`](super::Request::Start).
pub fn read_started(answer: &[u8]) -> Result<(), Failure> {
    body(answer).map(drop)
}

/// Reads the answer to [`Request::Save`](super::Request::Save).
pub fn read_saved(answer: &[u8]) -> Result<Option<Vec<u8>>, Failure> {
    Ok(body(answer)?.optional().ok_or_else(malformed)?.map(Vec::from))
}

/// Reads the answer to `ask` in a battle with this many seats.
pub fn read_sample(answer: &[u8], ask: &Ask<'_>, seats: u32, sample: &mut Sample) -> Result<(), Failure> {
    sample.clear();
    sample.trace.level = ask.level;
    read_fields(body(answer)?, seats, sample).ok_or_else(malformed)?;
    let (stepped, given) = (sample.stepped, ask.frames.clone().count() as u32);
    if stepped > given || (stepped < given && sample.outcome.is_none()) {
        return Err(Failure::Malformed(format!("it stepped {stepped} of {given} frames")));
    }
    if sample.violations.iter().any(|violation| violation.frame.wrapping_sub(ask.first) >= stepped) {
        return Err(Failure::Malformed("it names a violation in a frame outside the run".into()));
    }
    Ok(())
}

fn read_fields(mut from: Reader<'_>, seats: u32, sample: &mut Sample) -> Option<()> {
    sample.stepped = from.u32()?;
    sample.digest = Digest::new(from.bytes()?)?;
    sample.final_digest = Digest::new(from.bytes()?)?;
    for _ in 0..from.count()? {
        sample.facts.push(from.i64()?);
    }
    for _ in 0..from.count()? {
        let (frame, seat, rule) = (from.u32()?, from.u32()?, from.text()?);
        // A game may take the seat from a frame's bytes. One that nobody sits in blames nobody.
        if seat < seats {
            sample.violate(frame, seat, &rule);
        }
    }
    if from.u8()? != 0 {
        sample.outcome = Some((0..from.count()?).map(|_| read_seat(&mut from)).collect::<Option<_>>()?);
    }
    sample.trace.bytes.extend_from_slice(fitting(from.0));
    Some(())
}

fn read_seat(from: &mut Reader<'_>) -> Option<SeatOutcome> {
    Some(SeatOutcome {
        result: *[Standing::Loss, Standing::Draw, Standing::Win].get(usize::from(from.u8()?))?,
        rank: from.u32()?,
        values: (0..from.count()?).map(|_| Some((from.text()?, from.i64()?))).collect::<Option<_>>()?,
    })
}

pub(super) fn write_sample(sample: &Sample, out: &mut Writer<'_>) {
    out.u32(sample.stepped).bytes(&sample.digest).bytes(&sample.final_digest).u32(sample.facts.len() as u32);
    for &fact in &sample.facts {
        out.i64(fact);
    }
    out.u32(sample.violations.len() as u32);
    for violation in &sample.violations {
        out.u32(violation.frame).u32(violation.seat).bytes(violation.rule.as_bytes());
    }
    out.u8(sample.outcome.is_some().into());
    if let Some(outcome) = &sample.outcome {
        out.u32(outcome.len() as u32);
        for seat in outcome {
            out.u8(seat.result as u8).u32(seat.rank).u32(seat.values.len() as u32);
            for (name, &value) in &seat.values {
                out.bytes(name.as_bytes()).i64(value);
            }
        }
    }
    out.raw(fitting(&sample.trace.bytes));
}

/// The whole frames of a trace that fit in [`TRACE_BYTES`].
fn fitting(trace: &[u8]) -> &[u8] {
    if trace.len() <= TRACE_BYTES {
        return trace;
    }
    let (mut at, mut end) = (0, 0);
    for entry in Entries(trace) {
        if at > TRACE_BYTES {
            break;
        }
        if entry.kind() == Kind::Frame {
            end = at;
        }
        at += entry.bytes().len();
    }
    &trace[..end]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Frames, Level, Trace};

    const ONE_FRAME: Ask<'_> =
        Ask { first: 7, frames: Frames(&[0; 4]), level: Level::Sync, final_digest: true };

    fn answer() -> Vec<u8> {
        let seat = SeatOutcome { result: Standing::Win, rank: 1, values: [("loot".into(), -3)].into() };
        let mut sample =
            Sample { stepped: 1, facts: vec![1, 2], outcome: Some(vec![seat]), ..Sample::default() };
        sample.violate(7, 1, "too fast");
        let mut answer = vec![DONE];
        write_sample(&sample, &mut Writer(&mut answer));
        answer
    }

    #[test]
    fn an_answer_is_read_only_when_whole() {
        let (answer, sample) = (answer(), &mut Sample::default());
        for size in 0..=answer.len() {
            assert_eq!(read_sample(&answer[..size], &ONE_FRAME, 2, sample).is_ok(), size == answer.len());
        }
    }

    #[test]
    fn a_long_trace_keeps_whole_frames() {
        let mut trace = Trace::new(Level::Sync);
        for number in 1..=5000 {
            trace.frame(number, b"");
            trace.note(Level::Sync, "wide", &[i64::MAX; 255]);
        }
        let frame_bytes = trace.bytes.len() / 5000;
        assert_eq!(fitting(&trace.bytes).len(), TRACE_BYTES / frame_bytes * frame_bytes);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_answer_is_refused_or_within_bounds(at in 0..answer().len(), byte: u8) {
            let (mut answer, mut sample) = (answer(), Sample::default());
            answer[at] = byte;
            if read_sample(&answer, &ONE_FRAME, 2, &mut sample).is_ok() {
                prop_assert!(sample.stepped <= 1);
                prop_assert!(sample.violations.iter().all(|found| found.frame == 7 && found.seat < 2));
            }
        }
    }
}
