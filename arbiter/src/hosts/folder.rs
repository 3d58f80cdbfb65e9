//! One build in a games folder. It runs from a private copy, so that nothing done to the folder can
//! change the code under a live battle.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arbiter_proto::Record;
use parking_lot::Mutex;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::manifest::{self, Manifest};
use super::{Game, Gate, Opened};

/// A build stays loaded for this long after its last battle began.
const IDLE: Duration = Duration::from_secs(60);

pub fn visible_entries(dir: &Path, depth: usize) -> impl Iterator<Item = walkdir::Result<walkdir::DirEntry>> {
    let walk = WalkDir::new(dir).max_depth(depth).follow_links(true).sort_by_file_name().into_iter();
    walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
}

/// Changes whenever a file in the folder does.
pub fn signature(dir: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    for entry in visible_entries(dir, usize::MAX).flatten() {
        let stat =
            entry.metadata().ok().map(|stat| (stat.len(), stat.ino(), stat.ctime(), stat.ctime_nsec()));
        (entry.path(), stat).hash(&mut hasher);
    }
    hasher.finish()
}

#[derive(Default)]
struct Loaded {
    /// The game, for as long as any battle has it.
    game: Option<Weak<dyn Game>>,
    /// Keeps it loaded between battles, and says since when.
    hold: Option<(Arc<dyn Game>, Instant)>,
}

/// A build that has been copied, has loaded and has matched its samples.
pub struct Admitted {
    pub identity: Arc<str>,
    copy: Arc<TempDir>,
    loaded: Mutex<Loaded>,
}

pub struct Folder {
    pub path: PathBuf,
    pub signature: u64,
    pub manifest: Result<Manifest, String>,
    admitted: OnceLock<Result<Admitted, String>>,
    /// The content that its name is tied to, once that is known.
    pub pinned: OnceLock<String>,
}

impl Folder {
    pub fn new(path: PathBuf, signature: u64) -> Self {
        let manifest = Manifest::read(&path).map_err(|error| format!("{error:#}").trim_end().into());
        Self { path, signature, manifest, admitted: OnceLock::new(), pinned: OnceLock::new() }
    }

    pub fn is_named(&self, game: &str, build: &str) -> bool {
        self.manifest.as_ref().is_ok_and(|manifest| manifest.game == game && manifest.build == build)
    }

    /// The build, or why it is refused. The first call does the work.
    pub fn admit(&self, copies: &Path, gate: &dyn Gate) -> Result<&Admitted, String> {
        let manifest = self.manifest.as_ref()?;
        let admit = || self.try_admit(manifest, copies, gate).map_err(|error| format!("{error:#}"));
        let admitted = self.admitted.get_or_init(admit).as_ref()?;
        match self.pinned.get() {
            Some(pinned) if **pinned != *admitted.identity => Err(format!(
                "this build's name has been used with other content ({pinned}); restore that, or give the new content a new name"
            )),
            _ => Ok(admitted),
        }
    }

    fn try_admit(&self, manifest: &Manifest, copies: &Path, gate: &dyn Gate) -> Result<Admitted> {
        manifest.check_files(&self.path)?;
        let copy = Arc::new(TempDir::with_prefix_in("arbiter-build-", copies)?);
        let identity = self.copy_into(manifest, &copy.path().join("files"))?;
        ensure!(signature(&self.path) == self.signature, "its files changed while they were being read");
        if let Some(declared) =
            manifest.content_hash.as_ref().filter(|declared| !declared.eq_ignore_ascii_case(&identity))
        {
            anyhow::bail!(
                "its content hashes to {identity}, not to its content_hash {declared}: it is incomplete or altered"
            );
        }
        let admitted = Admitted { identity: identity.into(), copy, loaded: Mutex::default() };
        let opened = admitted.open(manifest).map_err(anyhow::Error::msg)?;
        let samples = self.path.join(manifest::SAMPLES);
        for sample in if samples.is_dir() { Record::files_in(&samples)? } else { Vec::new() } {
            let name = sample.strip_prefix(&self.path)?.display().to_string();
            let record = Record::read(&sample).context(name.clone())?;
            gate.prove(&manifest.game, &manifest.build, &opened, &record)
                .map_err(anyhow::Error::msg)
                .context(name)?;
        }
        Ok(admitted)
    }

    /// Returns the content hash.
    fn copy_into(&self, manifest: &Manifest, copy: &Path) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(manifest.essence().as_bytes());
        for entry in visible_entries(&self.path, usize::MAX) {
            let entry = entry?;
            let name = entry.path().strip_prefix(&self.path)?;
            let to = copy.join(name);
            if entry.file_type().is_dir() {
                fs::create_dir_all(&to)?;
            } else if entry.file_type().is_file() && manifest.includes(name) {
                let size = fs::copy(entry.path(), &to).with_context(|| name.display().to_string())?;
                hasher
                    .update(b"\0")
                    .update(name.as_os_str().as_encoded_bytes())
                    .update(b"\0")
                    .update(&size.to_le_bytes());
                hasher.update_reader(fs::File::open(&to)?)?;
            }
        }
        Ok(hasher.finalize().to_hex()[..32].into())
    }

    /// Lets go of the game if it has not been used lately, or `now`. Its battles keep it loaded.
    pub fn unload_idle(&self, now: bool) {
        if let Some(Ok(admitted)) = self.admitted.get()
            && let Some(mut loaded) = admitted.loaded.try_lock()
        {
            loaded.hold.take_if(|(_, used)| now || used.elapsed() > IDLE);
        }
    }
}

impl Admitted {
    pub fn open(&self, manifest: &Manifest) -> Result<Opened, String> {
        let mut loaded = self.loaded.lock();
        let game = match loaded.game.as_ref().and_then(Weak::upgrade) {
            Some(game) => game,
            None => manifest.load(&self.copy.path().join("files"), self.copy.path())?,
        };
        *loaded = Loaded { game: Some(Arc::downgrade(&game)), hold: Some((game.clone(), Instant::now())) };
        Ok(Opened { identity: self.identity.clone(), game, _files: Some(self.copy.clone()) })
    }
}
