//! `arbiter games new`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use arbiter_proto::{Claim, End, Event, Frames, Record, Report, Seat, Setup};
use arbiter_sdk::kits;
use arbiter_starters::Brawl;
use clap::{Args, ValueEnum};
use sim_core::{CosmeticRng, Reporter, Simulation};

use super::games::GamesDir;
use super::output::line;
use crate::hosts::Builds;

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Lua,
    C,
    Csharp,
    Rust,
}

#[derive(Args)]
pub struct Starter {
    /// The game's language
    #[arg(long, ignore_case = true)]
    lang: Language,
    /// The games folder. It is made if it is missing
    dir: PathBuf,
    /// The game's name, and its folder's [default: brawl-LANG]
    #[arg(long, value_name = "NAME", value_parser = plain_name)]
    game: Option<String>,
}

fn plain_name(name: &str) -> Result<String, &'static str> {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    is_plain.then(|| name.into()).ok_or("use letters, digits, - and _")
}

impl Language {
    /// Its files, the manifest's lines for its host, and what building it needs.
    fn parts(self) -> (Vec<(&'static str, &'static str)>, &'static str, Option<&'static str>) {
        use arbiter_starters as starters;
        match self {
            Self::Lua => ([starters::LUA, kits::LUA].concat(), "host = \"lua\"\nmain = \"game.lua\"", None),
            Self::C => (
                [starters::C, kits::C].concat(),
                "host = \"wasm\"\nmain = \"game.wasm\"",
                Some("clang for WebAssembly (Debian: clang lld wasi-libc libclang-rt-dev-wasm32)"),
            ),
            Self::Csharp => (
                [starters::CSHARP, kits::CSHARP].concat(),
                "host = \"process\"\ncommand = [\"mono\", \"game.exe\"]\n\
                 # Make this 1 if the game keeps any of a battle's state in static fields.\nbattles_per_process = 1000",
                Some("Mono (Debian: mono-mcs)"),
            ),
            Self::Rust => (
                [starters::RUST, sim_core::SOURCES].concat(),
                "host = \"wasm\"\nmain = \"game.wasm\"",
                Some("Rust's WebAssembly target (rustup target add wasm32-unknown-unknown)"),
            ),
        }
    }
}

impl Starter {
    pub fn write(self) -> Result<()> {
        let language = self.lang.to_possible_value().context("a language has no name")?;
        let game = self.game.unwrap_or_else(|| format!("brawl-{}", language.get_name()));
        let (folder, (files, host, needs)) = (self.dir.join(&game), self.lang.parts());
        ensure!(!folder.exists(), "{} exists already; name another game with --game", folder.display());
        for (name, content) in files {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&folder))
                .with_context(|| folder.display().to_string())?;
            fs::write(path, content)?;
        }
        let sample = folder.join("samples/first.jsonl");
        fs::create_dir(folder.join("samples"))?;
        play_sample(&game)?.write(&sample)?;
        fs::write(folder.join("build.toml"), format!("game = \"{game}\"\nbuild = \"1\"\n{host}\n"))?;
        if let Some(needs) = needs {
            build(&folder).with_context(|| {
                let script = folder.join("build.sh");
                format!(
                    "the game is written, but building it needs {needs}. Install that, then run `sh {}`",
                    script.display()
                )
            })?;
        }
        GamesDir { games: Some(self.dir.clone()) }
            .load(Builds::default())?
            .open(&game, "1")
            .map_err(anyhow::Error::msg)?;
        line(format!("Wrote {}, and it matches its sample. For a first verdict:", folder.display()))?;
        line(format!("  arbiter verify --games {} {}", self.dir.display(), sample.display()))
    }
}

fn build(folder: &Path) -> Result<()> {
    let status = Command::new("sh").arg("build.sh").current_dir(folder).status()?;
    ensure!(status.success(), "build.sh failed");
    Ok(())
}

/// A battle between two clients of the Rust starter, which the others match bit for bit.
fn play_sample(game: &str) -> Result<Record> {
    let seat = |team| Seat { player_id: format!("player-{team}"), team, ..Seat::default() };
    let setup = Setup {
        battle_id: format!("{game}-sample"),
        game: game.into(),
        build: "1".into(),
        mode: "duel".into(),
        seed: 0xfeed_5eed_0123_4567,
        frame_us: 33_333,
        seats: vec![seat(0), seat(1)],
        ..Setup::default()
    };
    let start = |seat| {
        Brawl::start(&setup.for_game(Some(seat)))
            .map(|game| (seat, game, Reporter::new(seat, setup.interval())))
    };
    let mut clients =
        [0, 1].into_iter().map(start).collect::<Result<Vec<_>, _>>().map_err(anyhow::Error::msg)?;
    let (mut events, mut dice): (Vec<Event>, _) = (vec![setup.clone().into()], CosmeticRng::new(1));
    events
        .extend(clients.iter().map(|(seat, game, reporter)| Report::of(*seat, reporter.report(game)).into()));
    while clients[0].1.outcome().is_none() {
        let frame: Vec<u8> = clients.iter().map(|_| [0, 1, 1, 1, 2][dice.range(0, 4) as usize]).collect();
        events.push(Frames { first: clients[0].2.frame() + 1, frames: vec![frame.clone()] }.into());
        for (seat, game, reporter) in &mut clients {
            events.extend(reporter.step(game, &frame).map(|report| Report::of(*seat, report).into()));
            events.extend(reporter.claim(game).map(|claim| Claim::of(*seat, claim).into()));
        }
    }
    Ok(events.into_iter().chain([End::default().into()]).collect())
}
