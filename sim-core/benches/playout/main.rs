//! Compares the ways to pace a client on simulated links. The clock is virtual, so the figures are
//! the same on every machine.
//!
//! `--plot FILE` draws them. `--tuning` uses the seeds that the adaptive policy was tuned on.

#![allow(
    clippy::disallowed_types,
    clippy::disallowed_macros,
    reason = "this prints and plots; it is no game"
)]

mod plot;

use sim_core::netsim::{Link, Session};
use sim_core::playout::{Options, Policy, Release, Upload};
use sim_core::telemetry::{Count, Series, Statistics};

const BATTLES: u64 = 200;
/// Three minutes.
const FRAMES: u32 = 5_400;
const LINKS: [(&str, Link); 4] = [
    ("clean", Link { delay_us: 10_000, jitter_us: 500, loss_permille: 0 }),
    ("mild", Link { delay_us: 20_000, jitter_us: 8_000, loss_permille: 0 }),
    ("jittery", Link { delay_us: 30_000, jitter_us: 20_000, loss_permille: 5 }),
    ("lossy", Link { delay_us: 40_000, jitter_us: 15_000, loss_permille: 50 }),
];
/// `scaled` is for replays. At 100% it is `one`.
const POLICIES: [&str; 10] = [
    "one",
    "all",
    "gradual",
    "catch-up-2",
    "catch-up-3",
    "catch-up-third",
    "buffer-one",
    "buffer-1",
    "buffer-2",
    "adaptive",
];

/// Means over all the battles.
struct Score {
    delay_ms: f64,
    stall_percent: f64,
    fast_percent: f64,
    input_ms: f64,
}

fn score(link: Link, options: Options, first_seed: u64) -> Score {
    let (mut total, mut delay_us) = (Statistics::default(), 0);
    for seed in first_seed..first_seed + BATTLES {
        let measured =
            Session { link, options, frame_us: 33_333, draw_us: 16_667, frames: FRAMES, seed }.run();
        total.merge(&measured.pacer.collector.statistics);
        delay_us += measured.added_delay_us;
    }
    let percent = |count| total.share(count).expect("frames were released").ppm() as f64 / 1e4;
    Score {
        delay_ms: delay_us as f64 / BATTLES as f64 / 1e3,
        stall_percent: percent(Count::Stalls),
        fast_percent: percent(Count::FastForwards),
        input_ms: total.mean(Series::InputTotal).expect("inputs were made") as f64 / 1e3,
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let first_seed = if args.iter().any(|arg| arg == "--tuning") { 0 } else { 1_000_000 };
    let with =
        |name: &str| Options { policy: name.parse::<Policy>().expect("a policy"), ..Options::default() };
    let scores = LINKS.map(|(_, link)| POLICIES.map(|policy| score(link, with(policy), first_seed)));

    println!("Added delay in ms / stalls in % / fast-forwards in %\n");
    println!("| Policy | {} |\n|---|---|---|---|---|", LINKS.map(|(name, _)| name).join(" | "));
    for (row, policy) in POLICIES.iter().enumerate() {
        let cell = |s: &Score| format!("{:.1} / {:.2} / {:.2}", s.delay_ms, s.stall_percent, s.fast_percent);
        println!("| `{policy}` | {} |", scores.each_ref().map(|link| cell(&link[row])).join(" | "));
    }

    let (name, link) = LINKS[1];
    println!("\nAdaptive on the {name} link: an input's whole life in ms / stalls in %\n");
    println!("| Release | {} |\n|---|---|---|---|", Upload::NAMES.map(|(name, _)| name).join(" | "));
    for (name, release) in Release::NAMES {
        let cells = Upload::NAMES.map(|(_, upload)| {
            let score = score(link, Options { release, upload, ..Options::default() }, first_seed);
            format!("{:.1} / {:.2}", score.input_ms, score.stall_percent)
        });
        println!("| `{name}` | {} |", cells.join(" | "));
    }

    match args.iter().skip_while(|arg| *arg != "--plot").nth(1) {
        Some(path) => plot::draw(path, &scores),
        None => Ok(()),
    }
}
