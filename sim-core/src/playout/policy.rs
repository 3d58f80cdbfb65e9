//! How many of the waiting frames to run now.

use std::fmt;
use std::str::FromStr;

/// How many of the m waiting frames a release runs. It is never more than m.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// One. It never makes up for a stall.
    One,
    /// All of them.
    All,
    /// 1 of fewer than 2, 2 of fewer than 5, 3 of fewer than 10, and otherwise all.
    Gradual,
    /// This percentage of real time, for replays.
    Scaled(u32),
    /// One or, when more are waiting, this many.
    CatchUp(CatchUp),
    /// Lets n frames stay behind: 1 of up to n+1, 2 of up to 2(n+1), 3 of up to 3(n+1), and
    /// otherwise all but one.
    Buffer(u32),
    /// Lets one frame stay behind, and clears a backlog of 9 to 14 in a sprint of two or so releases.
    BufferOne,
    /// [`Buffer`](Self::Buffer), with an n that covers the jitter of the last half minute.
    Adaptive,
}

/// How fast [`Policy::CatchUp`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CatchUp {
    /// Two at a time, which is smoothest.
    Two,
    /// Three at a time.
    Three,
    /// A third of the backlog, and at least two so that it does catch up.
    Third,
}

/// What a policy carries from one release to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Memory {
    sprint: Option<u32>,
    /// The part of a frame that `Scaled` owes, in hundredths.
    owed: u32,
}

impl Policy {
    const NAMES: [(&str, Self); 8] = [
        ("one", Self::One),
        ("all", Self::All),
        ("gradual", Self::Gradual),
        ("catch-up-2", Self::CatchUp(CatchUp::Two)),
        ("catch-up-3", Self::CatchUp(CatchUp::Three)),
        ("catch-up-third", Self::CatchUp(CatchUp::Third)),
        ("buffer-one", Self::BufferOne),
        ("adaptive", Self::Adaptive),
    ];

    pub(super) fn count(self, waiting: u32, depth: u32, memory: &mut Memory) -> u32 {
        let wanted = match self {
            Self::One => 1,
            Self::All => waiting,
            Self::Gradual => match waiting {
                ..2 => 1,
                2..5 => 2,
                5..10 => 3,
                _ => waiting,
            },
            Self::Scaled(percent) => {
                let due = memory.owed.saturating_add(percent);
                memory.owed = due % 100;
                due / 100
            }
            Self::CatchUp(CatchUp::Two) => 2,
            Self::CatchUp(CatchUp::Three) => 3,
            Self::CatchUp(CatchUp::Third) => waiting.div_ceil(3).max(2),
            Self::Buffer(n) => buffer(waiting, n),
            Self::BufferOne => buffer_one(waiting, &mut memory.sprint),
            Self::Adaptive => buffer(waiting, depth),
        };
        wanted.min(waiting)
    }
}

fn buffer(waiting: u32, n: u32) -> u32 {
    match waiting.div_ceil(n.saturating_add(1)) {
        steps @ ..=3 => steps,
        _ => waiting - 1,
    }
}

fn buffer_one(waiting: u32, sprint: &mut Option<u32>) -> u32 {
    match (sprint.take(), waiting) {
        (_, 15..) => waiting - 1,
        (Some(pace), _) if waiting < pace => pace - 1,
        (Some(pace), _) => *sprint.insert(pace),
        (None, ..=2) => 1,
        (None, 3..=5) => 2,
        (None, 6..=8) => 3,
        (None, 9..=14) => *sprint.insert((waiting + 1).div_ceil(2)),
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scaled(percent) => write!(f, "scaled-{percent}"),
            Self::Buffer(n) => write!(f, "buffer-{n}"),
            _ => f.write_str(Self::NAMES.iter().find(|(_, policy)| policy == self).ok_or(fmt::Error)?.0),
        }
    }
}

impl FromStr for Policy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let number = |prefix| name.strip_prefix(prefix)?.parse().ok();
        let numbered = number("buffer-").map(Self::Buffer).or(number("scaled-").map(Self::Scaled));
        numbered.map_or_else(
            || super::pacer::named(&Self::NAMES, name).map_err(|why| why + ", buffer-N, scaled-PERCENT"),
            Ok,
        )
    }
}
