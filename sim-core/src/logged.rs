//! The MD5 of the sync log as a final digest.

use crate::trace::{Entries, LogMd5};
use crate::{Digest, Frame, Level, Outcome, Seat, Setup, Simulation, Spec, Trace};

/// The game `S`, with the MD5 of its level-1 log as its final digest.
///
/// Clients and the arbiter must both run the wrapped game. It cannot be saved, since a player who
/// rejoined from a snapshot would lack the start of the log.
#[derive(Clone, Debug)]
pub struct Logged<S> {
    /// The game itself.
    pub game: S,
    frame: Frame,
    log: Trace,
    md5: LogMd5,
}

impl<S: Simulation> Simulation for Logged<S> {
    fn spec() -> Spec {
        // The game's promise is about its own digest. Its log may leave out part of the outcome.
        Spec { covers_outcome: false, ..S::spec() }
    }

    fn start(setup: &Setup) -> Result<Self, String> {
        Ok(Self { game: S::start(setup)?, frame: 0, log: Trace::default(), md5: LogMd5::default() })
    }

    fn step(&mut self, frame: &[u8], trace: &mut Trace) {
        self.frame += 1;
        self.log.level = trace.level.max(Level::Sync);
        self.log.bytes.clear();
        self.log.frame(self.frame, frame);
        self.game.step(frame, &mut self.log);
        self.md5.add(&self.log.bytes);
        if trace.wants(Level::Sync) {
            // The caller has opened the frame in its own trace.
            let mut entries = Entries(&self.log.bytes);
            entries.next();
            trace.bytes.extend_from_slice(entries.0);
        }
    }

    fn digest(&self) -> Digest {
        self.game.digest()
    }

    fn outcome(&self) -> Option<Outcome> {
        self.game.outcome()
    }

    fn facts(&self, seat: Seat, facts: &mut Vec<i64>) {
        self.game.facts(seat, facts);
    }

    fn violations(&self, frame: &[u8], found: &mut dyn FnMut(Seat, &str)) {
        self.game.violations(frame, found);
    }

    fn final_digest(&self) -> Digest {
        self.md5.digest()
    }
}
