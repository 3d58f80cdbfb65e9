//! Builds games as a studio would: in one flat folder, beside a copy of the kit.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use arbiter::hosts::{Game, process};
use tempfile::TempDir;

use crate::LIMITS;
use crate::common::repository;

pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The starter and the kit for `c` or `csharp`.
    pub fn starter(language: &str) -> Self {
        let folder = Self::empty();
        folder.run(&format!("cp -r $ROOT/sdk/{language}/* $ROOT/games/starters/{language}/* ."));
        folder
    }

    /// Runs a script here, with the repository as `$ROOT`, and gives what it printed.
    pub fn run(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let script = format!("PATH=${{WASM_RUST_BIN:+$WASM_RUST_BIN:}}$PATH\n{script}");
        shell.args(["-ec", &script.replace("$ROOT", "\"$ROOT\"")]).current_dir(self.0.path());
        let output = shell.env("ROOT", repository("")).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    pub fn try_process(&self, command: &[&str], battles: usize) -> Result<Arc<dyn Game>, String> {
        let command: Vec<String> = command.iter().map(|&word| word.into()).collect();
        process::open(&command, self.path(), battles, LIMITS)
    }

    pub fn process(&self, command: &[&str], battles: usize) -> Arc<dyn Game> {
        self.try_process(command, battles).unwrap()
    }

    /// Builds with `script`, and opens the `game.wasm` that it makes.
    #[cfg(feature = "wasm")]
    pub fn wasm(&self, script: &str) -> Arc<dyn Game> {
        self.run(script);
        let assets = repository("tests/guests/assets");
        arbiter::hosts::wasm::open(&self.path().join("game.wasm"), Some(&assets), LIMITS).unwrap()
    }
}

/// A folder in which `./game` is the C game with faults.
pub fn faulty_c() -> Folder {
    let folder = Folder::starter("c");
    folder.run("cc -O1 -rdynamic -I. -o game arbiter*.c $ROOT/tests/guests/faulty.c");
    folder
}

/// Lays out the Rust starter, with a `sim-core` that stands outside any workspace.
#[cfg(feature = "wasm")]
pub const RUST_STARTER: &str = r#"
    cp -r $ROOT/games/starters/rust/* .
    mv Cargo.toml.in Cargo.toml
    mkdir sim-core
    cp -r $ROOT/sim-core/src sim-core
    mv sim-core.toml.in sim-core/Cargo.toml
    cp $ROOT/Cargo.lock .
    unset CARGO_TARGET_DIR
"#;
