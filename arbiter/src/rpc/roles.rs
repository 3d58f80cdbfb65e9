//! Who may call what.

use arbiter_sdk::security::Role::{self, BattleServer, Operator, Reader};

/// Every role that an arbiter knows.
pub(super) const ANY: &[Role] = &[BattleServer, Reader, Operator];
/// Those who may see verdicts and records.
pub(super) const READERS: &[Role] = &[Reader, Operator];

/// A method that is not listed is the operator's alone, so a new one is never open by oversight.
pub(super) fn of_method(method: &str) -> &'static [Role] {
    match method {
        "Shadow" | "Verify" => &[BattleServer, Operator],
        "GetVerdict" | "ListVerdicts" | "WatchVerdicts" | "GetRecord" | "GetPlayer" => READERS,
        "GetStats" | "ExportSeats" => READERS,
        "ListBuilds" => ANY,
        _ => &[Operator],
    }
}
