//! Traces from any source, a frame at a time, and the first difference between two.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use arbiter_proto::{Finding, Record, event};
use sim_core::{Favours, Frame, Level, Measure, Seat, Spec, Trace};

use super::Playback;
use crate::battle::evidence::{Exhibit, Sides, TracedFrames, first_difference};

/// Frames in ascending order, each with its entries.
pub type Traced = Box<dyn Iterator<Item = Result<(Frame, Vec<u8>)>>>;

/// What a run traces.
pub fn of_playback(mut playback: Playback) -> Traced {
    Box::new(std::iter::from_fn(move || {
        let stepped = playback
            .step()
            .map(|stepped| stepped.then(|| (playback.frame, playback.sample.trace.bytes.clone())));
        stepped.transpose()
    }))
}

/// A trace in its binary form.
pub fn of_bytes(bytes: &[u8]) -> Result<Traced> {
    let mut frames = TracedFrames(bytes);
    let all: Vec<_> = frames.by_ref().map(|(frame, trace)| Ok((frame, trace.to_vec()))).collect();
    if all.is_empty() || !frames.0.is_empty() {
        bail!("this is not a trace, or it is damaged from byte {}", bytes.len() - frames.0.len());
    }
    Ok(Box::new(all.into_iter()))
}

/// The evidence in a record, by seat.
pub fn of_evidence(record: &Record) -> Result<BTreeMap<Seat, Traced>> {
    let mut seats: BTreeMap<Seat, BTreeMap<Frame, Vec<u8>>> = BTreeMap::new();
    for event in record.decoded()? {
        if let Some(event::Kind::Evidence(evidence)) = event?.kind
            && let Some(exhibit) = Exhibit::new(evidence.trace)
        {
            for (frame, trace) in TracedFrames(&exhibit.trace) {
                seats.entry(evidence.seat).or_default().entry(frame).or_insert_with(|| trace.into());
            }
        }
    }
    Ok(seats
        .into_iter()
        .map(|(seat, frames)| (seat, Box::new(frames.into_iter().map(Ok)) as Traced))
        .collect())
}

/// The level-1 lines of what `arbiter trace` printed. The names of their values go into `spec`.
pub fn of_text(text: &str, spec: &mut Spec) -> Result<Traced> {
    let mut trace = Trace::new(Level::Sync);
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            [] | ["L2" | "L3" | "md5", ..] => Some(()),
            ["L1", ref entry @ ..] => parse_entry(entry, &mut trace, spec),
            _ => None,
        }
        .with_context(|| format!("line {number} is not a line of a trace"))?;
    }
    of_bytes(&trace.bytes)
}

fn parse_entry(words: &[&str], trace: &mut Trace, spec: &mut Spec) -> Option<()> {
    let number = |word: &str| word.rsplit('=').next()?.parse::<i64>().ok();
    let names = |words: &[&str]| {
        words.iter().map_while(|word| Some(word.split_once('=')?.0.to_owned())).collect::<Vec<_>>()
    };
    let numbers = |words: &[&str]| words.iter().map(|word| number(word)).collect::<Option<Vec<i64>>>();
    match words {
        ["frame", frame, crc] if crc.starts_with("inputs=") => {
            trace.frame_with_crc(frame.parse().ok()?, u32::from_str_radix(&crc["inputs=".len()..], 16).ok()?);
        }
        ["draw", site @ .., range, "->", value] => {
            let (low, high) = range.split_once("..")?;
            trace.draw(&site.join(" "), low.parse().ok()?, high.parse().ok()?, value.parse().ok()?);
        }
        ["facts", seat, facts @ ..] if seat.starts_with("seat=") => {
            if spec.facts.is_empty() {
                spec.facts =
                    names(facts).iter().map(|name| Measure::new(name, Favours::Neither, 0)).collect();
            }
            trace.facts(number(seat)?.try_into().ok()?, &numbers(facts)?);
        }
        _ => {
            let (key, values) = words
                .split_at(words.iter().rposition(|word| number(word).is_none()).map_or(0, |last| last + 1));
            spec.entries.entry(key.join(" ")).or_insert_with(|| names(values));
            trace.note(Level::Sync, &key.join(" "), &numbers(values)?);
        }
    }
    Some(())
}

/// What came of comparing two traces.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Comparison {
    /// The first and last frames that both have and that are alike.
    pub alike: Option<(Frame, Frame)>,
    /// The first difference in a frame that both have.
    pub difference: Option<Finding>,
}

/// Compares the frames that both traces have.
pub fn compare(subject: Traced, reference: Traced, sides: Sides<'_>, spec: &Spec) -> Result<Comparison> {
    let (mut comparison, mut reference) = (Comparison::default(), reference.peekable());
    for ours in subject {
        let (frame, ours) = ours?;
        while reference.next_if(|theirs| matches!(theirs, Ok((earlier, _)) if *earlier < frame)).is_some() {}
        let Some(theirs) = reference.next_if(|theirs| !matches!(theirs, Ok((later, _)) if *later > frame))
        else {
            continue;
        };
        if let Some((finding, _)) = first_difference(frame, &ours, &theirs?.1, sides, spec) {
            comparison.difference = Some(finding);
            break;
        }
        comparison.alike = Some((comparison.alike.map_or(frame, |(first, _)| first), frame));
    }
    Ok(comparison)
}
