//! A games folder: finding its builds, and noticing when they change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arbiter_proto::{Build, Record};
use parking_lot::{Mutex, RwLock};

use super::folder::{self, Admitted, Folder};
use super::{Opened, manifest};

/// Decides whether a build that loads may also rule.
pub trait Gate: Send + Sync {
    /// Fails unless the build matches this record from real clients.
    fn prove(&self, game: &str, build: &str, opened: &Opened, sample: &Record) -> Result<(), String>;

    /// The content that a name was first used with. If it is unused, `using` takes it.
    fn pinned(&self, game: &str, build: &str, using: Option<&str>) -> Result<Option<String>, String>;
}

/// The builds in a games folder.
pub struct Shelf {
    dir: PathBuf,
    /// Where builds are copied to be run.
    copies: PathBuf,
    gate: Box<dyn Gate>,
    folders: RwLock<Vec<Arc<Folder>>>,
    /// Each folder's signature at the last scan.
    seen: Mutex<BTreeMap<PathBuf, u64>>,
}

/// The folders that hold a manifest, down to GAME/BUILD, and the top folders that hold none.
fn find(dir: &Path) -> std::io::Result<BTreeMap<PathBuf, u64>> {
    dir.read_dir()?;
    let mut found: Vec<PathBuf> = Vec::new();
    let folders = folder::visible_entries(dir, 2).flatten().filter(|entry| entry.file_type().is_dir());
    let (builds, others): (Vec<_>, Vec<_>) =
        folders.partition(|entry| entry.path().join(manifest::FILE).exists());
    for entry in builds.into_iter().chain(others.into_iter().filter(|entry| entry.depth() == 1)) {
        if !found.iter().any(|known| entry.path().starts_with(known) || known.starts_with(entry.path())) {
            found.push(entry.into_path());
        }
    }
    Ok(found.into_iter().map(|path| (path.clone(), folder::signature(&path))).collect())
}

impl Shelf {
    /// Reads the manifests. A build is copied, loaded and proved when it is first wanted.
    pub fn new(dir: &Path, copies: &Path, gate: Box<dyn Gate>) -> std::io::Result<Self> {
        let seen = find(dir)?;
        let folders = seen.iter().map(|(path, &signature)| Arc::new(Folder::new(path.clone(), signature)));
        Ok(Self {
            dir: dir.into(),
            copies: copies.into(),
            gate,
            folders: RwLock::new(folders.collect()),
            seen: seen.into(),
        })
    }

    /// Takes in the builds that are as they were at the last scan, so that one which is still being
    /// copied waits. A build that was replaced goes on serving until its successor has been tried.
    /// Returns how long it took to look.
    pub fn scan(&self) -> std::io::Result<Duration> {
        let (mut seen, started) = (self.seen.lock(), Instant::now());
        let (now, before) = (find(&self.dir)?, self.folders.read().clone());
        let (took, mut folders) = (started.elapsed(), Vec::new());
        for (path, &signature) in &now {
            let known = before.iter().find(|folder| folder.path == *path);
            let is_new =
                known.is_none_or(|known| known.signature != signature) && seen.get(path) == Some(&signature);
            let folder =
                if is_new { Some(Arc::new(Folder::new(path.clone(), signature))) } else { known.cloned() };
            if let Some(folder) = &folder {
                if is_new {
                    self.welcome(folder);
                }
                folder.unload_idle(false);
            }
            folders.extend(folder);
        }
        (*self.folders.write(), *seen) = (folders, now);
        Ok(took)
    }

    /// Tries every build now, rather than when it is first wanted.
    pub fn admit_all(&self) {
        self.folders.read().clone().iter().for_each(|folder| self.welcome(folder));
    }

    fn welcome(&self, folder: &Folder) {
        // If the store cannot say now, it is asked again before the build is used.
        _ = self.learn_pin(folder, None);
        match self.admit(folder) {
            Ok(admitted) => {
                tracing::info!(folder = %folder.path.display(), identity = &*admitted.identity, "a build is ready")
            }
            Err(why) => tracing::warn!(folder = %folder.path.display(), why, "a build is refused"),
        }
        folder.unload_idle(true);
    }

    fn learn_pin(&self, folder: &Folder, using: Option<&str>) -> Result<(), String> {
        let manifest = folder.manifest.as_ref()?;
        if folder.pinned.get().is_none()
            && let Some(pinned) = self.gate.pinned(&manifest.game, &manifest.build, using)?
        {
            let folders = self.folders.read();
            let namesakes = folders
                .iter()
                .map(|other| &**other)
                .filter(|other| other.is_named(&manifest.game, &manifest.build));
            namesakes.chain([folder]).for_each(|namesake| _ = namesake.pinned.set(pinned.clone()));
        }
        Ok(())
    }

    fn admit<'a>(&self, folder: &'a Folder) -> Result<&'a Admitted, String> {
        folder.admit(&self.copies, &*self.gate)
    }

    /// As [`admit`](Self::admit), and refuses a name that two folders give to different content.
    fn admit_alone<'a>(&self, folder: &'a Folder, all: &[Arc<Folder>]) -> Result<&'a Admitted, String> {
        let (admitted, manifest) = (self.admit(folder)?, folder.manifest.as_ref()?);
        let mut namesakes = all.iter().filter(|other| other.is_named(&manifest.game, &manifest.build));
        match namesakes.find(|other| self.admit(other).is_ok_and(|other| other.identity != admitted.identity))
        {
            Some(other) => {
                Err(format!("{} gives the same game and build other content", other.path.display()))
            }
            None => Ok(admitted),
        }
    }

    /// `None` if no folder has this name.
    pub(super) fn open(&self, game: &str, build: &str) -> Option<Result<Opened, String>> {
        let named: Vec<_> =
            self.folders.read().iter().filter(|folder| folder.is_named(game, build)).cloned().collect();
        let open = |folder: &Arc<Folder>| {
            self.learn_pin(folder, Some(&self.admit_alone(folder, &named)?.identity))?;
            self.admit(folder)?.open(folder.manifest.as_ref()?)
        };
        named.iter().map(open).reduce(Result::or)
    }

    pub(super) fn list(&self) -> Vec<Build> {
        let folders = self.folders.read().clone();
        let describe = |folder: &Arc<Folder>| {
            let name = folder.path.strip_prefix(&self.dir).unwrap_or(&folder.path).display().to_string();
            let mut build = Build { folder: name, ..Build::default() };
            if let Ok(manifest) = &folder.manifest {
                (build.game, build.build, build.host) =
                    (manifest.game.clone(), manifest.build.clone(), manifest.host.clone());
            }
            match self.admit_alone(folder, &folders) {
                Ok(admitted) => build.identity = admitted.identity.to_string(),
                Err(why) => build.refused = why,
            }
            build
        };
        folders.iter().map(describe).collect()
    }
}
