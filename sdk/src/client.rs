//! The client, and the tasks that keep it connected.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arbiter_proto::{Refusal, Setup};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::link::Link;
use crate::log::Log;
use crate::roster::Roster;
use crate::security::Credentials;
use crate::{Address, BadAddress, Battle};

/// How often waiting battles are placed and deadlines checked.
const TICK: Duration = Duration::from_millis(50);

/// A battle server's connection to its arbiters. Clones share it.
#[derive(Clone)]
pub struct Client {
    pub(crate) roster: Arc<Mutex<Roster>>,
    /// The tasks stop when every copy of this is gone and no battle is left.
    _in_use: Arc<()>,
}

impl Client {
    /// Connects in the background to each `HOST:PORT`, and to every address that a host name has.
    /// Battles are spread over them. Call it inside a Tokio runtime; then use it from any thread.
    pub fn new(addresses: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, BadAddress> {
        Self::with_credentials(addresses, &Credentials::default())
    }

    /// As [`new`](Self::new), for arbiters that demand TLS or a token. One that refuses these
    /// credentials counts as unreachable, and its reason is logged.
    pub fn with_credentials(
        addresses: impl IntoIterator<Item = impl AsRef<str>>,
        credentials: &Credentials,
    ) -> Result<Self, BadAddress> {
        let addresses: Vec<Address> =
            addresses.into_iter().map(|a| a.as_ref().parse()).collect::<Result<_, _>>()?;
        if addresses.is_empty() {
            return Err(BadAddress(String::new()));
        }
        Ok(Self::start(|roster, tasks| {
            for address in addresses {
                let (address, roster) = (address.with(credentials.clone()), roster.clone());
                tasks.spawn(address.keep_streams(move |replica| stream(replica, roster.clone())));
            }
        }))
    }

    /// A client whose streams come from the tasks that `connect` spawns.
    pub(crate) fn start(connect: impl FnOnce(&Arc<Mutex<Roster>>, &mut JoinSet<()>)) -> Self {
        let (roster, in_use) = (Arc::<Mutex<Roster>>::default(), Arc::new(()));
        let mut tasks = JoinSet::new();
        connect(&roster, &mut tasks);
        tokio::spawn(keep_house(roster.clone(), Arc::downgrade(&in_use), tasks));
        Self { roster, _in_use: in_use }
    }

    /// Begins a battle. It succeeds whether or not an arbiter can be reached.
    pub fn open(&self, setup: Setup) -> Result<Battle, Refusal> {
        setup.check()?;
        let (tell, news) = mpsc::unbounded_channel();
        let key = self.roster.lock().open(Log::new(setup), tell)?;
        Ok(Battle { client: self.clone(), key, news, ended: false })
    }
}

async fn keep_house(roster: Arc<Mutex<Roster>>, in_use: Weak<()>, _tasks: JoinSet<()>) {
    while in_use.strong_count() > 0 || !roster.lock().is_empty() {
        tokio::time::sleep(TICK).await;
        roster.lock().tick();
    }
}

async fn stream(address: Address, roster: Arc<Mutex<Roster>>) -> Result<(), tonic::Status> {
    // Battles are given to a stream only once the arbiter has accepted it.
    let (accept, accepted) = oneshot::channel();
    let requests = futures::stream::once(accepted).flat_map(futures::stream::iter).flatten();
    let responses = address.connect().await?.shadow(requests).await?.into_inner();
    let link = Link::new(&roster);
    _ = accept.send(link.requests());
    link.listen(responses).await
}
