//! Reading a page's query.

use std::collections::BTreeMap;
use std::str::FromStr;

use arbiter_proto::limits::NAME_BYTES;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use url::form_urlencoded;

use super::Problem;

/// Room for every filter at its longest. A page repeats its query in each of its links.
const QUERY_BYTES: usize = 4096;

/// A query's values. An empty one is left out, as a form's blank field should be.
#[derive(Clone)]
pub struct Query(BTreeMap<String, String>);

pub fn wrong(detail: String) -> Problem {
    Problem { status: StatusCode::BAD_REQUEST, title: "That address has a mistake", detail }
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = request.uri.query().unwrap_or_default();
        if query.len() > QUERY_BYTES {
            return Err(wrong(format!(
                "Its query is {} bytes long. The limit is {QUERY_BYTES}.",
                query.len()
            )));
        }
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        let values: BTreeMap<_, _> = pairs.filter(|(_, value)| !value.is_empty()).collect();
        match values.values().find(|value| value.trim().len() > NAME_BYTES) {
            Some(long) => Err(wrong(format!(
                "A value is {} bytes long. No id or name passes {NAME_BYTES}.",
                long.len()
            ))),
            None => Ok(Self(values)),
        }
    }
}

impl Query {
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, Problem> {
        let parse = |text: &String| {
            text.parse().map_err(|_| wrong(format!("“{text}” cannot be a value of “{key}”.")))
        };
        self.0.get(key).map(parse).transpose()
    }

    /// The same query, encoded, with one value changed or, if it is empty, removed.
    pub fn with(&self, key: &str, value: impl ToString) -> String {
        let value = value.to_string();
        let others = self.0.iter().map(|(name, value)| (&**name, value)).filter(|(name, _)| *name != key);
        let pairs = others.chain((!value.is_empty()).then_some((key, &value)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }
}
