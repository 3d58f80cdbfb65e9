//! One open stream to an arbiter: what goes out on it, and what comes back.

use std::sync::Arc;
use std::time::Duration;

use arbiter_proto::{ShadowRequest, ShadowResponse};
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tonic::Status;

use crate::roster::{Key, Roster};

/// The pause between a battle's event and the message that carries it. It lets one tick of a relay
/// go out as one message.
const LINGER: Duration = Duration::from_millis(1);

/// A stream's place in the roster. Dropping it moves the stream's battles elsewhere.
pub(crate) struct Link {
    roster: Arc<Mutex<Roster>>,
    key: Key,
    wake: Arc<Notify>,
}

impl Link {
    pub fn new(roster: &Arc<Mutex<Roster>>) -> Self {
        let wake = Arc::new(Notify::new());
        Self { roster: roster.clone(), key: roster.lock().connect(wake.clone()), wake }
    }

    /// Messages are built only as the transport asks for them, so a slow arbiter queues nothing.
    pub fn requests(&self) -> impl Stream<Item = ShadowRequest> + use<> {
        let key = self.key;
        futures::stream::unfold((self.roster.clone(), self.wake.clone()), move |(roster, wake)| async move {
            loop {
                let request = roster.lock().request(key)?;
                if request.encoded_len() > 0 {
                    return Some((request, (roster, wake)));
                }
                wake.notified().await;
                tokio::time::sleep(LINGER).await;
            }
        })
    }

    /// Handles notices until the stream ends.
    pub async fn listen(
        self,
        mut responses: impl Stream<Item = Result<ShadowResponse, Status>> + Unpin,
    ) -> Result<(), Status> {
        while let Some(response) = responses.try_next().await? {
            let mut roster = self.roster.lock();
            response.notices.into_iter().for_each(|notice| roster.receive(self.key, notice));
        }
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.roster.lock().disconnect(self.key);
    }
}
