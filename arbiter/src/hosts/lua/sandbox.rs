//! One battle's Lua state: what scripts can reach from it, and how its failures are told.

use std::cell::OnceCell;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mlua::chunk::ChunkMode;
use mlua::state::{GcGenParams, GcMode};
use mlua::{Error, Function, Lua, LuaOptions, LuaString, MultiValue, Result, StdLib, Table, Value};
use sim_core::{Frame, Level, Sample, Seat, Trace};

use super::meter::{Metered, Passed};
use super::scripts::{HOST_NAME, Scripts};
use super::{Fault, TRACE_BYTES, values};

/// How much of what a game printed last is kept for a fault.
const OUTPUT_BYTES: usize = 2000;
/// The most of an error's message, and again of its traceback, that a fault holds.
const ERROR_BYTES: usize = 1000;
/// The line with which Lua opens a traceback. A coroutine's comes before its resumer's.
const TRACEBACK: &str = "stack traceback:";
/// So many states in a row hash their strings differently, even at one address and in one second.
const STACK_DEPTHS: usize = 251;

/// What the game has handed to the host.
#[derive(Default)]
struct Received {
    output: Vec<u8>,
    /// The caller's sample, while a run lasts.
    sample: Sample,
    /// Where the current frame's entries begin.
    frame_start: usize,
}

impl Received {
    fn print(&mut self, line: &[u8]) {
        self.output.extend_from_slice(&line[line.len().saturating_sub(OUTPUT_BYTES)..]);
        self.output.push(b'\n');
        self.output.drain(..self.output.len().saturating_sub(OUTPUT_BYTES));
    }

    fn trace(&mut self, write: impl FnOnce(&mut Trace)) {
        let trace = &mut self.sample.trace;
        write(trace);
        if trace.bytes.len() > TRACE_BYTES {
            trace.bytes.truncate(self.frame_start);
            trace.level = Level::Off;
        }
    }
}

fn received<T>(lua: &Lua, with: impl FnOnce(&mut Received) -> T) -> T {
    with(&mut lua.app_data_mut().expect("every sandbox has it from the start"))
}

pub struct Sandbox {
    state: Metered,
    scripts: Arc<Scripts>,
    /// What `host.lua` returned.
    bind: Function,
    /// A state that was stopped midway is never entered again.
    fault: OnceCell<Fault>,
}

impl Sandbox {
    pub fn new(scripts: &Arc<Scripts>, memory_bytes: u64) -> std::result::Result<Self, Fault> {
        static STATES: AtomicUsize = AtomicUsize::new(0);
        let build = || {
            let lua = new_state(STATES.fetch_add(1, Ordering::Relaxed) % STACK_DEPTHS)?;
            // As in the stock interpreter. It also keeps less garbage than the incremental mode.
            lua.gc_set_mode(GcMode::Generational(GcGenParams::default()));
            lua.set_app_data(Received::default());
            let bind = load(&lua, &scripts.host)?.call(natives(&lua, Arc::clone(scripts))?)?;
            let state = Metered::new(lua, memory_bytes);
            Ok(Self { state, scripts: Arc::clone(scripts), bind, fault: OnceCell::new() })
        };
        build().map_err(|error: Error| Fault::Game(format!("cannot make a Lua state: {error}")))
    }

    pub fn lua(&self) -> &Lua {
        self.state.lua()
    }

    pub fn run_main(&self) -> Result<Value> {
        load(self.lua(), &self.scripts.main)?.call(())
    }

    /// The loop over these functions of a game, and a function that gives the loop's latest frame.
    pub fn bind(
        &self,
        violations: Option<Function>,
        step: Function,
        outcome: Function,
    ) -> Result<(Function, Function)> {
        self.bind.call((violations, step, outcome))
    }

    /// Sends the trace entries and violations that `run` causes to `sample`.
    pub fn recording<T>(&self, sample: &mut Sample, run: impl FnOnce() -> T) -> T {
        let level = sample.trace.level;
        received(self.lua(), |received| std::mem::swap(&mut received.sample, sample));
        let result = run();
        received(self.lua(), |received| std::mem::swap(&mut received.sample, sample));
        sample.trace.level = level;
        result
    }

    /// Runs the game's code within the limits. `when` completes "the game failed ...".
    pub fn call<T>(
        &self,
        limit: Duration,
        body: impl FnOnce() -> Result<T>,
        when: impl FnOnce() -> String,
    ) -> std::result::Result<T, Fault> {
        if let Some(fault) = self.fault.get() {
            return Err(fault.clone());
        }
        let (result, passed) = self.state.run(limit, body).map_err(Fault::Game)?;
        let (message, traceback) = match result {
            Ok(value) if passed.is_none() => return Ok(value),
            Ok(_) => Default::default(),
            Err(error) => explain(&error),
        };
        let mut text = match passed {
            Some(Passed::Time) => format!("the game passed its limit of {limit:?} of CPU time {}", when()),
            Some(Passed::Memory) => {
                format!(
                    "the game passed its limit of {} bytes of memory {}",
                    self.state.limit_bytes(),
                    when()
                )
            }
            None => format!("the game failed {}: {message}", when()),
        };
        let output = received(self.lua(), |received| String::from_utf8_lossy(&received.output).into_owned());
        for (title, part) in [("stack traceback", traceback), ("last output", output)] {
            if !part.is_empty() {
                text += &format!("\n{title}:\n{}", part.trim_end());
            }
        }
        Err(self.fault.get_or_init(|| Fault::Game(text)).clone())
    }
}

/// Lua seeds its string hashes from the second, the state's address and the stack's address. A
/// state made just after another was freed could share all three, and so its `pairs` order, which
/// would hide a game's dependence on that order. Recursing first moves the stack.
#[inline(never)]
fn new_state(depth: usize) -> Result<Lua> {
    if depth > 0 {
        let mut lua = new_state(depth - 1);
        black_box(&mut lua);
        return lua;
    }
    let libraries = StdLib::COROUTINE | StdLib::MATH | StdLib::STRING | StdLib::TABLE | StdLib::UTF8;
    Lua::new_with(libraries, LuaOptions::default())
}

fn load(lua: &Lua, bytecode: &[u8]) -> Result<Function> {
    lua.load(bytecode).set_mode(ChunkMode::Binary).into_function()
}

/// The functions that `host.lua` is given. Those of a trace are methods, and ignore their object.
fn natives(lua: &Lua, scripts: Arc<Scripts>) -> Result<Table> {
    let script = move |lua: &Lua, name: String| {
        let Some((path, bytecode)) = scripts.module(&name) else { return Ok((None, None)) };
        Ok((Some(load(lua, bytecode)?), Some(path.to_owned())))
    };
    let output = |lua: &Lua, line: LuaString| {
        received(lua, |received| received.print(&line.as_bytes()));
        Ok(())
    };
    let violate = |lua: &Lua, (frame, seat, rule): (Frame, Seat, LuaString)| {
        received(lua, |received| received.sample.violate(frame, seat, &values::excerpt(&rule.as_bytes())));
        Ok(())
    };
    let open_frame = |lua: &Lua, (number, frame): (Frame, LuaString)| {
        received(lua, |received| received.frame_start = received.sample.trace.bytes.len());
        trace(lua, |trace| trace.frame(number, &frame.as_bytes()))
    };
    let note = |lua: &Lua, (_, level, key, rest): (Value, u8, LuaString, MultiValue)| {
        let level = Level::from_number(level);
        if !received(lua, |received| received.sample.trace.wants(level)) {
            return Ok(());
        }
        let (key, values) = (key.to_str()?, values::traced(&rest)?);
        trace(lua, |trace| trace.note(level, &key, &values))
    };
    let draw = |lua: &Lua, (_, site, low, high, value): (Value, LuaString, i32, i32, i32)| {
        let site = site.to_str()?;
        trace(lua, |trace| trace.draw(&site, low, high, value))
    };
    let facts = |lua: &Lua, (_, seat, rest): (Value, Seat, MultiValue)| {
        let values = values::traced(&rest)?;
        trace(lua, |trace| trace.facts(seat, &values))
    };
    let (stopped, within) = Metered::natives(lua)?;
    lua.create_table_from([
        ("script", lua.create_function(script)?),
        ("output", lua.create_function(output)?),
        ("violate", lua.create_function(violate)?),
        ("open_frame", lua.create_function(open_frame)?),
        ("note", lua.create_function(note)?),
        ("draw", lua.create_function(draw)?),
        ("facts", lua.create_function(facts)?),
        ("stopped", stopped),
        ("within", within),
    ])
}

fn trace(lua: &Lua, write: impl FnOnce(&mut Trace)) -> Result<()> {
    received(lua, |received| received.trace(write));
    Ok(())
}

/// An error's message, and its traceback without the host's own frames.
fn explain(error: &Error) -> (String, String) {
    let text = match error {
        Error::RuntimeError(text) => text.clone(),
        other => other.to_string(),
    };
    let (message, traceback) = text.split_once(TRACEBACK).unwrap_or((&text, ""));
    // The unnamed C function and the hook are how the error was raised and handled.
    let noise = ["", TRACEBACK, "\t[C]: in ?", "\t[C]: in hook '?'"];
    let is_games = |line: &&str| !noise.contains(line) && !line.trim_start().starts_with(HOST_NAME);
    let frames = traceback.lines().filter(is_games);
    let cut = |text: &str| text[..text.floor_char_boundary(ERROR_BYTES)].to_owned();
    let message = message.trim_start_matches("runtime error: ").trim_end();
    (cut(message), cut(&frames.collect::<Vec<_>>().join("\n")))
}
