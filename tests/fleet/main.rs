//! Replicas on a real PostgreSQL, under faults. Each test starts a cluster of its own, so each is
//! ignored unless asked for; `.ci/postgres` runs the short ones.

#[expect(dead_code, reason = "it is shared with the other suite")]
#[path = "../harness/mod.rs"]
mod harness;

mod chaos;
mod checks;
mod filler;
mod load;
mod outages;
mod pages;
mod postgres;
mod proxy;
mod scale;
mod soak;
mod starting;

/// A test's size or seed, from the environment.
fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}
