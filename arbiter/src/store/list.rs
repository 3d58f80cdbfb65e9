//! The query behind a filtered list.
//!
//! It is worded so that only one index can serve it. Left to choose, both databases take a filter's
//! rows to be spread evenly over time, and read the whole table to find those of last year's build.

use std::ops::Range;

use arbiter_proto::{ListVerdictsRequest, Status, Verdict};
use sqlx::any::AnyArguments;
use sqlx::query::QueryScalar;
use sqlx::{Any, AssertSqlSafe, query_scalar};

use super::read::{PAGE, is_full, page};
use super::{Store, StoreError, sought, timed};

/// The most battles that [`Store::browse`] looks at for one page.
pub const WINDOW: i64 = 10_000;

/// A page of a list, and where to go on from.
#[derive(Clone, Debug, Default)]
pub struct Browsed {
    /// Newest first.
    pub verdicts: Vec<Verdict>,
    /// The cursor for the next page, unless there can be no more.
    pub next: Option<i64>,
}

enum Value {
    Text(String),
    Number(i64),
}

type Condition = (&'static str, Value);
type Scalar<'q, T> = QueryScalar<'q, Any, T, AnyArguments>;

fn bind<'q, T>(query: Scalar<'q, T>, (_, value): &Condition) -> Scalar<'q, T> {
    match value {
        Value::Text(text) => query.bind(text.clone()),
        Value::Number(number) => query.bind(*number),
    }
}

/// The columns to match, with the one likely to leave the fewest rows first. The player is apart.
fn conditions(filter: &ListVerdictsRequest) -> Vec<Condition> {
    let text = |column, text: &str| (!text.is_empty()).then(|| (column, Value::Text(sought(text))));
    let number = |column, number: i64| (number != 0).then_some((column, Value::Number(number)));
    let mut conditions = [
        number("status", filter.status.into()),
        number("has_record", filter.with_record.into()),
        text("build", &filter.build),
        text("game", &filter.game),
    ];
    if filter.status() == Status::Settled {
        conditions.rotate_left(1);
    }
    conditions.into_iter().flatten().collect()
}

fn limit(filter: &ListVerdictsRequest) -> u32 {
    if filter.limit == 0 { 100 } else { filter.limit.min(PAGE) }
}

fn before(filter: &ListVerdictsRequest) -> i64 {
    if filter.before_cursor == 0 { i64::MAX } else { filter.before_cursor }
}

/// The range of cursors from `$1` to just before `$2`, and its order, in the index of the column
/// whose value is `$3`.
fn scan(lead: Option<&Condition>) -> (String, String) {
    match lead {
        Some((column, _)) => (
            format!("({column}, seq) >= ($3, $1) AND ({column}, seq) < ($3, $2)"),
            format!("{column} DESC, seq DESC"),
        ),
        None => ("seq >= $1 AND seq < $2".into(), "seq DESC".into()),
    }
}

/// The conditions' values follow the cursors, and then the player if there is one.
fn sql(conditions: &[Condition], has_player: bool, player_leads: bool, limit: u32) -> String {
    let seats = format!("FROM seats WHERE player_id = ${}", conditions.len() + 3);
    let (mut clauses, order) = match player_leads {
        true => (
            format!("battle_id IN (SELECT battle_id {seats}) AND (seq >= $1 AND seq < $2) IS TRUE"),
            "seq + 0 DESC".into(),
        ),
        false => scan(conditions.first()),
    };
    // `IS TRUE` keeps a condition from using its index.
    for (n, (column, _)) in (3..).zip(conditions).skip((!player_leads).into()) {
        clauses += &format!(" AND ({column} = ${n}) IS TRUE");
    }
    if has_player && !player_leads {
        // PostgreSQL would answer `EXISTS` by reading all of the player's seats.
        clauses += &format!(" AND (SELECT 1 {seats} AND seats.battle_id = battles.battle_id LIMIT 1) = 1");
    }
    format!(
        "SELECT body FROM verdicts WHERE seq IN
         (SELECT seq FROM battles WHERE {clauses} ORDER BY {order} LIMIT {limit}) ORDER BY seq DESC"
    )
}

impl Store {
    /// A page of battles' latest verdicts, newest first.
    pub async fn list(&self, filter: &ListVerdictsRequest) -> Result<Vec<Verdict>, StoreError> {
        self.select(filter, &conditions(filter), 0..before(filter), !filter.player_id.is_empty()).await
    }

    /// As [`list`](Self::list), for someone who waits: it looks at no more than [`WINDOW`] battles,
    /// so a page that is not the last can be short. `with_finding` keeps those that ever had one.
    pub async fn browse(
        &self,
        filter: &ListVerdictsRequest,
        with_finding: bool,
    ) -> Result<Browsed, StoreError> {
        let (mut conditions, before) = (conditions(filter), before(filter));
        conditions.extend(with_finding.then_some(("had_finding", Value::Number(1))));
        let has_player = !filter.player_id.is_empty();
        let player_leads = has_player && !self.has_many_seats(&filter.player_id).await?;
        let floor = match player_leads || !has_player && conditions.len() < 2 {
            true => 0,
            false => self.lead_with_rarest(&mut conditions, before).await?,
        };
        let verdicts = self.select(filter, &conditions, floor..before, player_leads).await?;
        let last = verdicts.last().filter(|_| is_full(&verdicts, limit(filter))).map(|last| last.cursor);
        Ok(Browsed { verdicts, next: last.or((floor > 0).then_some(floor)) })
    }

    async fn has_many_seats(&self, player_id: &str) -> Result<bool, StoreError> {
        let select = "SELECT seat FROM seats WHERE player_id = $1 ORDER BY battle_id LIMIT 1 OFFSET $2";
        let select = query_scalar::<_, i64>(select).bind(sought(player_id)).bind(WINDOW);
        Ok(timed(select.fetch_optional(&self.pool)).await?.is_some())
    }

    /// Puts first the condition whose window reaches furthest back, and returns the cursor that it
    /// reaches: 0 if that is all the way.
    async fn lead_with_rarest(&self, conditions: &mut [Condition], before: i64) -> Result<i64, StoreError> {
        let mut furthest = i64::MAX;
        for index in 0..conditions.len().max(1) {
            let lead = conditions.get(index);
            let (range, order) = scan(lead);
            let select =
                format!("SELECT seq FROM battles WHERE {range} ORDER BY {order} LIMIT 1 OFFSET {WINDOW} - 1");
            let select = query_scalar(AssertSqlSafe(select)).bind(0i64).bind(before);
            let floor =
                timed(lead.into_iter().fold(select, bind).fetch_optional(&self.pool)).await?.unwrap_or(0);
            if floor < furthest && index > 0 {
                conditions.swap(0, index);
            }
            furthest = furthest.min(floor);
        }
        Ok(furthest)
    }

    async fn select(
        &self,
        filter: &ListVerdictsRequest,
        conditions: &[Condition],
        cursors: Range<i64>,
        player_leads: bool,
    ) -> Result<Vec<Verdict>, StoreError> {
        let player =
            (!filter.player_id.is_empty()).then(|| ("player_id", Value::Text(sought(&filter.player_id))));
        let sql = sql(conditions, player.is_some(), player_leads, limit(filter));
        let select = query_scalar(AssertSqlSafe(sql)).bind(cursors.start).bind(cursors.end);
        page(conditions.iter().chain(&player).fold(select, bind).fetch(&self.pool)).await
    }
}
