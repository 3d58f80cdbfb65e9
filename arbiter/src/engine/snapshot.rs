//! Giving a battle server the shadow's state, for a player who rejoins or has diverged.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arbiter_proto::{NoSnapshot, NoSnapshotCode, Snapshot, limits, notice};

use super::driver::Driver;
use super::live::{Due, Live};
use crate::battle::Battle;

/// The answer for a battle that this stream does not carry, or no longer.
pub fn not_live() -> notice::Kind {
    notice::Kind::NoSnapshot(NoSnapshot::new(
        NoSnapshotCode::Unavailable,
        "the battle is not live on this stream",
    ))
}

impl Live {
    /// Has a worker step the frames that have arrived, and then answer. Requests that overlap share
    /// an answer. Returns false if no worker will come.
    pub fn ask_snapshot(self: &Arc<Self>, battle: &mut Battle, due: &mut Due) -> bool {
        let is_live = !battle.is_sealed() && !self.is_gone();
        if is_live {
            // Both change under the lock, so a worker that misses the flag finds the battle due.
            self.snapshot_wanted.store(true, Ordering::Relaxed);
            battle.hurry();
            due.add(self, battle.backlog());
        }
        is_live
    }

    /// Answers a request, once the shadow has caught up.
    #[cold]
    pub fn answer_snapshot(&self, driver: &mut Driver) {
        let mut battle = self.battle.lock();
        if battle.is_due() {
            return;
        }
        self.snapshot_wanted.store(false, Ordering::Relaxed);
        // Alerts go first: a client that is restored forgets the trace that they ask for.
        self.post(battle.take_news());
        let (frame, is_confirmed) = (battle.frames() - battle.backlog(), battle.is_confirmed());
        drop(battle);
        let saved = driver.save(&self.battle, frame).and_then(|state| match state.len() {
            size if size > limits::SNAPSHOT_BYTES => {
                let cause = format!("the state is {size} bytes; the limit is {}", limits::SNAPSHOT_BYTES);
                Err(NoSnapshot::new(NoSnapshotCode::CannotSave, cause))
            }
            _ if !is_confirmed => Err(NoSnapshot::new(
                NoSnapshotCode::Unconfirmed,
                "a seat differs from the shadow, and no seat has confirmed the shadow since",
            )),
            _ => Ok(Snapshot { frame, state }),
        });
        self.post([saved.map_or_else(notice::Kind::NoSnapshot, notice::Kind::Snapshot)]);
    }
}
