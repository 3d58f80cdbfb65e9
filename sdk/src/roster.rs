//! Which battle is on which stream, and how far it has got. There is no I/O here.

mod messages;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::{NoSnapshot, NoSnapshotCode, Refusal, RefusalCode, Snapshot, Verdict};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::Instant;

use crate::News;
use crate::log::Log;

/// A battle with this many events unsent is catching up.
const CATCH_UP_EVENTS: usize = 100;

/// Names a battle, or a stream, for as long as it is in the roster.
pub(crate) type Key = u64;
/// A verdict, or the events and any refusal to hand back.
pub(crate) type Fate = Result<Verdict, (Box<Log>, Option<Refusal>)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Needs a stream, from this time on.
    Waiting(Instant),
    /// Has yet to ask its stream where to go on from.
    Asking(Key),
    /// Has asked.
    Asked(Key),
    /// Is on this stream, and this event is next.
    Sending(Key, usize),
    /// Was ruled on before its end. It is sent again on its next event or, if the verdict was
    /// final, on its end.
    Resting { until_end: bool },
    /// Can never be sent.
    Refused,
}

impl Phase {
    fn stream(self) -> Option<Key> {
        match self {
            Self::Asking(stream) | Self::Asked(stream) | Self::Sending(stream, _) => Some(stream),
            _ => None,
        }
    }
}

/// How far a request for a snapshot has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Request {
    /// It goes out behind the battle's last event.
    Waiting,
    Sent,
}

struct Entry {
    log: Log,
    phase: Phase,
    /// Whether any arbiter may hold some of its events.
    sent: bool,
    /// The stream in whose queue it stands.
    queued: Option<Key>,
    refusal: Option<Refusal>,
    /// How often it has been told to try again, since it began or ended.
    retries: u32,
    snapshot: Option<Request>,
    news: mpsc::UnboundedSender<News>,
    /// Once it has ended: when to give up, and whom to tell.
    ending: Option<(Instant, oneshot::Sender<Fate>)>,
}

impl Entry {
    fn answer_snapshot(&mut self, answer: Result<Snapshot, NoSnapshot>) {
        if self.snapshot.take().is_some() {
            _ = self.news.send(News::Snapshot(answer));
        }
    }

    fn give_up_snapshot(&mut self) {
        self.answer_snapshot(Err(NoSnapshot::new(
            NoSnapshotCode::Unavailable,
            "no arbiter has the battle now",
        )));
    }
}

struct Stream {
    queue: VecDeque<Key>,
    /// Battles that are far behind. The others do not wait behind them.
    catching_up: VecDeque<Key>,
    wake: Arc<Notify>,
    battles: usize,
    shunned_until: Instant,
}

#[derive(Default)]
pub(crate) struct Roster {
    battles: HashMap<Key, Entry>,
    keys: HashMap<String, Key>,
    streams: HashMap<Key, Stream>,
    last_key: Key,
}

impl Roster {
    pub fn is_empty(&self) -> bool {
        self.battles.is_empty()
    }

    pub fn open(&mut self, log: Log, news: mpsc::UnboundedSender<News>) -> Result<Key, Refusal> {
        if self.keys.contains_key(&log.battle_id) {
            return Err(Refusal::new(
                RefusalCode::Conflict,
                &log.battle_id,
                "it is already open in this client",
            ));
        }
        self.last_key += 1;
        let (key, phase) = (self.last_key, Phase::Waiting(Instant::now()));
        self.keys.insert(log.battle_id.clone(), key);
        let (sent, queued, refusal, retries, snapshot, ending) = Default::default();
        self.battles
            .insert(key, Entry { log, phase, sent, queued, refusal, retries, snapshot, news, ending });
        self.place(key);
        Ok(key)
    }

    /// Adds to a battle's log. An error is a limit that the battle has passed.
    pub fn write(&mut self, key: Key, write: impl FnOnce(&mut Log) -> Result<(), String>) {
        let Some(entry) = self.battles.get_mut(&key) else { return };
        match (write(&mut entry.log), entry.phase) {
            (_, Phase::Refused) => {}
            (Err(cause), _) => {
                let refusal = Refusal::new(RefusalCode::TooLarge, &entry.log.battle_id, cause);
                self.refuse(key, refusal);
            }
            (Ok(()), Phase::Resting { until_end }) if !until_end || entry.ending.is_some() => self.place(key),
            (Ok(()), _) => enqueue(key, entry, &mut self.streams),
        }
    }

    pub fn ask_snapshot(&mut self, key: Key) {
        let Some(entry) = self.battles.get_mut(&key) else { return };
        entry.snapshot.get_or_insert(Request::Waiting);
        match entry.phase {
            Phase::Sending(..) => enqueue(key, entry, &mut self.streams),
            _ => entry.give_up_snapshot(),
        }
    }

    pub fn end(&mut self, key: Key, abandoned: bool, patience: Duration) -> oneshot::Receiver<Fate> {
        let (tell, told) = oneshot::channel();
        let Some(entry) = self.battles.get_mut(&key) else { return told };
        // An `Instant` cannot hold `Duration::MAX`.
        let patience = patience.min(Duration::from_secs(u32::MAX.into()));
        entry.ending = Some((Instant::now() + patience, tell));
        entry.retries = 0;
        if let Phase::Waiting(from) = &mut entry.phase {
            *from = Instant::now();
        }
        let refused = entry.phase == Phase::Refused;
        self.write(key, |log| {
            log.push_end(abandoned);
            Ok(())
        });
        if refused {
            self.close(key, None);
        }
        told
    }

    fn set_phase(&mut self, key: Key, phase: Phase) {
        let Some(entry) = self.battles.get_mut(&key) else { return };
        let before = std::mem::replace(&mut entry.phase, phase);
        entry.give_up_snapshot();
        for (phase, change) in [(before, -1), (phase, 1)] {
            if let Some(stream) = phase.stream().and_then(|stream| self.streams.get_mut(&stream)) {
                stream.battles = stream.battles.saturating_add_signed(change);
            }
        }
        enqueue(key, entry, &mut self.streams);
    }

    /// Puts a battle on the stream with the fewest.
    fn place(&mut self, key: Key) {
        let now = Instant::now();
        let best = self.streams.iter().min_by_key(|(_, s)| (s.shunned_until.max(now), s.battles));
        let phase = match (best, self.battles[&key].sent) {
            (Some((&stream, _)), true) => Phase::Asking(stream),
            (Some((&stream, _)), false) => Phase::Sending(stream, 0),
            (None, _) => Phase::Waiting(now),
        };
        self.set_phase(key, phase);
    }

    fn refuse(&mut self, key: Key, refusal: Refusal) {
        self.set_phase(key, Phase::Refused);
        let Some(entry) = self.battles.get_mut(&key) else { return };
        _ = entry.news.send(News::Refused(refusal.clone()));
        entry.refusal = Some(refusal);
        if entry.ending.is_some() {
            self.close(key, None);
        }
    }

    fn close(&mut self, key: Key, verdict: Option<Verdict>) {
        self.set_phase(key, Phase::Refused);
        let Some(Entry { log, refusal, ending, .. }) = self.battles.remove(&key) else { return };
        self.keys.remove(&log.battle_id);
        if let Some((_, tell)) = ending
            && let Err(Err((log, _))) = tell.send(verdict.ok_or_else(|| (log.into(), refusal)))
        {
            tracing::error!(battle = log.battle_id, "no verdict came, and nobody is waiting for the record");
        }
    }

    /// Places the battles that are waiting, and gives up on those past their deadline.
    pub fn tick(&mut self) {
        let now = Instant::now();
        for key in self.select(|entry| entry.ending.as_ref().is_some_and(|(by, _)| *by <= now)) {
            self.close(key, None);
        }
        if !self.streams.is_empty() {
            for key in self.select(|entry| matches!(entry.phase, Phase::Waiting(from) if from <= now)) {
                self.place(key);
            }
        }
    }

    fn select(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<Key> {
        let mut keys: Vec<Key> =
            self.battles.iter().filter(|(_, e)| wanted(e)).map(|(&key, _)| key).collect();
        keys.sort_unstable();
        keys
    }

    /// A stream has opened. `wake` is notified whenever it has something to send.
    pub fn connect(&mut self, wake: Arc<Notify>) -> Key {
        self.last_key += 1;
        let stream = Stream {
            queue: VecDeque::new(),
            catching_up: VecDeque::new(),
            wake,
            battles: 0,
            shunned_until: Instant::now(),
        };
        self.streams.insert(self.last_key, stream);
        self.last_key
    }

    pub fn disconnect(&mut self, stream: Key) {
        if let Some(gone) = self.streams.remove(&stream) {
            gone.wake.notify_one();
            self.select(|entry| entry.phase.stream() == Some(stream))
                .into_iter()
                .for_each(|key| self.place(key));
        }
    }
}

/// Puts a battle in its stream's queue, if it has something to send and is not there already.
fn enqueue(key: Key, entry: &mut Entry, streams: &mut HashMap<Key, Stream>) {
    let (on, behind) = match entry.phase {
        Phase::Asking(on) => (on, 0),
        Phase::Sending(on, next) if next < entry.log.events() || entry.snapshot == Some(Request::Waiting) => {
            (on, entry.log.events() - next)
        }
        _ => return,
    };
    if entry.queued.replace(on) != Some(on)
        && let Some(stream) = streams.get_mut(&on)
    {
        if stream.queue.is_empty() && stream.catching_up.is_empty() {
            stream.wake.notify_one();
        }
        if behind > CATCH_UP_EVENTS { &mut stream.catching_up } else { &mut stream.queue }.push_back(key);
    }
}
