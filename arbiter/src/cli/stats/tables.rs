//! Groups' figures, for people.

use anyhow::Result;
use arbiter_proto::{Desyncs, Dimension, Grades, Group, Worded};
use sim_core::telemetry::Series;

use crate::cli::output::{line, table};
use crate::stats::SHARES;

/// Stands for what was not given or measured.
const NONE: &str = "-";

/// A row for each group. Its desync rate is of seats or of battles.
pub fn brief(by: &[Dimension], groups: &[Group], by_seat: bool) -> Result<()> {
    let unit = if by_seat { "Seats" } else { "Battles" };
    let titles: Vec<_> = by.iter().map(|&dimension| title(dimension)).collect();
    let mut header: Vec<_> = titles.iter().map(String::as_str).collect();
    header.extend([
        unit,
        "Desynced",
        "Ping",
        "Round trip",
        "Loss up",
        "Loss down",
        "Stalls",
        "FPS",
        "Complained",
    ]);
    let row = |group: &Group| {
        let counts = if by_seat { group.seats } else { group.battles }.unwrap_or_default();
        let series = |series: Series| {
            let figures = group.series.get(series.name());
            figures.map_or(NONE.into(), |figures| graded(amount(series, figures.mean), &figures.grades))
        };
        let share = |name: &str| {
            let figures = group.shares.get(name);
            figures.map_or(NONE.into(), |figures| graded(percent(figures.mean), &figures.grades))
        };
        key(by, group).into_iter().chain([
            counts.total.to_string(),
            desynced(counts),
            series(Series::Ping),
            series(Series::RoundTrip),
            share("up_loss"),
            share("down_loss"),
            share("stall_share"),
            series(Series::DrawRate),
            share("lag_complained"),
        ])
    };
    table(header, groups.iter().map(row))
}

/// Every figure of each group.
pub fn full(by: &[Dimension], groups: &[Group]) -> Result<()> {
    for group in groups {
        let names = by.iter().zip(key(by, group)).filter(|(_, value)| !value.is_empty());
        let names: Vec<_> = names.map(|(dimension, value)| format!("{dimension} {value}")).collect();
        if !names.is_empty() {
            line(format!("== {} ==", names.join(", ")))?;
        }
        for (unit, counts) in [("Battles", group.battles), ("Seats", group.seats)] {
            let counts @ Desyncs { total, checked, .. } = counts.unwrap_or_default();
            line(format!("{unit}: {total}; checked: {checked}; desynced: {}", desynced(counts)))?;
        }
        line("")?;
        series_table(group)?;
        line("")?;
        shares_table(group)?;
        line("")?;
    }
    Ok(())
}

fn series_table(group: &Group) -> Result<()> {
    let rows = Series::ALL.iter().filter_map(|&series| {
        let figures = group.series.get(series.name())?;
        let name = series.name().trim_end_matches("_us").replace('_', " ");
        let amounts = [figures.min, figures.max, figures.threshold].map(|value| amount(series, value as f64));
        let reached = [figures.reached_50, figures.reached_70, figures.reached_100].map(percent);
        let start = [name, figures.seats.to_string(), graded(amount(series, figures.mean), &figures.grades)];
        Some([start, amounts, reached].concat().into_iter().chain([seats_by_grade(&figures.grades)]))
    });
    table(
        ["Series", "Seats", "Mean", "Min", "Max", "Threshold", "≥50%", "≥70%", "≥100%", "Seats by grade"],
        rows,
    )
}

fn shares_table(group: &Group) -> Result<()> {
    let rows = SHARES.iter().filter_map(|&(name, _)| {
        let figures = group.shares.get(name)?;
        let mean = graded(percent(figures.mean), &figures.grades);
        Some([name.replace('_', " "), figures.seats.to_string(), mean, seats_by_grade(&figures.grades)])
    });
    table(["Share", "Seats", "Mean", "Seats by grade"], rows)
}

fn title(dimension: Dimension) -> String {
    let (first, rest) = dimension.word().split_at(if dimension == Dimension::Os { 2 } else { 1 });
    first.to_uppercase() + &rest.replace('_', " ")
}

fn key(by: &[Dimension], group: &Group) -> Vec<String> {
    let mut unkeyed = Some(if group.others { "(others)" } else { "(all)" });
    let value = |dimension: &Dimension| match group.key.get(dimension.word()).map(String::as_str) {
        None => unkeyed.take().unwrap_or_default(),
        Some("") => NONE,
        Some(value) => value,
    };
    by.iter().map(value).map(String::from).collect()
}

/// The rate has a place more than other shares, since the line to stay under is 0.1%.
fn desynced(Desyncs { desynced, rate, .. }: Desyncs) -> String {
    rate.map_or(NONE.into(), |rate| format!("{desynced} ({:.3}%)", rate * 100.0))
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn amount(series: Series, value: f64) -> String {
    if series.name().ends_with("_us") { format!("{:.1} ms", value / 1e3) } else { format!("{value:.1}") }
}

fn graded(figure: String, grades: &Option<Grades>) -> String {
    grades.iter().fold(figure, |figure, grades| format!("{figure} {}", grades.mean.replace('_', " ")))
}

/// The commonest first.
fn seats_by_grade(grades: &Option<Grades>) -> String {
    let mut counts: Vec<_> = grades.iter().flat_map(|grades| &grades.seats).collect();
    counts.sort_by_key(|&(_, seats)| -seats);
    let counts = counts.iter().map(|(grade, seats)| format!("{seats} {}", grade.replace('_', " ")));
    counts.collect::<Vec<_>>().join("\n")
}
