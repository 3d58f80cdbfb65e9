//! Proving a game deterministic on a record: many runs, made in different ways, must all be alike.

use anyhow::Result;
use arbiter_proto::Finding;
use rayon::prelude::*;
use sim_core::{Frame, Level, Seat};

use super::Subject;
use super::baseline::Baseline;
use crate::battle::evidence::{Sides, first_difference};

/// How many times one run is saved and loaded.
const RELOADS: u32 = 4;

/// How a run differs from the first. The plainer ways sort first: if one of them fails, the others
/// say nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Again,
    Viewpoint(Seat),
    Untraced,
    /// Saved and loaded at this frame and at even steps after it.
    Reloaded(Frame),
}

/// What a check found.
#[derive(Clone, Debug)]
pub struct Report {
    /// How many frames each run stepped.
    pub frames: Frame,
    /// How many runs were compared with the first.
    pub runs: u32,
    /// Whether any of them was saved and loaded.
    pub reloaded: bool,
    /// The first difference, if there is one.
    pub difference: Option<Finding>,
}

/// Runs the record once, then `runs` more times on every core.
pub fn check(subject: &Subject, runs: u32, on_run: impl Fn() + Sync) -> Result<Report> {
    let first = Baseline::of(subject.start(None, Level::Sync)?)?;
    let (frames, seats) = (first.last_frame(), subject.setup.seats.len() as u32);
    let way = |run: u32| match run % 5 {
        0 => Way::Again,
        2 => Way::Reloaded(1 + run.wrapping_mul(7919) % (frames / RELOADS).max(1)),
        4 => Way::Untraced,
        _ => Way::Viewpoint((run / 5 * 2 + run % 5 / 2) % seats),
    };
    let mut results: Vec<_> = (0..runs)
        .into_par_iter()
        .map(|run| compare(subject, &first, way(run)).map(|result| (way(run), result)).inspect(|_| on_run()))
        .collect::<Result<_>>()?;
    // State that leaks from one run to the next can show in any of them, whatever its way.
    results.push((Way::Again, compare(subject, &first, Way::Again)?));
    let reloaded = results.iter().any(|(_, (reloaded, _))| *reloaded);
    let differences = results.into_iter().filter_map(|(way, (_, difference))| Some((way, difference?)));
    let difference = differences
        .min_by_key(|(way, finding)| (*way != Way::Again, finding.frame, *way))
        .map(|(_, finding)| finding);
    Ok(Report { frames, runs, reloaded, difference })
}

/// Returns whether the run was reloaded, and its first difference.
fn compare(subject: &Subject, first: &Baseline, way: Way) -> Result<(bool, Option<Finding>)> {
    let viewpoint = if let Way::Viewpoint(seat) = way { Some(seat) } else { None };
    let mut playback =
        subject.start(viewpoint, if way == Way::Untraced { Level::Off } else { Level::Sync })?;
    let (period, mut loaded_at) = (((first.last_frame() + 1) / RELOADS).max(1), None);
    for frame in 0..=first.last_frame() {
        let name = || match (way, loaded_at) {
            (Way::Viewpoint(seat), _) => format!("a run from seat {seat}'s viewpoint"),
            (Way::Untraced, _) => "a run with tracing off".into(),
            (_, Some(frame)) => format!("a run saved and loaded after frame {frame}"),
            _ => "a second run".into(),
        };
        let sample = &playback.sample;
        if way != Way::Untraced
            && let Some(expected) = first.other_trace(frame, sample)?
        {
            let sides = Sides { subject: &name(), reference: "the first run", seat: None };
            if let Some((finding, _)) =
                first_difference(frame, &sample.trace.bytes, &expected, sides, subject.spec())
            {
                let detail = if finding.detail.contains(sides.subject) {
                    finding.detail
                } else {
                    format!("{} (in {})", finding.detail, name())
                };
                return Ok((loaded_at.is_some(), Some(Finding { detail, ..finding })));
            }
        }
        if let Some(part) = first.differing_part(frame, sample) {
            let detail = format!(
                "frame {frame}: {} has another {part} than the first run; no trace entry shows why",
                name()
            );
            return Ok((
                loaded_at.is_some(),
                Some(Finding { detail, frame: Some(frame), name: part.into(), ..Finding::default() }),
            ));
        }
        if matches!(way, Way::Reloaded(from) if frame >= from && (frame - from) % period == 0)
            && playback.reload()?
        {
            loaded_at = Some(frame);
        }
        playback.step()?;
    }
    Ok((loaded_at.is_some(), None))
}
