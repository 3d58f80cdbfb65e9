//! `arbiter stats`.

mod tables;

use std::cmp::Reverse;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arbiter_proto::{Condition, Dimension, ExportSeatsRequest, GetStatsRequest, Group, Selection, Worded};
use clap::Args;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::Exit;
use super::output::{self, Format, line};
use super::remote::Server;
use crate::store::{HOUR_MS, now_ms};

/// How many groups a table shows, if clients can name them.
const TABLE_ROWS: usize = 50;

#[derive(Args)]
pub struct Stats {
    /// Group by any of game, build, mode, platform, client_build, device, os, location, carrier,
    /// server_location, hour and day
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = dimension)]
    by: Vec<Dimension>,
    /// From this long ago (90m, 7d), or from a date or time (2026-03-01, 2026-03-01T14:00+08:00), in UTC
    /// unless it has an offset [default: 24 hours before the end]
    #[arg(long, value_name = "WHEN", value_parser = time)]
    since: Option<i64>,
    /// Up to this time, in the same forms, and not including it [default: now]
    #[arg(long, value_name = "WHEN", value_parser = time)]
    until: Option<i64>,
    /// Show only the largest groups [default: 50 in a table by platform, device or the like; otherwise all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Show every figure of each group
    #[arg(long, conflicts_with = "json")]
    full: bool,
    /// Print a row of CSV for each seat, in place of groups
    #[arg(long, conflicts_with_all = ["by", "limit", "full", "json"])]
    csv: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    only: Only,
}

#[derive(Args)]
#[command(next_help_heading = "Filters")]
struct Only {
    /// Only battles of this game
    #[arg(long)]
    game: Option<String>,
    /// Only battles whose setup names this build
    #[arg(long)]
    build: Option<String>,
    /// Only battles in this mode
    #[arg(long)]
    mode: Option<String>,
    /// Only seats on this platform
    #[arg(long)]
    platform: Option<String>,
    /// Only seats with this value of anything that --by takes, such as carrier=Unicom
    #[arg(long = "where", value_name = "NAME=VALUE", value_parser = condition)]
    conditions: Vec<Condition>,
    /// Leave out players who lost their connection in mid-battle
    #[arg(long)]
    without_dropped: bool,
}

fn dimension(word: &str) -> Result<Dimension, String> {
    Dimension::from_word(&word.trim().replace('-', "_"))
}

fn condition(text: &str) -> Result<Condition, String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE, such as carrier=Unicom")?;
    Ok(Condition { dimension: dimension(name)?.into(), value: value.into() })
}

/// In milliseconds since 1970, and no earlier than that.
fn time(text: &str) -> Result<i64, &'static str> {
    let text = text.trim();
    let ago = |age: Duration| now_ms().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
    let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?);
    let date = text.parse::<Timestamp>().or_else(in_utc).map(Timestamp::as_millisecond);
    let time = date.or_else(|_| humantime::parse_duration(text).map(ago));
    time.map(|ms| ms.max(0))
        .map_err(|_| "write an age (90m, 24h, 7d), a date (2026-03-01) or a time (2026-03-01T14:00+08:00)")
}

/// Whether the seats of one battle can differ in it.
fn is_of_seats(dimension: Dimension) -> bool {
    use Dimension::*;
    !matches!(dimension, Game | Build | Mode | Hour | Day)
}

impl Stats {
    pub async fn run(self) -> Result<Exit> {
        let selection = self.selection();
        let until = selection.until_ms.map_or("now".into(), output::time);
        let range = format!("from {} until {until}", output::time(selection.since_ms));
        ensure!(selection.since_ms < self.until.unwrap_or_else(now_ms), "there is no time {range}");
        if self.csv {
            self.export(selection).await?;
            eprintln!("These are the seats of battles first ruled on {range}.");
            return Ok(Exit::Done);
        }
        let splits_battles = self.by.iter().copied().any(is_of_seats);
        let by_seat = splits_battles || selection.conditions.iter().any(|only| is_of_seats(only.dimension()));
        let (mut groups, total) = self.fetch(selection).await?;
        let found = groups.len();
        let limit = self.limit.or((splits_battles && !self.format.json).then_some(TABLE_ROWS));
        keep_largest(&mut groups, limit.unwrap_or(found));
        if self.format.json {
            let groups = if self.by.is_empty() { &[total][..] } else { &groups };
            return groups.iter().try_for_each(output::json).map(|()| Exit::Done);
        }
        if seats(&total) == 0 {
            return line(format!("No battle matches {range}.")).map(|()| Exit::Done);
        }
        line(format!("Battles first ruled on {range}\n"))?;
        let shown = groups.len();
        groups.push(total);
        if self.full {
            tables::full(&self.by, &groups)?
        } else {
            tables::brief(&self.by, &groups, by_seat)?
        }
        if shown < found {
            eprintln!("These are the largest {shown} of {found} groups; --limit shows more.");
        }
        Ok(Exit::Done)
    }

    fn selection(&self) -> Selection {
        let Only { game, build, mode, platform, conditions, without_dropped } = &self.only;
        let flags = [Dimension::Game, Dimension::Build, Dimension::Mode, Dimension::Platform];
        let flags = flags.into_iter().zip([game, build, mode, platform]).filter_map(|(dimension, value)| {
            Some(Condition { dimension: dimension.into(), value: value.clone()? })
        });
        Selection {
            since_ms: self.since.unwrap_or_else(|| (self.until.unwrap_or_else(now_ms) - 24 * HOUR_MS).max(0)),
            until_ms: self.until,
            conditions: flags.chain(conditions.iter().cloned()).collect(),
            without_dropped: *without_dropped,
        }
    }

    /// The groups, and their total.
    async fn fetch(&self, selection: Selection) -> Result<(Vec<Group>, Group)> {
        let by = self.by.iter().map(|&dimension| dimension.into()).collect();
        let request = GetStatsRequest { selection: Some(selection), by };
        let mut responses = self.server.connect().await?.get_stats(request).await?.into_inner();
        let mut groups = Vec::new();
        loop {
            let response = responses.message().await?.context("the answer broke off")?;
            groups.extend(response.groups);
            if let Some(total) = response.total {
                return Ok((groups, total));
            }
        }
    }

    async fn export(&self, selection: Selection) -> Result<()> {
        let request = ExportSeatsRequest { selection: Some(selection) };
        let mut parts = self.server.connect().await?.export_seats(request).await?.into_inner();
        while let Some(part) = parts.message().await.context("the file is incomplete")? {
            // The connection's pings must be answered even while a slow reader holds up the pipe.
            tokio::task::spawn_blocking(move || std::io::stdout().write_all(&part.data)).await??;
        }
        Ok(std::io::stdout().flush()?)
    }
}

fn seats(group: &Group) -> i64 {
    group.seats.unwrap_or_default().total
}

/// They stay in their order.
fn keep_largest(groups: &mut Vec<Group>, limit: usize) {
    let mut numbered: Vec<_> = groups.drain(..).enumerate().collect();
    numbered.sort_by_key(|(_, group)| Reverse(seats(group)));
    numbered.truncate(limit);
    numbered.sort_by_key(|&(number, _)| number);
    groups.extend(numbered.into_iter().map(|(_, group)| group));
}
