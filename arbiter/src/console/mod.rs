//! The console: read-only pages about battles and players. Their markup is in `templates/`.
//!
//! An id is always a query's value and never a part of a path, where a browser would act on `..`.
//! Links are relative, so a proxy can put the console under any prefix.

mod battle;
mod chart;
mod list;
mod network;
mod overview;
mod plot;
mod replay;
mod request;
mod words;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use tokio::sync::Semaphore;

use crate::engine::Engine;
use crate::store::StoreError;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
struct Console {
    engine: Arc<Engine>,
    /// Places for replays.
    replays: Arc<Semaphore>,
}

/// Every page. Whoever serves them must decide who may ask.
pub fn routes(engine: Arc<Engine>) -> Router {
    let asset = |kind, text: &'static str| get(([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(overview::page))
        .route("/battles", get(list::page))
        .route("/search", get(list::search))
        .route("/battle", get(battle::page))
        .route("/record", get(battle::record))
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/refresh.js", asset("text/javascript", include_str!("assets/refresh.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(async || Problem::not_found("No such page", "The console has nothing at this address."))
        .layer(map_response(async |mut response: Response| {
            for (name, value) in HEADERS {
                response.headers_mut().insert(name, HeaderValue::from_static(value));
            }
            response
        }))
        .with_state(Console { engine, replays: Semaphore::new(replay::AT_ONCE).into() })
}

/// Why there is no page, as a page.
#[derive(Template)]
#[template(path = "problem.html")]
pub struct Problem {
    status: StatusCode,
    title: &'static str,
    detail: String,
}

impl Problem {
    fn not_found(title: &'static str, detail: impl Into<String>) -> Self {
        Self { status: StatusCode::NOT_FOUND, title, detail: detail.into() }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        let detail = format!("Try again in a moment. The cause: {error}.");
        Self { status: StatusCode::SERVICE_UNAVAILABLE, title: "The database did not answer", detail }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Html(self.to_string())).into_response()
    }
}

type Page = Result<Response, Problem>;

fn show(page: impl Template) -> Page {
    Ok(Html(page.to_string()).into_response())
}
