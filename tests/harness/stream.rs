//! The battle server's end of a stream.

use arbiter_proto::*;
use arbiter_sdk::Calls;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::{PATIENCE, setup_of};

/// Waits for a stream's first notice of this kind.
macro_rules! notice {
    ($stream:ident, $kind:ident) => {
        $stream.expect(|kind| if let notice::Kind::$kind(it) = kind { Some(it.clone()) } else { None }).await
    };
}

/// A `Shadow` stream, driven by hand.
pub struct Stream {
    pub requests: mpsc::UnboundedSender<ShadowRequest>,
    pub responses: tonic::Streaming<ShadowResponse>,
    unread: Vec<Notice>,
}

impl Stream {
    pub async fn open(mut calls: Calls) -> Self {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let responses = calls.shadow(UnboundedReceiverStream::new(outgoing)).await.unwrap().into_inner();
        Self { requests, responses, unread: Vec::new() }
    }

    pub fn send_batch(&self, batch: Batch) {
        self.requests.send([batch].into_iter().collect()).unwrap();
    }

    /// Sends a part of a battle's events.
    pub fn send(&self, events: &[Event], part: std::ops::Range<usize>) {
        let battle_id = setup_of(events).battle_id.clone();
        self.send_batch(Batch {
            battle_id,
            first_event: part.start as u64,
            events: events[part].into(),
            resume: false,
        });
    }

    pub fn send_all(&self, events: &[Event]) {
        self.send(events, 0..events.len());
    }

    pub async fn resume(&mut self, events: &[Event]) -> usize {
        let battle_id = setup_of(events).battle_id.clone();
        self.send_batch(Batch { battle_id, first_event: 0, events: events[..1].into(), resume: true });
        notice!(self, Progress).events as usize
    }

    /// The first notice that `pick` accepts. The others stay to be picked later.
    pub async fn expect<T>(&mut self, pick: impl Fn(&notice::Kind) -> Option<T>) -> T {
        loop {
            if let Some((at, found)) =
                self.unread.iter().enumerate().find_map(|(at, n)| Some((at, pick(n.kind.as_ref()?)?)))
            {
                self.unread.remove(at);
                return found;
            }
            let Ok(response) = tokio::time::timeout(PATIENCE, self.responses.message()).await else {
                panic!("it never came; there were {:?}", self.unread);
            };
            self.unread.extend(response.unwrap().expect("the stream ended").notices);
        }
    }

    pub async fn ruled(&mut self) -> Ruled {
        *notice!(self, Ruled)
    }

    pub async fn verdict(&mut self) -> Verdict {
        self.ruled().await.verdict.unwrap()
    }

    pub async fn alert(&mut self) -> Alert {
        notice!(self, Alert)
    }

    pub async fn refusal(&mut self) -> Refusal {
        notice!(self, Refusal)
    }

    /// The frame that decided a battle.
    pub async fn decided(&mut self) -> u32 {
        notice!(self, Decided).frame
    }
}
