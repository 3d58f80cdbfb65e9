//! What each stream sends, and what the arbiter's notices do to its battles.

use std::time::Duration;

use arbiter_proto::{Notice, Refusal, RefusalCode, ShadowRequest, notice};
use prost::Message;
use tokio::time::Instant;

use super::{Key, Phase, Request, Roster, Stream, enqueue};
use crate::News;

/// A message is sent once it is this large.
const MESSAGE_BYTES: usize = 512 << 10;
/// How long a refused battle waits, and for how long its arbiter is the last choice.
const RETRY: Duration = Duration::from_secs(1);
/// How often that wait doubles for a battle that is refused again and again.
const DOUBLINGS: u32 = 4;

impl Roster {
    /// What a stream should send now, which may be nothing; `None` if it is disconnected.
    pub fn request(&mut self, stream: Key) -> Option<ShadowRequest> {
        let mut request = ShadowRequest::default();
        while request.encoded_len() < MESSAGE_BYTES {
            let Stream { queue, catching_up, .. } = self.streams.get_mut(&stream)?;
            // Half of a message is kept for those catching up, so that they cannot be starved.
            let (first, second) = if request.encoded_len() < MESSAGE_BYTES / 2 {
                (queue, catching_up)
            } else {
                (catching_up, queue)
            };
            let Some(key) = first.pop_front().or_else(|| second.pop_front()) else { break };
            let Some(entry) = self.battles.get_mut(&key).filter(|e| e.queued == Some(stream)) else {
                continue;
            };
            entry.queued = None;
            let (batch, phase) = match entry.phase {
                Phase::Asking(on) if on == stream => (entry.log.resumption(), Phase::Asked(on)),
                Phase::Sending(on, next) if on == stream && next < entry.log.events() => {
                    let (batch, next) = entry.log.batch(next);
                    (batch, Phase::Sending(on, next))
                }
                Phase::Sending(on, _) if on == stream && entry.snapshot == Some(Request::Waiting) => {
                    entry.snapshot = Some(Request::Sent);
                    request.push_snapshot(&entry.log.battle_id);
                    continue;
                }
                _ => continue,
            };
            request.push_batch(batch);
            (entry.phase, entry.sent) = (phase, true);
            enqueue(key, entry, &mut self.streams);
        }
        Some(request)
    }

    pub fn receive(&mut self, stream: Key, notice: Notice) {
        use notice::Kind;
        let Some(kind) = notice.kind else { return };
        if let Kind::Draining(_) = kind {
            return self.disconnect(stream);
        }
        let Some(&key) = self.keys.get(&notice.battle_id) else { return };
        let Some(entry) = self.battles.get_mut(&key) else { return };
        let sending = matches!(entry.phase, Phase::Sending(..));
        match kind {
            _ if entry.phase.stream() != Some(stream) => {}
            Kind::Alert(alert) => _ = entry.news.send(News::Alert(alert.into())),
            Kind::Decided(decided) => _ = entry.news.send(News::Decided(decided.frame)),
            Kind::Snapshot(snapshot) => entry.answer_snapshot(Ok(snapshot)),
            Kind::NoSnapshot(why) => entry.answer_snapshot(Err(why)),
            Kind::Progress(progress) if entry.phase == Phase::Asked(stream) => {
                // An arbiter that holds more than exists has another sender's copy.
                let held = Some(progress.events as usize).filter(|&held| held <= entry.log.events());
                self.set_phase(key, Phase::Sending(stream, held.unwrap_or(0)));
            }
            Kind::Ruled(ruled) if ruled.end_received && entry.ending.is_some() => {
                self.close(key, ruled.verdict)
            }
            Kind::Ruled(_) if sending && entry.ending.is_some() => self.place(key),
            Kind::Ruled(ruled) if sending => {
                let until_end = ruled.verdict.is_some_and(|verdict| verdict.status().is_final());
                self.set_phase(key, Phase::Resting { until_end });
            }
            Kind::Refusal(refusal) if !refusal.code().is_retryable() => self.refuse(key, refusal),
            Kind::Refusal(refusal) if sending && refusal.code() == RefusalCode::EventGap => {
                self.set_phase(key, Phase::Asking(stream));
            }
            Kind::Refusal(refusal) if sending => self.retry_elsewhere(key, stream, &refusal),
            // The rest answer what was sent before this battle asked where to go on from.
            _ => {}
        }
    }

    fn retry_elsewhere(&mut self, key: Key, stream: Key, refusal: &Refusal) {
        tracing::warn!(%refusal, "the battle will be sent again");
        let now = Instant::now();
        self.streams.entry(stream).and_modify(|stream| stream.shunned_until = now + RETRY);
        let Some(entry) = self.battles.get_mut(&key) else { return };
        entry.retries += 1;
        // Each arbiter is tried once without a wait. After that a whole record may be sent for nothing.
        let rounds = entry.retries.checked_sub(self.streams.len() as u32);
        if rounds.is_none() && self.streams.values().any(|stream| stream.shunned_until <= now) {
            self.place(key);
        } else {
            let wait = RETRY * (1 << rounds.unwrap_or(0).min(DOUBLINGS));
            // Battles that were refused together come back apart.
            self.set_phase(key, Phase::Waiting(now + wait + wait * (key % 16) as u32 / 32));
        }
    }
}
