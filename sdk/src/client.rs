//! The client, and the tasks that keep it connected.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arbiter_proto::{Refusal, Setup};
use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::link::Link;
use crate::log::Log;
use crate::roster::Roster;
use crate::{Address, BadAddress, Battle};

/// How often waiting battles are placed and deadlines checked.
const TICK: Duration = Duration::from_millis(50);
/// How often a name is looked up again, to find replicas that have come or gone.
const LOOKUP: Duration = Duration::from_secs(5);
/// The longest wait between attempts to connect, before jitter.
const MAX_BACKOFF: Duration = Duration::from_secs(1);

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
        let addresses: Vec<Address> =
            addresses.into_iter().map(|a| a.as_ref().parse()).collect::<Result<_, _>>()?;
        if addresses.is_empty() {
            return Err(BadAddress(String::new()));
        }
        let (roster, in_use) = (Arc::<Mutex<Roster>>::default(), Arc::new(()));
        let mut tasks = JoinSet::new();
        for address in addresses {
            tasks.spawn(follow(address, roster.clone()));
        }
        tokio::spawn(keep_house(roster.clone(), Arc::downgrade(&in_use), tasks));
        Ok(Self { roster, _in_use: in_use })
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

/// Keeps a stream open to each replica behind an address.
async fn follow(address: Address, roster: Arc<Mutex<Roster>>) {
    let (mut tasks, mut replicas) = (JoinSet::new(), HashMap::<SocketAddr, AbortHandle>::new());
    loop {
        match address.replicas().await {
            Ok(found) => {
                replicas.extract_if(|replica, _| !found.contains(replica)).for_each(|(_, task)| task.abort());
                for replica in found {
                    let task = || tasks.spawn(dial(address.at(replica), roster.clone()));
                    replicas.entry(replica).or_insert_with(task);
                }
            }
            Err(error) => tracing::warn!(%address, %error, "cannot look up the arbiter"),
        }
        while tasks.try_join_next().is_some() {}
        tokio::time::sleep(LOOKUP).await;
    }
}

async fn dial(address: Address, roster: Arc<Mutex<Roster>>) {
    let policy = ExponentialBuilder::new().with_min_delay(TICK).with_max_delay(MAX_BACKOFF).with_jitter();
    let mut delays = policy.without_max_times().build();
    loop {
        let started = Instant::now();
        if let Err(status) = stream(&address, &roster).await {
            tracing::warn!(%address, error = status.message(), "no stream to the arbiter");
        }
        if started.elapsed() > MAX_BACKOFF {
            delays = policy.without_max_times().build();
        }
        tokio::time::sleep(delays.next().unwrap_or(MAX_BACKOFF)).await;
    }
}

async fn stream(address: &Address, roster: &Arc<Mutex<Roster>>) -> Result<(), tonic::Status> {
    // Battles are given to a stream only once the arbiter has accepted it.
    let (accept, accepted) = oneshot::channel();
    let requests = futures::stream::once(accepted).flat_map(futures::stream::iter).flatten();
    let responses = address.connect().await?.shadow(requests).await?.into_inner();
    let link = Link::new(roster);
    _ = accept.send(link.requests());
    link.listen(responses).await
}
