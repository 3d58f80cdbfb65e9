//! A build's `build.toml`, and the files that it makes part of the build.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arbiter_proto::limits::check_name;
use serde::Deserialize;

use super::folder::visible_entries;
use super::{Game, Limits};
use crate::toml_file;

pub const FILE: &str = "build.toml";
pub const SAMPLES: &str = "samples";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub game: String,
    #[serde(deserialize_with = "quoted")]
    pub build: String,
    pub host: String,
    /// The module or the first script.
    main: Option<PathBuf>,
    assets: Option<PathBuf>,
    #[serde(default)]
    command: Vec<String>,
    battles_per_process: Option<usize>,
    memory_mb: Option<u32>,
    #[serde(default, with = "humantime_serde")]
    start_time: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    run_time: Option<Duration>,
    /// What the content must hash to.
    pub content_hash: Option<String>,
}

/// As a number, 1.10 would become 1.1.
fn quoted<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer)
        .map_err(|_| serde::de::Error::custom("write the build's name in quotes"))
}

fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Whether the folder has `wanted`. Having it only in other letter case, as Windows allows, is an error.
fn has(dir: &Path, wanted: &Path) -> Result<bool> {
    if dir.join(wanted).exists() {
        return Ok(true);
    }
    for entry in visible_entries(dir, wanted.components().count()).flatten() {
        let name = entry.path().strip_prefix(dir)?;
        if name.as_os_str().eq_ignore_ascii_case(wanted) {
            bail!("letter case matters: {} must be named {}", name.display(), wanted.display());
        }
    }
    Ok(false)
}

impl Manifest {
    pub fn read(dir: &Path) -> Result<Self> {
        ensure!(has(dir, FILE.as_ref())?, "{FILE} is missing");
        Self::parse(dir).context(FILE)
    }

    fn parse(dir: &Path) -> Result<Self> {
        let one_line = |error: toml::de::Error| anyhow!(error.to_string().trim_end().replace('\n', " "));
        let mut manifest: Self = toml_file::read(&dir.join(FILE))?.try_into().map_err(one_line)?;
        manifest.host.make_ascii_lowercase();
        for path in manifest.main.iter_mut().chain(&mut manifest.assets) {
            *path = toml_file::path(&path.to_string_lossy())?.into();
            ensure!(is_inside(path), "{} is outside the build's folder", path.display());
            *path = path.components().filter(|&part| part != Component::CurDir).collect();
        }
        for word in &mut manifest.command {
            // Only what names a file of the build is known to be a path.
            if let Some(path) =
                toml_file::path(word).ok().filter(|path| is_inside(path.as_ref()) && dir.join(path).exists())
            {
                *word = path;
            }
        }
        manifest.check()?;
        Ok(manifest)
    }

    fn check(&self) -> Result<()> {
        check_name("game", &self.game, true)
            .and(check_name("build", &self.build, true))
            .map_err(anyhow::Error::msg)?;
        let host = &*self.host;
        ensure!(["wasm", "lua", "process"].contains(&host), "host is wasm, lua or process, not {host:?}");
        ensure!(host != "process" || !self.command.is_empty(), "the process host needs a command");
        ensure!(self.battles_per_process != Some(0), "battles_per_process is 0");
        for (key, is_set, applies) in [
            ("main", self.main.is_some(), host != "process"),
            ("assets", self.assets.is_some(), host == "wasm"),
            ("command", !self.command.is_empty(), host == "process"),
            ("battles_per_process", self.battles_per_process.is_some(), host == "process"),
        ] {
            ensure!(!is_set || applies, "`{key}` means nothing to the {host} host");
        }
        Ok(())
    }

    fn main(&self) -> &Path {
        self.main.as_deref().unwrap_or(Path::new(if self.host == "lua" { "game.lua" } else { "game.wasm" }))
    }

    /// Whether the game can reach this file, given by its path in the folder.
    pub fn includes(&self, file: &Path) -> bool {
        let is_content = file != Path::new(FILE) && !file.starts_with(SAMPLES);
        is_content
            && match &*self.host {
                "wasm" => {
                    file == self.main() || self.assets.as_ref().is_some_and(|assets| file.starts_with(assets))
                }
                "lua" => {
                    file == self.main()
                        || file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lua"))
                }
                _ => true,
            }
    }

    /// Fails unless what the manifest names is there.
    pub fn check_files(&self, dir: &Path) -> Result<()> {
        let main = (self.host != "process").then(|| self.main());
        for path in main.into_iter().chain(self.assets.as_deref()) {
            ensure!(has(dir, path)?, "{} is missing", path.display());
        }
        // Samples are optional, so a folder of them that went unseen would let any build pass.
        has(dir, SAMPLES.as_ref()).map(drop)
    }

    /// The keys that change what the game computes. The limits do not, so they can be raised later.
    pub fn essence(&self) -> String {
        let assets = self.assets.as_ref().map(|assets| assets.to_string_lossy());
        serde_json::json!([self.host, self.main().to_string_lossy(), assets, self.command]).to_string()
    }

    /// Loads the game from `dir`. `scratch` is a private folder that lasts as long as the build.
    #[cfg_attr(not(feature = "wasm"), expect(unused_variables))]
    pub fn load(&self, dir: &Path, scratch: &Path) -> Result<Arc<dyn Game>, String> {
        let usual = Limits::default();
        let limits = Limits {
            memory_bytes: self.memory_mb.map_or(usual.memory_bytes, |mb| u64::from(mb) << 20),
            start: self.start_time.unwrap_or(usual.start),
            run: self.run_time.unwrap_or(usual.run),
        };
        let loaded = match &*self.host {
            #[cfg(feature = "wasm")]
            "wasm" => {
                let assets = self.assets.as_ref().map(|assets| dir.join(assets));
                super::wasm::open_cached(
                    &dir.join(self.main()),
                    &scratch.join("compiled"),
                    assets.as_deref(),
                    limits,
                )
            }
            #[cfg(feature = "lua")]
            "lua" => super::lua::open(dir, &self.main().to_string_lossy(), limits),
            "process" => {
                super::process::open(&self.command, dir, self.battles_per_process.unwrap_or(1), limits)
            }
            host => Err(format!("this arbiter was built without the `{host}` feature")),
        };
        loaded.map_err(|why| why.replace(&format!("{}/", dir.display()), ""))
    }
}
