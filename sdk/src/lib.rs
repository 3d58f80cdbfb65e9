//! The battle server's client for the arbiter.
//!
//! Nothing here waits on the network except the verdict. Events are batched, and kept until a
//! verdict covers them, so a lost connection or a lost arbiter costs only time.
//!
//! ```no_run
//! use std::time::Duration;
//! use arbiter_sdk::proto::{Claim, Report, Seat, Setup, Status};
//! use arbiter_sdk::{Client, News};
//!
//! # async fn relay(ticks: Vec<(Vec<u8>, Vec<Report>)>, claims: Vec<Claim>) -> Result<(), Box<dyn std::error::Error>> {
//! let arbiter = Client::new(["127.0.0.1:7700"])?;
//! let seat = |id: &str, team| Seat { player_id: id.into(), team, ..Seat::default() };
//! let mut battle = arbiter.open(Setup {
//!     battle_id: "ranked-81".into(),
//!     game: "arena".into(), build: "1.0".into(), mode: "duel".into(),
//!     seed: 0x9f2c_11d0_77ab_3e05, frame_us: 33_333,
//!     seats: vec![seat("p1", 0), seat("p2", 1)],
//!     ..Setup::default()
//! })?;
//! for (frame, reports) in ticks {
//!     battle.frame(&frame);
//!     reports.into_iter().for_each(|report| battle.report(report));
//!     if let Some(News::Decided(_)) = battle.try_news() {
//!         break;
//!     }
//! }
//! claims.into_iter().for_each(|claim| battle.claim(claim));
//! let verdict = battle.end(Duration::from_secs(60)).await?;
//! if verdict.status() == Status::Settled {
//!     println!("pay out {:?}", verdict.outcome);
//! }
//! # Ok(()) }
//! ```

mod battle;
mod calls;
mod client;
pub mod kits;
mod link;
mod log;
mod redial;
mod relay;
mod roster;
pub mod security;

pub use arbiter_proto as proto;
pub use battle::{Battle, News, Unsettled};
pub use calls::{Address, BadAddress, Calls, Transport, verify};
pub use client::Client;
