//! Staying connected to whatever stands behind an address.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tonic::Status;

use crate::Address;

/// How often a name is looked up again, to find replicas that have come or gone.
const LOOKUP: Duration = Duration::from_secs(5);
/// The first wait between attempts to connect, before jitter.
const MIN_BACKOFF: Duration = Duration::from_millis(50);
/// The longest.
const MAX_BACKOFF: Duration = Duration::from_secs(1);

impl Address {
    /// Keeps one `stream` running for each IP address that the host has, and starts it again with
    /// backoff whenever it ends. This never returns; dropping it stops them all.
    pub async fn keep_streams<F>(self, stream: impl Fn(Self) -> F + Clone + Send + 'static)
    where
        F: Future<Output = Result<(), Status>> + Send + 'static,
    {
        let (mut tasks, mut replicas) = (JoinSet::new(), HashMap::<SocketAddr, AbortHandle>::new());
        loop {
            match self.replicas().await {
                Ok(found) => {
                    replicas
                        .extract_if(|replica, _| !found.contains(replica))
                        .for_each(|(_, task)| task.abort());
                    for replica in found {
                        let task = || tasks.spawn(redial(self.at(replica), stream.clone()));
                        replicas.entry(replica).or_insert_with(task);
                    }
                }
                Err(error) => tracing::warn!(address = %self, %error, "cannot look up the name"),
            }
            while tasks.try_join_next().is_some() {}
            tokio::time::sleep(LOOKUP).await;
        }
    }
}

async fn redial<F: Future<Output = Result<(), Status>>>(address: Address, stream: impl Fn(Address) -> F) {
    let policy =
        ExponentialBuilder::new().with_min_delay(MIN_BACKOFF).with_max_delay(MAX_BACKOFF).with_jitter();
    let mut delays = policy.without_max_times().build();
    loop {
        let started = Instant::now();
        if let Err(status) = stream(address.clone()).await {
            tracing::warn!(%address, error = status.message(), "no stream; dialling again");
        }
        if started.elapsed() > MAX_BACKOFF {
            delays = policy.without_max_times().build();
        }
        tokio::time::sleep(delays.next().unwrap_or(MAX_BACKOFF)).await;
    }
}
