//! The TOML files that people write, often on Windows: the config, and builds' manifests.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

const BACKSLASHES: &str = "between double quotes a backslash begins an escape, so write paths with /";

/// The file's table, with its keys in lower case and `_` for `-`.
pub fn read(path: &Path) -> Result<toml::Table> {
    let text = arbiter_proto::text::read(path)?;
    // The parser's own message quotes the line, which may hold a password.
    let written: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let index = before.filter(|&byte| byte == b'\n').count();
        let has_backslash = text.lines().nth(index).is_some_and(|line| line.contains('\\'));
        let hint = if has_backslash { format!("; {BACKSLASHES}") } else { String::new() };
        anyhow!("line {}: {}{hint}", index + 1, error.message())
    })?;
    let mut table = toml::Table::new();
    for (key, value) in written {
        let earlier = table.insert(key.to_lowercase().replace('-', "_"), value);
        ensure!(earlier.is_none(), "`{key}` is set twice, in different spellings");
    }
    Ok(table)
}

/// A path from such a file, with `/` between its parts.
pub fn path(written: &str) -> Result<String> {
    // "data\new" is valid TOML, and holds a line break.
    ensure!(!written.contains(char::is_control), "{written:?} holds a control character; {BACKSLASHES}");
    let path = written.replace('\\', "/");
    ensure!(path.get(1..3) != Some(":/"), "{written} is on a Windows drive; give its path on this machine");
    Ok(path)
}
