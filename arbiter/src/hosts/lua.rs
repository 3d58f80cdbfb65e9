//! Lua 5.4 games: a folder of scripts, compiled once, and a sandboxed state for each battle.

mod meter;
mod sandbox;
mod scripts;
mod values;
mod watchdog;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mlua::{Function, MultiValue, Table, Value};
use sim_core::{Ask, Sample, Setup, Spec};

use self::sandbox::Sandbox;
use self::scripts::Scripts;
use self::values::{describe, wrong};
use super::{Fault, Game, Instance, Limits};

/// The most trace that one run yields. The frame that passes it and those after are not traced.
pub const TRACE_BYTES: usize = 16 << 20;

/// Compiles every script under `dir`, and runs `main`, a path within it, for the game's table.
pub fn open(dir: &Path, main: &str, limits: Limits) -> Result<Arc<dyn Game>, String> {
    let scripts = Arc::new(Scripts::compile(dir, main)?);
    let declared = Sandbox::new(&scripts, limits.memory_bytes).and_then(|sandbox| {
        sandbox.call(limits.start, || Ok(Calls::load(&sandbox)?.1), || format!("as {main} loaded"))
    });
    let spec: Spec = declared.map_err(|fault| fault.to_string())?.parse()?;
    Ok(Arc::new(LuaGame { scripts, spec: spec.into(), limits }))
}

struct LuaGame {
    scripts: Arc<Scripts>,
    spec: Arc<Spec>,
    limits: Limits,
}

/// The game's functions, within one state.
struct Calls {
    start: Function,
    load: Option<Function>,
    /// The host's loop over the game's `violations`, `step` and `outcome`.
    run: Function,
    /// The frame that the loop last began.
    frame: Function,
    digest: Function,
    final_digest: Option<Function>,
    facts: Option<Function>,
    save: Option<Function>,
}

impl Calls {
    /// Runs the main script. Returns its functions and the text of its spec.
    fn load(sandbox: &Sandbox) -> mlua::Result<(Self, String)> {
        let game = match sandbox.run_main()? {
            Value::Table(game) => game,
            other => return Err(wrong("the main script", describe(&other), "the game's table")),
        };
        let required = |name| {
            let missing = || mlua::Error::runtime(format!("the game's table has no function `{name}`"));
            function(&game, name)?.ok_or_else(missing)
        };
        let spec = match game.get("spec")? {
            Value::Nil => String::new(),
            Value::String(text) => text.to_string_lossy(),
            other => return Err(wrong("`spec`", describe(&other), "a string")),
        };
        let (run, frame) =
            sandbox.bind(function(&game, "violations")?, required("step")?, required("outcome")?)?;
        let calls = Self {
            start: required("start")?,
            load: function(&game, "load")?,
            run,
            frame,
            digest: required("digest")?,
            final_digest: function(&game, "final_digest")?,
            facts: function(&game, "facts")?,
            save: function(&game, "save")?,
        };
        Ok((calls, spec))
    }
}

fn function(game: &Table, name: &str) -> mlua::Result<Option<Function>> {
    match game.get(name)? {
        Value::Nil => Ok(None),
        Value::Function(function) => Ok(Some(function)),
        other => Err(wrong(&format!("the game's `{name}`"), describe(&other), "a function")),
    }
}

/// The game's functions and its state at the start, or its reason for refusing.
fn begin(
    sandbox: &Sandbox,
    setup: &Setup,
    saved: Option<&[u8]>,
) -> mlua::Result<Result<(Calls, Value), String>> {
    let (lua, calls) = (sandbox.lua(), Calls::load(sandbox)?.0);
    let table = values::setup(lua, setup)?;
    let (name, answer): (_, (Value, Value)) = match (saved, &calls.load) {
        (None, _) => ("`start`", calls.start.call(table)?),
        (Some(saved), Some(load)) => ("`load`", load.call((table, lua.create_string(saved)?))?),
        (Some(_), None) => return Ok(Err("this game cannot load a saved state".into())),
    };
    match answer {
        (Value::Nil | Value::Boolean(false), Value::String(why)) => Ok(Err(values::excerpt(&why.as_bytes()))),
        (state @ (Value::Nil | Value::Boolean(false)), _) => {
            Err(wrong(name, describe(&state), "the battle's state, or nil and a reason"))
        }
        (state, _) => {
            // What loading left behind would otherwise stay with every idle battle.
            lua.gc_collect()?;
            Ok(Ok((calls, state)))
        }
    }
}

impl Game for LuaGame {
    fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    fn start(&self, setup: &Setup, saved: Option<&[u8]>, _alone: bool) -> Result<Box<dyn Instance>, Fault> {
        let sandbox = Sandbox::new(&self.scripts, self.limits.memory_bytes)?;
        let begun =
            sandbox.call(self.limits.start, || begin(&sandbox, setup, saved), || "as it started".into())?;
        let (calls, state) = begun.map_err(Fault::Refused)?;
        let (seats, facts) = (setup.seats.len() as u32, self.spec.facts.len());
        Ok(Box::new(Running { calls, state, sandbox, seats, facts, limit: self.limits.run }))
    }
}

struct Running {
    calls: Calls,
    state: Value,
    sandbox: Sandbox,
    seats: u32,
    /// For each seat.
    facts: usize,
    limit: Duration,
}

impl Running {
    fn take(&self, ask: &Ask<'_>, sample: &mut Sample) -> mlua::Result<()> {
        let Self { calls, state, .. } = self;
        let frames = self.sandbox.lua().create_string(ask.frames.0)?;
        let (stepped, outcome) = self.sandbox.recording(sample, || {
            calls.run.call::<(u32, Value)>((state, self.seats, frames, ask.first, ask.level as u8))
        })?;
        sample.stepped = stepped;
        sample.outcome = values::outcome(outcome, self.seats)?;
        sample.digest = values::digest("`digest`", calls.digest.call(state)?)?;
        if ask.final_digest || sample.outcome.is_some() {
            sample.final_digest = match &calls.final_digest {
                Some(final_digest) => values::digest("`final_digest`", final_digest.call(state)?)?,
                None => sample.digest,
            };
        }
        for seat in 0..self.seats {
            let facts = calls.facts.as_ref().map(|facts| facts.call::<MultiValue>((state, seat)));
            values::facts(facts.transpose()?.unwrap_or_default(), self.facts, &mut sample.facts)?;
        }
        Ok(())
    }
}

impl Instance for Running {
    fn step(&mut self, ask: Ask<'_>, sample: &mut Sample) -> Result<(), Fault> {
        sample.clear();
        sample.trace.level = ask.level;
        let when = || format!("at frame {}", self.calls.frame.call(()).unwrap_or(ask.first));
        self.sandbox.call(self.limit, || self.take(&ask, sample), when)
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let Some(save) = &self.calls.save else { return Ok(None) };
        let saved = || match save.call(&self.state)? {
            Value::Nil => Ok(None),
            Value::String(bytes) => Ok(Some(bytes.as_bytes().to_vec())),
            other => Err(wrong("`save`", describe(&other), "a string or nil")),
        };
        self.sandbox.call(self.limit, saved, || "as it saved".into())
    }
}
