//! `arbiter trial`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Exit;
use super::output::{self, Format};
use crate::bots::trial::{self, Row, Tally};

#[derive(Args)]
pub struct Trial {
    /// How many battles to play, over all scenarios
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    battles: u64,
    /// The same seed gives the same battles
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    format: Format,
}

const HEADER: [&str; 13] = [
    "Scenario",
    "Battles",
    "Held",
    "Wrong\noutcome",
    "Others\nblamed",
    "Flawed\nseats",
    "clean",
    "of them\nmissed",
    "unverified",
    "desynced",
    "suspect",
    "cheated",
    "Exact frame",
];

fn cells(row: &Row) -> [String; 13] {
    let t = row.tally;
    let counts = [
        t.battles,
        t.held,
        t.wrong_outcomes,
        t.bystanders_blamed,
        t.flawed,
        t.clean,
        t.missed,
        t.unverified,
        t.desynced,
        t.suspect,
        t.cheated,
    ];
    std::array::from_fn(|column| match column {
        0 => row.scenario.to_string(),
        12 if t.divergences == 0 => "-".into(),
        12 => format!("{}/{}", t.exact, t.divergences),
        _ => counts[column - 1].to_string(),
    })
}

impl Trial {
    pub fn run(self) -> Result<Exit> {
        let bar = output::progress(self.battles as usize);
        let rows = trial::run(self.battles, self.seed, || bar.inc(1))?;
        drop(bar);
        for (evidence, title) in [(true, "With evidence"), (false, "\nWithout evidence")] {
            let rows = rows.iter().filter(|row| row.evidence == evidence);
            if self.format.json {
                let object = |row: &Row| json!({ "scenario": row.scenario.to_string(), "evidence": evidence, "counts": row.tally });
                rows.map(object).try_for_each(|object| output::json(&object))?;
            } else {
                let total = rows.clone().fold(Tally::default(), |total, row| total + row.tally);
                output::line(format!(
                    "{title}: {} battles, of {} frames on average",
                    total.battles,
                    total.frames / total.battles.max(1)
                ))?;
                output::table(HEADER, rows.map(cells))?;
            }
        }
        let failures: Vec<String> = rows.iter().flat_map(Row::failures).collect();
        failures.iter().for_each(|failure| eprintln!("{failure}"));
        Ok(if failures.is_empty() { Exit::Done } else { Exit::Found })
    }
}
