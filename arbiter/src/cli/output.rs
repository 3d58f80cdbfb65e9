//! Printing results: a table for people, or an object a line for programs.

use std::io::Write;

use anyhow::Result;
use arbiter_proto::{Reason, Ruling, SeatVerdict, Verdict};
use clap::Args;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::Exit;

/// Where sentences wrap when there is no terminal to ask.
const PIPED_WIDTH: u16 = 140;

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A bar on standard error, if that is a terminal.
pub fn progress(total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left").expect("a valid template");
    ProgressBar::new(total as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Text from outside, made unable to drive the terminal.
fn tame(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

pub fn line(text: impl AsRef<str>) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", tame(text.as_ref()))?)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    // JSON escapes the first 32 control characters, but terminals obey the later ones too.
    let mut text = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if c.is_control() { text += &format!("\\u{:04x}", u32::from(c)) } else { text.push(c) }
    }
    line(text)
}

/// Prints an error, for a command that goes on with the rest of its work.
pub fn complain(error: &anyhow::Error) -> Exit {
    let mut causes: Vec<String> = Vec::new();
    for cause in error.chain() {
        let status = cause.downcast_ref::<tonic::Status>();
        causes.push(status.map_or_else(|| cause.to_string(), super::access::explain));
        if status.is_some() {
            break;
        }
    }
    eprintln!("error: {}", tame(&causes.join(": ")));
    Exit::Failed
}

pub fn table<'a>(
    header: impl AsRef<[&'a str]>,
    rows: impl IntoIterator<Item: IntoIterator<Item = String>>,
) -> Result<()> {
    let (header, mut table) = (header.as_ref(), Table::new());
    table.load_preset(presets::UTF8_HORIZONTAL_ONLY).set_content_arrangement(ContentArrangement::Dynamic);
    if header.last() != Some(&"Why") {
        table.load_preset(presets::NOTHING);
    } else if !table.is_tty() {
        table.set_width(PIPED_WIDTH);
    }
    table.set_header(header).add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| tame(&cell))));
    // An id has to stay whole to be copied.
    if header[0] == "Battle" {
        table.set_constraints([ColumnConstraint::ContentWidth]);
    }
    line(table.trim_fmt())
}

impl Format {
    /// Prints each item as JSON, or all of them as a table.
    pub fn list<T: Serialize, const N: usize>(
        self,
        items: &[T],
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<()> {
        if self.json { items.iter().try_for_each(json) } else { table(header, items.iter().map(row)) }
    }

    pub fn verdicts(self, verdicts: &[Verdict]) -> Result<()> {
        self.list(verdicts, ["Battle", "Status", "Seats", "Why"], verdict_row)
    }
}

pub fn status(verdict: &Verdict) -> String {
    match verdict.reason() {
        Reason::Unspecified => verdict.status().to_string(),
        reason => format!("{} ({reason})", verdict.status()),
    }
}

pub fn result(verdict: &Verdict, seat: &SeatVerdict) -> String {
    verdict.outcome_of(seat).map_or("-".into(), |outcome| outcome.result().to_string())
}

pub fn verdict_row(verdict: &Verdict) -> [String; 4] {
    let seat =
        |seat: &SeatVerdict| format!("{}: {}, {}", seat.player_id, result(verdict, seat), seat.ruling());
    let battle = Some(verdict.summary.clone())
        .filter(|_| verdict.reason() != Reason::Unspecified || !verdict.resolution.is_empty());
    let notable = verdict
        .seats
        .iter()
        .filter(|seat| seat.ruling() != Ruling::Clean && (battle.is_none() || !seat.findings.is_empty()));
    let why: Vec<_> = battle
        .iter()
        .cloned()
        .chain(notable.map(|seat| format!("{}: {}", seat.player_id, seat.summary)))
        .collect();
    let seats: Vec<_> = verdict.seats.iter().map(seat).collect();
    [verdict.battle_id.clone(), status(verdict), seats.join("\n"), why.join("\n")]
}

pub fn time(ms: i64) -> String {
    humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + std::time::Duration::from_millis(ms as u64))
        .to_string()
}
