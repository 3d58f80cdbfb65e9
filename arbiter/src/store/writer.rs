//! Running the statements of a write.
//!
//! The pool hands each SQLite statement to another thread and waits for it, which for a verdict's ten
//! costs more than running them. So verdicts go through a connection that runs on its caller's thread.

use rusqlite::types::{ToSqlOutput, ValueRef};
use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::{AnyConnection, AssertSqlSafe, Row as _, ValueRef as _, query};

/// A statement's argument.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Number(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// A row that a statement returned.
pub(super) struct Row(Vec<rusqlite::types::Value>);

impl Row {
    pub fn get<T: rusqlite::types::FromSql>(&self, column: usize) -> sqlx::Result<T> {
        T::column_result((&self.0[column]).into()).map_err(|error| sqlx::Error::Decode(error.into()))
    }
}

/// A connection in a transaction.
pub(super) enum Writer<'a> {
    Pooled(&'a mut AnyConnection),
    /// It blocks instead of waiting.
    Direct(&'a mut rusqlite::Connection),
}

impl Writer<'_> {
    /// Runs a statement whose arguments are written `$1`, `$2` and so on.
    pub async fn run(&mut self, sql: &str, values: &[Value<'_>]) -> sqlx::Result<Vec<Row>> {
        match self {
            Self::Direct(connection) => run_directly(connection, sql, values).map_err(failure),
            Self::Pooled(connection) => {
                let bound = values.iter().fold(query(AssertSqlSafe(sql)), |query, value| match *value {
                    Value::Number(number) => query.bind(number),
                    Value::Text(text) => query.bind(text),
                    Value::Bytes(bytes) => query.bind(bytes),
                });
                bound.fetch_all(&mut **connection).await?.iter().map(pooled_row).collect()
            }
        }
    }

    /// The first column of the statement's last row, if it returns any.
    pub async fn number(&mut self, sql: &str, values: &[Value<'_>]) -> sqlx::Result<Option<i64>> {
        self.run(sql, values).await?.last().map(|row| row.get(0)).transpose()
    }
}

fn pooled_row(row: &AnyRow) -> sqlx::Result<Row> {
    let cell = |column| match row.try_get_raw(column)?.type_info().kind() {
        AnyTypeInfoKind::Text => row.try_get::<String, _>(column).map(Into::into),
        AnyTypeInfoKind::Blob => row.try_get::<Vec<u8>, _>(column).map(Into::into),
        _ => row.try_get::<i64, _>(column).map(Into::into),
    };
    (0..row.len()).map(cell).collect::<Result<_, _>>().map(Row)
}

fn run_directly(
    connection: &rusqlite::Connection,
    sql: &str,
    values: &[Value<'_>],
) -> rusqlite::Result<Vec<Row>> {
    // SQLite numbers `$2` by where it first appears, and `?2` by its digits.
    let mut statement = connection.prepare_cached(&sql.replace('$', "?"))?;
    let values = values.iter().map(|value| {
        ToSqlOutput::Borrowed(match *value {
            Value::Number(number) => ValueRef::Integer(number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
        })
    });
    let columns = 0..statement.column_count();
    let read = |row: &rusqlite::Row<'_>| columns.clone().map(|column| row.get(column)).collect();
    statement.query_map(rusqlite::params_from_iter(values), read)?.map(|cells| cells.map(Row)).collect()
}

pub(super) fn failure(error: rusqlite::Error) -> sqlx::Error {
    sqlx::Error::Io(std::io::Error::other(error))
}
