//! Talking to a server.

use anyhow::Result;
use arbiter_proto::{ListVerdictsRequest, Status, Verdict, Worded};
use arbiter_sdk::{Address, Calls};
use clap::Args;

use super::access::Caller;

pub const DEFAULT: &str = "127.0.0.1:7700";

#[derive(Args)]
pub struct Server {
    /// The arbiter's gRPC address
    #[arg(long, env = "ARBITER_SERVER", value_name = "ADDR", default_value = DEFAULT)]
    server: Address,
    #[command(flatten)]
    caller: Caller,
}

impl Server {
    pub async fn connect(&self) -> Result<Calls> {
        Ok(self.caller.at(&self.server)?.connect().await?)
    }
}

#[derive(Args, Default, PartialEq)]
pub struct Filter {
    /// Only battles with this status: incomplete, held, settled or void
    #[arg(long, value_parser = Status::from_word)]
    pub status: Option<Status>,
    /// Only battles of this game
    #[arg(long)]
    pub game: Option<String>,
    /// Only battles whose setup names this build
    #[arg(long)]
    pub build: Option<String>,
    /// Only battles with this player
    #[arg(long, value_name = "ID")]
    pub player: Option<String>,
}

impl Filter {
    /// Up to `limit` matching verdicts, newest first, each reduced by `keep`.
    pub async fn fetch<T>(
        &self,
        calls: &mut Calls,
        with_record: bool,
        limit: usize,
        keep: impl Fn(Verdict) -> T,
    ) -> Result<Vec<T>> {
        let mut request = ListVerdictsRequest {
            status: self.status.unwrap_or_default().into(),
            game: self.game.clone().unwrap_or_default(),
            build: self.build.clone().unwrap_or_default(),
            player_id: self.player.clone().unwrap_or_default(),
            with_record,
            ..ListVerdictsRequest::default()
        };
        let mut kept = Vec::new();
        while kept.len() < limit {
            request.limit = (limit - kept.len()).try_into().unwrap_or(u32::MAX);
            let page = calls.list_verdicts(request.clone()).await?.into_inner().verdicts;
            let Some(last) = page.last() else { break };
            request.before_cursor = last.cursor;
            kept.extend(page.into_iter().map(&keep));
        }
        Ok(kept)
    }

    /// The battles named or, if none is, all that match.
    pub async fn choose(
        &self,
        calls: &mut Calls,
        named: Vec<String>,
        with_record: bool,
    ) -> Result<Vec<String>> {
        match (named.is_empty(), *self == Self::default()) {
            (false, true) => Ok(named),
            (true, false) => {
                let battles = self.fetch(calls, with_record, usize::MAX, |verdict| verdict.battle_id).await?;
                if battles.is_empty() {
                    eprintln!("No battle matches.");
                }
                Ok(battles)
            }
            _ => anyhow::bail!("choose battles either by id, or by --status, --game, --build or --player"),
        }
    }
}
