//! `arbiter trace`, `arbiter diff` and `arbiter check`.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use arbiter_proto::{Finding, Record, RecordError, text};
use clap::Args;
use serde_json::json;
use sim_core::trace::{Entries, LogMd5};
use sim_core::{Frame, Level, Seat, Spec};

use super::games::GamesDir;
use super::output::{self, Format, line};
use super::{Exit, records};
use crate::battle::evidence::{Sides, render};
use crate::hosts::Builds;
use crate::tools::traces::{self, Comparison, Excerpt, ShadowExcerpt, Traced};
use crate::tools::{Subject, check};

#[derive(Args)]
struct Common {
    /// Run this build instead of the one that the record names
    #[arg(long, value_name = "BUILD")]
    with_build: Option<String>,
    #[command(flatten)]
    games: GamesDir,
    #[command(flatten)]
    format: Format,
}

impl Common {
    fn subject(&self, builds: &Builds, file: &Path) -> Result<Subject> {
        Subject::new(builds, records::read(file)?, self.with_build.as_deref())
            .with_context(|| file.display().to_string())
    }
}

fn print_finding(title: &str, finding: &Finding) -> Result<()> {
    line(format!("{title}: {}", finding.detail))?;
    finding.context.iter().try_for_each(|entry| line(format!("  {entry}")))
}

#[derive(Args)]
pub struct Trace {
    /// A record file
    file: PathBuf,
    /// 1: frames, draws and state. 2: also what comes and goes. 3: everything
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=3))]
    level: u8,
    /// The frames to print, both ends included: A..B, A.., ..B or A. The MD5 covers all frames
    #[arg(long, value_name = "A..B", default_value = "..", value_parser = frames)]
    frames: RangeInclusive<Frame>,
    /// Run as this seat's client would
    #[arg(long, value_name = "SEAT")]
    viewpoint: Option<Seat>,
    /// Print this seat's evidence instead of the shadow's log
    #[arg(long, conflicts_with = "viewpoint")]
    seat: Option<Seat>,
    #[command(flatten)]
    common: Common,
}

fn frames(text: &str) -> Result<RangeInclusive<Frame>> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let number = |text: &str, open| {
        if text.is_empty() { Ok(open) } else { text.parse().context("write frame numbers as A..B") }
    };
    let range = number(first, 0)?..=number(last.trim_start_matches('='), Frame::MAX)?;
    ensure!(!range.is_empty(), "it ends before it begins");
    Ok(range)
}

impl Trace {
    pub fn run(self, builds: Builds) -> Result<Exit> {
        let subject = self.common.subject(&self.common.games.load_unproven(builds)?, &self.file);
        let level = Level::from_number(self.level);
        // Evidence can be read without the game, which only names its values.
        let spec = subject.as_ref().map(|subject| subject.spec().clone()).unwrap_or_default();
        let traced = match self.seat {
            Some(seat) => traces::of_excerpt(evidence(&self.file, Some(seat))?.remove(0).1),
            None => traces::of_playback(subject?.start(self.viewpoint, level)?),
        };
        let (mut md5, mut span, mut out) =
            (LogMd5::default(), None, std::io::BufWriter::new(std::io::stdout().lock()));
        let mut any_shown = false;
        for traced in traced {
            let (frame, trace) = traced?;
            md5.add(&trace);
            span = Some((span.map_or(frame, |(first, _)| first), frame));
            let shown = if self.frames.contains(&frame) { &trace[..] } else { &[] };
            any_shown |= self.frames.contains(&frame);
            for entry in Entries(shown).filter(|entry| entry.level() <= level) {
                let (level, text) = (entry.level() as u8, render(entry, &spec));
                if self.common.format.json {
                    let (key, values) =
                        (String::from_utf8_lossy(entry.key()), entry.values().collect::<Vec<_>>());
                    writeln!(
                        out,
                        "{}",
                        json!({ "frame": frame, "level": level, "key": key, "values": values, "text": text })
                    )?;
                } else {
                    writeln!(out, "L{level} {text}")?;
                }
            }
        }
        let (md5, (first, last)) = (hex::encode(&*md5.digest()), span.unwrap_or_default());
        ensure!(
            any_shown || self.frames == (0..=Frame::MAX),
            "{}: --frames chooses none of its frames, which are {first}..{last}",
            self.file.display()
        );
        match self.common.format.json {
            true => writeln!(out, "{}", json!({ "md5": md5, "first_frame": first, "last_frame": last }))?,
            false => writeln!(out, "md5 {md5} (level 1, frames {first}..{last})")?,
        }
        out.flush()?;
        Ok(Exit::Done)
    }
}

/// The evidence of one seat, or of all. There is at least one item.
fn evidence(file: &Path, seat: Option<Seat>) -> Result<Vec<(Seat, Excerpt)>> {
    let all = traces::of_evidence(&records::read(file)?).with_context(|| file.display().to_string())?;
    let chosen: Vec<_> = all.into_iter().filter(|(own, _)| seat.is_none_or(|seat| seat == *own)).collect();
    let whose = seat.map_or("any seat".into(), |seat| format!("seat {seat}"));
    ensure!(!chosen.is_empty(), "{}: the record has no evidence from {whose}", file.display());
    Ok(chosen)
}

#[derive(Args)]
pub struct Diff {
    /// A record, what `arbiter trace` printed, or a binary trace named .trace
    file: PathBuf,
    /// Another such file. Without it, FILE is a record, and its evidence is compared with the shadow
    other: Option<PathBuf>,
    /// Compare only this seat's evidence
    #[arg(long, conflicts_with = "other")]
    seat: Option<Seat>,
    #[command(flatten)]
    common: Common,
}

/// A trace as text or, in a file named `.trace`, as binary entries.
fn read_trace(file: &Path, spec: &mut Spec) -> Result<Traced> {
    let mut text = BufReader::new(text::decode(File::open(file)?));
    let mut start = Vec::new();
    (&mut text).take(3).read_to_end(&mut start)?;
    if start != b"L1 " && file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("trace")) {
        return traces::of_bytes(std::fs::read(file)?);
    }
    traces::of_text(start.chain(text), spec)
}

impl Diff {
    fn open(&self, builds: &Builds, file: &Path, spec: &mut Spec) -> Result<Traced> {
        let record = match Record::read(file) {
            Err(RecordError::Foreign) => return read_trace(file, spec),
            record => record?,
        };
        let subject = Subject::new(builds, record, self.common.with_build.as_deref())?;
        *spec = (**subject.spec()).clone();
        Ok(traces::of_playback(subject.start(None, Level::Sync)?))
    }

    pub fn run(self, builds: Builds) -> Result<Exit> {
        let (builds, mut exit) = (self.common.games.load_unproven(builds)?, Exit::Done);
        if let Some(other) = &self.other {
            let (mut spec, names) =
                (Spec::default(), [&self.file, other].map(|file| file.display().to_string()));
            let ours = self.open(&builds, &self.file, &mut spec).context(names[0].clone())?;
            let theirs = self.open(&builds, other, &mut spec).context(names[1].clone())?;
            let sides = Sides { subject: &names[0], reference: &names[1], seat: None };
            return self.print(&names[0], None, &traces::compare(ours, theirs, sides, &spec)?);
        }
        let subject = self.common.subject(&builds, &self.file)?;
        let seats = evidence(&self.file, self.seat)?;
        let shadow = ShadowExcerpt::beside(&subject, seats.iter().map(|(_, evidence)| evidence))?;
        for (seat, evidence) in seats {
            let (shadow, evidence) = (shadow.matching(&evidence), traces::of_excerpt(evidence));
            let sides = Sides { subject: "the client", reference: "the shadow", seat: Some(seat) };
            let comparison = traces::compare(evidence, shadow, sides, subject.spec())?;
            exit = exit.max(self.print(&format!("seat {seat}"), Some(seat), &comparison)?);
        }
        Ok(exit)
    }

    fn print(&self, title: &str, seat: Option<Seat>, comparison: &Comparison) -> Result<Exit> {
        match (&comparison.difference, comparison.alike) {
            (None, None) => anyhow::bail!("{title}: the traces have no frame in common"),
            (difference, alike) if self.common.format.json => {
                output::json(&json!({ "seat": seat, "alike": alike, "difference": difference }))?
            }
            (Some(finding), _) => print_finding(title, finding)?,
            (None, Some((first, last))) => {
                line(format!("{title}: no difference in the frames that both have, {first}..{last}"))?
            }
        }
        Ok(if comparison.difference.is_some() { Exit::Found } else { Exit::Done })
    }
}

#[derive(Args)]
pub struct Check {
    /// Record files, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How many runs of each to compare with the first
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    #[command(flatten)]
    common: Common,
}

impl Check {
    pub fn run(self, builds: Builds) -> Result<Exit> {
        let (builds, files) =
            (self.common.games.load_unproven(builds)?, records::expand(self.files.clone())?);
        let (bar, mut exit) = (output::progress(files.len() * self.runs as usize), Exit::Done);
        for file in &files {
            let name = file.display().to_string();
            let report = self
                .common
                .subject(&builds, file)
                .and_then(|subject| check::check(&subject, self.runs, || bar.inc(1)).context(name.clone()));
            exit = exit.max(bar.suspend(|| {
                report.map_or_else(|error| Ok(output::complain(&error)), |report| self.print(&name, &report))
            })?);
        }
        Ok(exit)
    }

    fn print(&self, file: &str, report: &check::Report) -> Result<Exit> {
        let check::Report { frames, runs, reloaded, difference } = report;
        match difference {
            _ if self.common.format.json => {
                output::json(
                    &json!({ "file": file, "frames": frames, "runs": runs, "reloaded": reloaded, "difference": difference }),
                )?;
            }
            Some(finding) => print_finding(file, finding)?,
            None => line(format!(
                "{file}: {runs} runs of {frames} frames agree, {} save and load",
                if *reloaded { "with" } else { "without" }
            ))?,
        }
        Ok(if difference.is_some() { Exit::Found } else { Exit::Done })
    }
}
