//! The query behind a filtered list.
//!
//! It is worded so that only one index can serve it. Left to choose, both databases take a filter's
//! rows to be spread evenly over time, and read the whole table to find those of last year's build.

use arbiter_proto::{ListVerdictsRequest, Status, Verdict};
use sqlx::{AssertSqlSafe, query_scalar};

use super::read::{PAGE, page};
use super::{Store, StoreError, sought};

enum Value {
    Text(String),
    Number(i64),
}

/// The columns to match, with the one likely to leave the fewest rows first. The player is apart.
fn conditions(filter: &ListVerdictsRequest) -> Vec<(&'static str, Value)> {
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

/// `$1` is the cursor. The columns' values follow, and then the player if there is one.
fn sql(columns: &[&str], has_player: bool, limit: u32) -> String {
    let (lead, order, led) = match columns.first() {
        _ if has_player => {
            let seats = format!("SELECT battle_id FROM seats WHERE player_id = ${}", columns.len() + 2);
            (format!("battle_id IN ({seats}) AND (seq < $1) IS TRUE"), "seq + 0 DESC".into(), 0)
        }
        Some(column) => {
            (format!("({column}, seq) < ($2, $1) AND {column} >= $2"), format!("{column} DESC, seq DESC"), 1)
        }
        None => ("seq < $1".into(), "seq DESC".into(), 0),
    };
    // `IS TRUE` keeps a condition from using its index.
    let rest = (2..).zip(columns).skip(led).map(|(n, column)| format!(" AND ({column} = ${n}) IS TRUE"));
    let rest: String = rest.collect();
    format!(
        "SELECT body FROM verdicts WHERE seq IN
         (SELECT seq FROM battles WHERE {lead}{rest} ORDER BY {order} LIMIT {limit}) ORDER BY seq DESC"
    )
}

impl Store {
    /// A page of battles' latest verdicts, newest first.
    pub async fn list(&self, filter: &ListVerdictsRequest) -> Result<Vec<Verdict>, StoreError> {
        let (columns, mut values): (Vec<_>, Vec<_>) = conditions(filter).into_iter().unzip();
        let has_player = !filter.player_id.is_empty();
        values.extend(has_player.then(|| Value::Text(sought(&filter.player_id))));
        let limit = if filter.limit == 0 { 100 } else { filter.limit.min(PAGE) };
        let before = if filter.before_cursor == 0 { i64::MAX } else { filter.before_cursor };
        let select = query_scalar(AssertSqlSafe(sql(&columns, has_player, limit))).bind(before);
        let select = values.into_iter().fold(select, |select, value| match value {
            Value::Text(text) => select.bind(text),
            Value::Number(number) => select.bind(number),
        });
        page(select.fetch(&self.pool)).await
    }
}
