//! What a game declares about its facts, outcome values and trace entries.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// The direction in which a number is good for its seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Favours {
    /// HP, loot.
    More,
    /// A cooldown, a finishing time.
    Less,
    /// A position.
    Neither,
}

/// A named integer of a seat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measure {
    /// One word.
    pub name: String,
    /// Which way a cheater would move it.
    pub favours: Favours,
    /// The largest difference that rounding could cause.
    pub margin: u64,
}

impl Measure {
    /// Declares a measure.
    pub fn new(name: &str, favours: Favours, margin: u64) -> Self {
        Self { name: name.into(), favours, margin }
    }

    /// Whether `reported` is better for the seat than `truth`, by more than the margin.
    pub fn is_gain(&self, reported: i64, truth: i64) -> bool {
        let better = match self.favours {
            Favours::More => reported > truth,
            Favours::Less => reported < truth,
            Favours::Neither => false,
        };
        better && reported.abs_diff(truth) > self.margin
    }
}

/// A game's declarations. Games in other languages give them as text, one to a line:
///
/// ```
/// let spec: sim_core::Spec = "
///     fact hp more 2
///     value loot more 0
///     entry monster id x y hp
///     covers_outcome
/// ".parse()?;
/// assert_eq!(spec.facts[0].margin, 2);
/// assert_eq!(spec.to_string().parse(), Ok(spec));
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    /// What each seat reports about itself.
    pub facts: Vec<Measure>,
    /// The outcome's named values.
    pub values: Vec<Measure>,
    /// By trace key, the names of the entry's integers.
    pub entries: BTreeMap<String, Vec<String>>,
    /// A promise that equal final digests mean equal outcomes. It lets a false claim be `cheated`.
    pub covers_outcome: bool,
}

impl Spec {
    /// The most facts a seat can have.
    pub const MAX_FACTS: usize = 250;
}

const DIRECTIONS: [(Favours, &str); 3] =
    [(Favours::More, "more"), (Favours::Less, "less"), (Favours::Neither, "neither")];

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (kind, measures) in [("fact", &self.facts), ("value", &self.values)] {
            for Measure { name, favours, margin } in measures {
                writeln!(f, "{kind} {name} {} {margin}", DIRECTIONS[*favours as usize].1)?;
            }
        }
        for (key, fields) in &self.entries {
            writeln!(f, "entry {key} {}", fields.join(" "))?;
        }
        f.write_str(if self.covers_outcome { "covers_outcome\n" } else { "" })
    }
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut spec = Self::default();
        for line in text.lines() {
            let wrong = || {
                format!(
                    "the spec line {:?} is none of `fact NAME more|less|neither MARGIN`, \
                     `value NAME more|less|neither MARGIN`, `entry KEY FIELD...` and `covers_outcome`",
                    line.trim()
                )
            };
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                ["covers_outcome"] => spec.covers_outcome = true,
                ["entry", key, ref fields @ ..] => {
                    spec.entries.insert(key.into(), fields.iter().map(|&f| f.into()).collect());
                }
                [kind @ ("fact" | "value"), name, direction, margin] => {
                    let favours = DIRECTIONS.iter().find(|d| d.1 == direction).ok_or_else(wrong)?.0;
                    let list = if kind == "fact" { &mut spec.facts } else { &mut spec.values };
                    list.push(Measure::new(name, favours, margin.parse().map_err(|_| wrong())?));
                }
                _ => return Err(wrong()),
            }
        }
        if spec.facts.len() > Self::MAX_FACTS {
            return Err(format!("the spec has more than {} facts", Self::MAX_FACTS));
        }
        Ok(spec)
    }
}
