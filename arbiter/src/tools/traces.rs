//! Traces from any source, a frame at a time, and the first difference between two.

use std::collections::{BTreeMap, VecDeque};
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, ensure};
use arbiter_proto::{Finding, Record, event};
use sim_core::{Favours, Frame, Level, Measure, Seat, Spec, Trace};

use super::{Playback, Subject};
use crate::battle::evidence::{Exhibit, Sides, TracedFrames, first_difference};

/// Frames in ascending order, each with its entries.
pub type Traced = Box<dyn Iterator<Item = Result<(Frame, Vec<u8>)>>>;

/// Some frames' entries, by frame.
pub type Excerpt = BTreeMap<Frame, Vec<u8>>;

/// Traces a run of frames at a time: a call to a game in another process costs far more than a frame.
struct Tracer {
    playback: Playback,
    waiting: VecDeque<(Frame, Vec<u8>)>,
    /// Whether it has fallen back to a frame at a time.
    singly: bool,
}

impl Tracer {
    /// Steps the next frames, and returns whether there were any.
    fn refill(&mut self) -> Result<bool> {
        let (before, playback) = (self.playback.frame, &mut self.playback);
        if self.singly {
            let stepped = playback.step()?;
            self.waiting.extend(stepped.then(|| (playback.frame, playback.sample.trace.bytes.clone())));
            return Ok(stepped);
        }
        match playback.step_toward(Frame::MAX) {
            Ok(false) => return Ok(false),
            Ok(true) => {
                let frames = TracedFrames(&playback.sample.trace.bytes);
                self.waiting.extend(frames.map(|(frame, trace)| (frame, trace.into())));
                if self.waiting.iter().map(|(frame, _)| *frame).eq(before + 1..=playback.frame) {
                    return Ok(true);
                }
            }
            Err(_) => {}
        }
        // A fault loses the run's earlier frames, and a host cuts a trace that is too long for one run.
        self.waiting.clear();
        self.singly = true;
        *playback = playback.subject.start(playback.subject.setup.viewpoint, playback.level)?;
        while playback.frame < before && playback.step_toward(before)? {}
        Ok(true)
    }
}

impl Iterator for Tracer {
    type Item = Result<(Frame, Vec<u8>)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.waiting.is_empty() {
            match self.refill() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
        self.waiting.pop_front().map(Ok)
    }
}

/// What a run traces.
pub fn of_playback(playback: Playback) -> Traced {
    Box::new(Tracer { playback, waiting: VecDeque::new(), singly: false })
}

/// The shadow's trace of some frames, from one run however many seats it is compared with.
pub struct ShadowExcerpt {
    frames: Excerpt,
    /// What stopped the run short of the other frames.
    fault: Option<String>,
}

impl ShadowExcerpt {
    /// Traces the frames that any of the excerpts has.
    pub fn beside<'a>(subject: &Subject, excerpts: impl Iterator<Item = &'a Excerpt>) -> Result<Self> {
        let mut wanted: Vec<Frame> = excerpts.flat_map(|excerpt| excerpt.keys().copied()).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let (mut playback, mut frames) = (subject.start(None, Level::Off)?, Excerpt::new());
        let trace = |frame: Frame| {
            playback.level = Level::Off;
            while playback.frame + 1 < frame && playback.step_toward(frame - 1)? {}
            playback.level = Level::Sync;
            frames.extend(playback.step()?.then(|| (frame, playback.sample.trace.bytes.clone())));
            anyhow::Ok(())
        };
        let fault = wanted.into_iter().try_for_each(trace).err().map(|error| format!("{error:#}"));
        Ok(Self { frames, fault })
    }

    /// Its trace of the frames that `excerpt` has.
    pub fn matching(&self, excerpt: &Excerpt) -> Traced {
        let frames = excerpt.keys().filter_map(|frame| Some(Ok((*frame, self.frames.get(frame)?.clone()))));
        let fault = self.fault.clone().map(|fault| Err(anyhow!(fault)));
        Box::new(frames.chain(fault).collect::<Vec<_>>().into_iter())
    }
}

/// An excerpt's frames.
pub fn of_excerpt(excerpt: Excerpt) -> Traced {
    Box::new(excerpt.into_iter().map(Ok))
}

/// A trace in its binary form.
pub fn of_bytes(bytes: Vec<u8>) -> Result<Traced> {
    let mut frames = TracedFrames(&bytes);
    let is_whole = frames.by_ref().count() > 0 && frames.0.is_empty();
    ensure!(is_whole, "this is not a trace, or it is damaged from byte {}", bytes.len() - frames.0.len());
    let mut read = 0;
    Ok(Box::new(std::iter::from_fn(move || {
        let (frame, trace) = TracedFrames(&bytes[read..]).next()?;
        read += trace.len();
        Some(Ok((frame, trace.into())))
    })))
}

/// The evidence in a record, by seat.
pub fn of_evidence(record: &Record) -> Result<BTreeMap<Seat, Excerpt>> {
    let mut seats: BTreeMap<Seat, Excerpt> = BTreeMap::new();
    for event in record.decoded()? {
        if let Some(event::Kind::Evidence(evidence)) = event?.kind
            && let Some(exhibit) = Exhibit::new(evidence.trace)
        {
            for (frame, trace) in TracedFrames(&exhibit.trace) {
                seats.entry(evidence.seat).or_default().entry(frame).or_insert_with(|| trace.into());
            }
        }
    }
    Ok(seats)
}

/// The level-1 lines of what `arbiter trace` printed. The names of their values go into `spec`.
pub fn of_text(text: impl BufRead, spec: &mut Spec) -> Result<Traced> {
    let mut trace = Trace::new(Level::Sync);
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.with_context(|| format!("line {number}"))?;
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            [] | ["L2" | "L3" | "md5", ..] => Some(()),
            ["L1", ref entry @ ..] => parse_entry(entry, &mut trace, spec),
            _ => None,
        }
        .with_context(|| {
            format!("line {number} is not a line of a trace, as `arbiter trace` prints it without --json")
        })?;
    }
    of_bytes(trace.bytes)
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
#[derive(Clone, Debug, Default)]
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
