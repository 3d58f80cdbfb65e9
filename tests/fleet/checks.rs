//! The promises, checked from outside: by a watcher, in the tables, and with `arbiter verify`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use arbiter_proto::{Status, Verdict, WatchVerdictsRequest};
use arbiter_sdk::Address;
use futures::StreamExt;
use prost::Message;
use sqlx::Connection;
use tokio::sync::watch;

use crate::harness::*;

/// A reward service: it follows the feed from its cursor, and tries the next replica after any error.
pub fn watcher(replicas: Vec<Address>) -> watch::Receiver<Vec<Verdict>> {
    let (seen, reader) = watch::channel(Vec::<Verdict>::new());
    tokio::spawn(async move {
        for replica in replicas.iter().cycle() {
            let after_cursor = seen.borrow().last().map_or(0, |verdict| verdict.cursor);
            let following = async {
                let feed =
                    replica.connect().await?.watch_verdicts(WatchVerdictsRequest { after_cursor }).await;
                let mut feed = feed?.into_inner();
                while let Some(response) = feed.message().await? {
                    seen.send_modify(|seen| seen.extend(response.verdict));
                }
                Ok::<_, tonic::Status>(())
            };
            _ = following.await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    });
    reader
}

/// Every revision, read past the arbiter.
pub async fn table(url: &str) -> Vec<Verdict> {
    let mut connection = sqlx::PgConnection::connect(url).await.unwrap();
    let select = sqlx::query_scalar::<_, Vec<u8>>("SELECT body FROM verdicts ORDER BY seq");
    let bodies = select.fetch_all(&mut connection).await.unwrap();
    bodies.iter().map(|body| Verdict::decode(&body[..]).unwrap()).collect()
}

pub fn each_became_final_once(stored: &[Verdict], battles: usize) {
    let mut histories = BTreeMap::<&str, Vec<&Verdict>>::new();
    stored.iter().for_each(|verdict| histories.entry(&verdict.battle_id).or_default().push(verdict));
    assert_eq!(histories.len(), battles);
    for history in histories.values() {
        assert!(history.iter().zip(1..).all(|(verdict, number)| verdict.revision == number), "{history:?}");
        let from = history.iter().position(|verdict| verdict.status().is_final()).expect("it is not final");
        for (at, verdict) in history.iter().enumerate() {
            assert_eq!(verdict.made_final, at == from, "{history:?}");
            let stands = verdict.status() == Status::Settled && verdict.outcome == history[from].outcome;
            assert!(at < from || stands, "{history:?}");
        }
    }
}

pub fn none_announced_is_lost(stored: &[Verdict], announced: &[Verdict]) {
    for verdict in announced {
        let found = stored.binary_search_by_key(&verdict.cursor, |stored| stored.cursor);
        assert_eq!(found.ok().map(|at| &stored[at]), Some(verdict));
    }
}

pub async fn the_watcher_saw_all(stored: &[Verdict], mut watcher: watch::Receiver<Vec<Verdict>>) {
    let last = stored.last().unwrap().cursor;
    let caught_up = watcher.wait_for(|seen| seen.last().is_some_and(|verdict| verdict.cursor >= last));
    let seen = tokio::time::timeout(PATIENCE, caught_up).await.expect("the watcher is stuck").unwrap();
    stored.iter().zip(seen.iter()).for_each(|(stored, seen)| assert_eq!(stored, seen));
}

/// Downloads each record, and rules on it in another process.
pub async fn assessments_are_reproduced(stored: &[Verdict], server: &Server) {
    let latest: BTreeMap<_, _> = stored.iter().map(|verdict| (&*verdict.battle_id, verdict)).collect();
    let (dir, calls) = (tempfile::tempdir().unwrap(), server.calls().await);
    let save = async |id: &str| {
        std::fs::write(dir.path().join(format!("{id}.arb")), download(calls.clone(), id).await.0).unwrap();
    };
    futures::stream::iter(latest.keys()).for_each_concurrent(8, |id| save(id)).await;
    let mut reproduced = BTreeSet::new();
    for fresh in run(&["verify", "--json", text(dir.path())]).json() {
        let verdict = latest[fresh["battle_id"].as_str().unwrap()];
        assert_eq!(fresh["assessment"], serde_json::to_value(&verdict.assessment).unwrap());
        reproduced.insert(&verdict.battle_id);
    }
    assert_eq!(reproduced.len(), latest.len());
}
