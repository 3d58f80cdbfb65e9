//! Statistics over many battles: figures for groups of seats, and each seat's as CSV.

mod export;
mod figures;
mod groups;
mod seats;

use futures::stream::BoxStream;

pub use export::export;
pub use figures::SHARES;
pub use groups::groups;

use crate::store::StoreError;

/// A long job. Each item is some milliseconds of work, and holds the messages that came of it.
pub type Steps<T> = BoxStream<'static, Result<Vec<T>, StoreError>>;
