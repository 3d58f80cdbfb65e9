//! The Lua host, the Lua module and the Lua starter.

#![cfg(feature = "lua")]

#[path = "../common/mod.rs"]
mod common;
mod faults;
mod module;
mod sandbox;
mod starter;

use std::process::Command;
use std::sync::Arc;

use arbiter::hosts::{Fault, Game, Instance, Limits, lua};
use common::*;
use sim_core::{Level, Player, Sample, Setup};

fn setup(seats: u32, seed: u64) -> Setup {
    let seats = (0..seats).map(|team| Player { id: format!("p{team}"), team }).collect();
    Setup { seed, seats, frame_us: 33333, ..Setup::default() }
}

/// The folder is gone before the game runs, which shows that it is read only once.
fn open_files(files: &[(&str, &str)], limits: Limits) -> Result<Arc<dyn Game>, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    lua::open(dir.path(), "game.lua", limits)
}

/// A game that does nothing, apart from what `changes` puts in its table.
fn script(changes: &str) -> String {
    let idle = "start = function() return {} end, step = function() end, outcome = function() end";
    format!("local game = {{ {idle}, digest = function() return '' end }}\n{changes}\nreturn game")
}

/// One traced frame of such a game, with two seats.
fn one_frame(changes: &str, limits: Limits) -> Result<Sample, Fault> {
    let game = open_files(&[("game.lua", &script(changes))], limits).unwrap();
    step(&mut *game.start(&setup(2, 0), None, false)?, 1, &[[0]], Level::Sync)
}

/// What the stock interpreter prints.
fn lua54(script: &str, arguments: &[&dyn AsRef<std::ffi::OsStr>]) -> String {
    let output =
        Command::new("lua5.4").arg(repository(script)).args(arguments).output().expect("lua5.4 runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
