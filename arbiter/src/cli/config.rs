//! The config file. Its keys are the flags of `serve`, and its values become their defaults, so a
//! flag wins over the environment, and that over the file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, ValueHint};

use super::Cli;
use crate::toml_file;

pub fn parse() -> Result<Cli> {
    let mut matches = Cli::command().get_matches();
    if let Some(path) =
        matches.subcommand_matches("serve").and_then(|serve| serve.get_one::<PathBuf>("config")).cloned()
    {
        matches = with_file(&path).with_context(|| path.display().to_string())?;
    }
    refuse_idle_games(&matches)?;
    Ok(Cli::from_arg_matches(&matches)?)
}

/// A conflict declared to clap would also refuse `ARBITER_GAMES`, which a shell may keep for other commands.
fn refuse_idle_games(matches: &ArgMatches) -> Result<()> {
    let is_typed = |flag| {
        matches.ids().any(|id| id == flag) && matches.value_source(flag) == Some(ValueSource::CommandLine)
    };
    ensure!(
        !(is_typed("games") && is_typed("server")),
        "--games cannot be used with --server: a server runs the builds in its own games folder"
    );
    matches.subcommand().map_or(Ok(()), |(_, inner)| refuse_idle_games(inner))
}

fn with_file(path: &Path) -> Result<ArgMatches> {
    let mut command = Cli::command();
    let serve = command.find_subcommand("serve").context("there is no `serve` command")?;
    let flags: Vec<Arg> = serve.get_arguments().filter(|arg| arg.get_id() != "config").cloned().collect();
    for (key, value) in toml_file::read(path)? {
        let Some(flag) = flags.iter().find(|flag| *flag.get_id() == key) else {
            let known: Vec<_> = flags.iter().map(|flag| flag.get_id().as_str()).collect();
            bail!("unknown key `{key}`; the keys are {}", known.join(", "));
        };
        let values = match &value {
            toml::Value::Array(values) if matches!(flag.get_action(), ArgAction::Append) => &values[..],
            toml::Value::Array(_) => bail!("`{key}` takes one value, not a list"),
            value => std::slice::from_ref(value),
        };
        let texts = values.iter().map(|value| flag_text(flag, value)).collect::<Result<Vec<_>>>()?;
        command =
            command.mut_subcommand("serve", |serve| serve.mut_arg(key, |arg| arg.default_values(texts)));
    }
    Ok(command.try_get_matches()?)
}

/// A value as it would follow its flag, if the flag accepts it.
fn flag_text(flag: &Arg, value: &toml::Value) -> Result<&'static str> {
    let (key, mut text) =
        (flag.get_id().as_str(), value.as_str().map_or_else(|| value.to_string(), String::from));
    if flag.get_value_hint() == ValueHint::AnyPath {
        text = toml_file::path(&text).with_context(|| format!("`{key}`"))?;
    }
    let flag = format!("--{}={text}", key.replace('_', "-"));
    if let Err(error) = Cli::command().try_get_matches_from(["arbiter", "serve", &flag]) {
        let cause = std::error::Error::source(&error)
            .map(ToString::to_string)
            .unwrap_or_else(|| error.kind().to_string());
        bail!("`{key}` cannot be {value}: {cause}");
    }
    Ok(text.leak())
}
