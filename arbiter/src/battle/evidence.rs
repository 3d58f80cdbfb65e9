//! Finding the first difference between two traces, and putting entries into words.

use std::fmt::Write;
use std::sync::Arc;

use arbiter_proto::{Cause, Finding};
use sim_core::trace::{Entries, Entry, Kind};
use sim_core::{Frame, Seat, Spec};

/// How many entries before a difference are shown.
const CONTEXT_ENTRIES: usize = 4;
/// An entry in a verdict is cut at this many characters.
const LINE_CHARS: usize = 300;

/// A trace of consecutive frames, as a client sent it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exhibit {
    /// Its first frame.
    pub first: Frame,
    /// Its last frame.
    pub last: Frame,
    /// Its entries.
    pub trace: Arc<[u8]>,
}

impl Exhibit {
    /// `None` unless the trace is well formed.
    pub fn new(trace: Vec<u8>) -> Option<Self> {
        let mut frames = TracedFrames(&trace);
        let (first, _) = frames.next().filter(|&(first, _)| first > 0)?;
        let last = frames
            .by_ref()
            .try_fold(first, |last, (frame, _)| last.checked_add(1).filter(|&next| next == frame))?;
        frames.0.is_empty().then(|| Self { first, last, trace: trace.as_slice().into() })
    }
}

/// A trace's frames, each with its entries. The field is the unread rest.
#[derive(Clone, Debug)]
pub struct TracedFrames<'a>(pub &'a [u8]);

impl<'a> Iterator for TracedFrames<'a> {
    type Item = (Frame, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let mut entries = Entries(self.0);
        let opening = entries.next()?;
        let frame = opening.opens()?;
        let body = entries.take_while(|entry| entry.kind() != Kind::Frame).map(|entry| entry.bytes().len());
        let bytes = self.0.split_off(..opening.bytes().len() + body.sum::<usize>())?;
        Some((frame, bytes))
    }
}

fn key(entry: Entry<'_>) -> String {
    String::from_utf8_lossy(entry.key()).escape_debug().to_string()
}

/// The names of an entry's values, as far as the game has declared them.
fn fields<'a>(entry: Entry<'_>, spec: &'a Spec) -> Vec<&'a str> {
    match entry.kind() {
        Kind::Facts => spec.facts.iter().map(|fact| &*fact.name).collect(),
        Kind::Note => spec.entries.get(&key(entry)).into_iter().flatten().map(String::as_str).collect(),
        Kind::Draw | Kind::Frame => Vec::new(),
    }
}

fn field<'a>(entry: Entry<'_>, index: usize, spec: &'a Spec) -> Option<&'a str> {
    fields(entry, spec).get(index).copied()
}

fn seat_of(facts: Entry<'_>) -> Seat {
    facts.key().first().copied().unwrap_or_default().into()
}

/// An entry as a line of text. A client may have written it, so nothing in it reaches the text raw.
pub fn render(entry: Entry<'_>, spec: &Spec) -> String {
    let values: Vec<i64> = entry.values().collect();
    let mut line = match (entry.kind(), &values[..]) {
        (Kind::Frame, [number, crc]) => return format!("frame {number} inputs={:08x}", *crc as u32),
        (Kind::Draw, [low, high, value]) => return format!("draw {} {low}..{high} -> {value}", key(entry)),
        (Kind::Facts, _) => format!("facts seat={}", seat_of(entry)),
        _ => key(entry),
    };
    let fields = fields(entry, spec);
    for (index, value) in values.iter().enumerate() {
        _ = match fields.get(index) {
            Some(name) => write!(line, " {name}={value}"),
            None => write!(line, " {value}"),
        };
    }
    line
}

/// What two traces are called in a sentence.
#[derive(Clone, Copy, Debug)]
pub struct Sides<'a> {
    /// The one in question.
    pub subject: &'a str,
    /// The one that it is measured against.
    pub reference: &'a str,
    /// The seat whose client wrote the subject, if one did.
    pub seat: Option<Seat>,
}

/// The first level-1 entry in which two traces of one frame differ, and whether it is a fact of the
/// subject's own seat, in its favour.
pub fn first_difference(
    frame: Frame,
    subject: &[u8],
    reference: &[u8],
    sides: Sides<'_>,
    spec: &Spec,
) -> Option<(Finding, bool)> {
    if subject == reference {
        return None;
    }
    let [ours, theirs] = [subject, reference].map(|trace| Entries(trace).sync().collect::<Vec<_>>());
    let same = |a: Entry<'_>, b: Entry<'_>| same_subject(a, b) && a.values().eq(b.values());
    let at = ours.iter().zip(&theirs).take_while(|(a, b)| same(**a, **b)).count();
    let (a, b) = (ours.get(at).copied(), theirs.get(at).copied());
    let (mut finding, gain) = match (a, b) {
        (None, None) => return None,
        (Some(a), Some(b)) if same_subject(a, b) && a.values().count() == b.values().count() => {
            changed(a, b, sides, spec)
        }
        _ => (unmatched(&ours[at..], &theirs[at..], sides), false),
    };
    finding.detail = format!("frame {frame}: {}", finding.detail);
    finding.frame = Some(frame);
    let line = |who: &str, entry: Option<Entry<'_>>| {
        let text = entry.map_or("(the frame ends)".into(), |entry| render(entry, spec));
        format!("{who}: {text}").chars().take(LINE_CHARS).collect::<String>()
    };
    finding.context = theirs[at.saturating_sub(CONTEXT_ENTRIES)..at]
        .iter()
        .map(|&entry| line("both", Some(entry)))
        .collect();
    finding.context.extend([line(sides.subject, a), line(sides.reference, b)]);
    Some((finding, gain))
}

fn same_subject(a: Entry<'_>, b: Entry<'_>) -> bool {
    a.kind() == b.kind() && a.key() == b.key()
}

fn finding(cause: Cause, name: String, detail: String) -> Finding {
    Finding { cause: cause.into(), name, detail, ..Finding::default() }
}

/// The fact that matters most among those that differ, and whether it is a gain.
pub(super) fn changed_fact(
    reported: &[i64],
    truth: &[i64],
    reference: &str,
    spec: &Spec,
) -> Option<(Finding, bool)> {
    let facts = spec.facts.iter().zip(reported.iter().zip(truth)).filter(|(_, (a, b))| a != b);
    let (fact, (&reported, &expected)) = facts.min_by_key(|(fact, (a, b))| !fact.is_gain(**a, **b))?;
    let detail = format!("{} is {reported}; {reference} has {expected}", fact.name);
    let found = finding(Cause::Fact, fact.name.clone(), detail);
    Some((
        Finding { reported: Some(reported), expected: Some(expected), ..found },
        fact.is_gain(reported, expected),
    ))
}

/// Both traces have this entry, with different values.
fn changed(a: Entry<'_>, b: Entry<'_>, sides: Sides<'_>, spec: &Spec) -> (Finding, bool) {
    let Sides { subject, reference, seat } = sides;
    let (ours, theirs): (Vec<i64>, Vec<i64>) = (a.values().collect(), b.values().collect());
    let index = ours.iter().zip(&theirs).take_while(|(x, y)| x == y).count();
    let (reported, expected) = (ours[index], theirs[index]);
    let name = |index| field(a, index, spec).map_or(format!("value {}", index + 1), String::from);
    let found = match a.kind() {
        Kind::Frame => {
            let detail = format!("{subject} consumed other inputs than {reference}");
            return (finding(Cause::FramesConsumed, String::new(), detail), false);
        }
        Kind::Facts if seat == Some(seat_of(a)) && index < spec.facts.len() => {
            return changed_fact(&ours, &theirs, reference, spec).expect("a declared fact differs");
        }
        Kind::Facts => {
            let detail =
                format!("seat {}'s {} is {reported}; {reference} has {expected}", seat_of(a), name(index));
            finding(Cause::TraceEntry, name(index), detail)
        }
        Kind::Draw => {
            let what = if index < 2 { "a bound of the random draw" } else { "the random draw" };
            let detail = format!("{what} at `{}` is {reported}; {reference} has {expected}", key(a));
            finding(Cause::RandomDraw, key(a), detail)
        }
        Kind::Note => {
            // An entry's first value usually says which entity it is about.
            let which = field(a, 0, spec)
                .filter(|_| index > 0)
                .map_or(String::new(), |id| format!(" with {id} {}", ours[0]));
            let detail =
                format!("{} of `{}`{which} is {reported}; {reference} has {expected}", name(index), key(a));
            finding(Cause::TraceEntry, format!("{}.{}", key(a), name(index)), detail)
        }
    };
    (Finding { reported: Some(reported), expected: Some(expected), ..found }, false)
}

/// One trace has an entry where the other has a different one, or none.
fn unmatched(ours: &[Entry<'_>], theirs: &[Entry<'_>], sides: Sides<'_>) -> Finding {
    // The extra entry is a draw, if only one side has one here. Otherwise it is the one that the
    // other side takes longer to come to.
    let oddness = |own: &[Entry<'_>], other: &[Entry<'_>]| {
        let &entry = own.first()?;
        let distance = other.iter().position(|&later| same_subject(entry, later)).unwrap_or(usize::MAX);
        Some((entry.kind() == Kind::Draw, distance))
    };
    let (entry, has, lacks) = if oddness(ours, theirs) >= oddness(theirs, ours) {
        (ours[0], sides.subject, sides.reference)
    } else {
        (theirs[0], sides.reference, sides.subject)
    };
    let name = if entry.kind() == Kind::Facts { "facts".into() } else { key(entry) };
    let (cause, did) = match entry.kind() {
        Kind::Draw => (Cause::RandomDraw, "drew from the random stream at"),
        _ => (Cause::TraceEntry, "logged"),
    };
    let detail = format!("{has} {did} `{name}`; {lacks} did not");
    finding(cause, name, detail)
}
