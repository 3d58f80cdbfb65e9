//! The config file. Its keys are the flags of `serve`, and its values become their defaults, so a
//! flag wins over the environment, and that over the file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{CommandFactory, FromArgMatches};

use super::Cli;

pub fn parse() -> Result<Cli> {
    let mut matches = Cli::command().get_matches();
    if let Some(path) =
        matches.subcommand_matches("serve").and_then(|serve| serve.get_one::<PathBuf>("config")).cloned()
    {
        matches = with_file(&path).with_context(|| path.display().to_string())?;
    }
    Ok(Cli::from_arg_matches(&matches)?)
}

fn with_file(path: &Path) -> Result<clap::ArgMatches> {
    let file = std::fs::read_to_string(path)?;
    // The parser's own message quotes the line, which may hold a password.
    let table: toml::Table = file.parse().map_err(|error: toml::de::Error| {
        let before = file.bytes().take(error.span().map_or(0, |span| span.start));
        anyhow!("line {}: {}", before.filter(|&byte| byte == b'\n').count() + 1, error.message())
    })?;
    let mut command = Cli::command();
    let serve = command.find_subcommand("serve").context("there is no `serve` command")?;
    let known: Vec<String> =
        serve.get_arguments().map(|arg| arg.get_id().to_string()).filter(|id| id != "config").collect();
    let is_list = |arg: &&clap::Arg| matches!(arg.get_action(), clap::ArgAction::Append);
    let lists: Vec<String> =
        serve.get_arguments().filter(is_list).map(|arg| arg.get_id().to_string()).collect();
    for (key, value) in table {
        let id = key.to_lowercase().replace('-', "_");
        if !known.contains(&id) {
            bail!("unknown key `{key}`; the keys are {}", known.join(", "));
        }
        let values = match &value {
            toml::Value::Array(values) if lists.contains(&id) => &values[..],
            toml::Value::Array(_) => bail!("`{key}` takes one value, not a list"),
            value => std::slice::from_ref(value),
        };
        let texts = values.iter().map(|value| flag_text(&key, &id, value)).collect::<Result<Vec<_>>>()?;
        command = command.mut_subcommand("serve", |serve| serve.mut_arg(id, |arg| arg.default_values(texts)));
    }
    Ok(command.try_get_matches()?)
}

/// A value as it would follow its flag, if the flag accepts it.
fn flag_text(key: &str, id: &str, value: &toml::Value) -> Result<&'static str> {
    let text: &str = value.as_str().map_or_else(|| value.to_string(), String::from).leak();
    let flag = format!("--{}={text}", id.replace('_', "-"));
    if let Err(error) = Cli::command().try_get_matches_from(["arbiter", "serve", &flag]) {
        let cause = std::error::Error::source(&error)
            .map(ToString::to_string)
            .unwrap_or_else(|| error.kind().to_string());
        bail!("`{key}` cannot be {value}: {cause}");
    }
    Ok(text)
}
