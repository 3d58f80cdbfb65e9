//! `arbiter.lua` against sim-core.

use mlua::{Function, Lua, LuaString, Table};
use sim_core::{Digest, Outcome, Reporter, Simulation, Trace};

use super::*;

const CHECKER: &str = "tests/lua/vectors.lua";
const MODULE: &str = "sdk/lua/arbiter.lua";
const VECTORS: &str = "sim-core/vectors.txt";

fn assert_vectors(computed: &str) {
    let published = std::fs::read_to_string(repository(VECTORS)).unwrap();
    computed.lines().zip(published.lines()).for_each(|(computed, published)| assert_eq!(computed, published));
    assert_eq!(computed.lines().count(), published.lines().count());
}

fn with_module() -> Lua {
    let lua = Lua::new();
    lua.globals().set("arbiter", lua.load(repository(MODULE)).eval::<Table>().unwrap()).unwrap();
    lua
}

#[test]
fn the_vectors_hold_in_the_embedded_lua() {
    let lua = Lua::new();
    lua.load("printed = '' function print(line) printed = printed .. line .. '\\n' end").exec().unwrap();
    lua.load(repository(CHECKER)).call::<()>((repository(MODULE), repository(VECTORS))).unwrap();
    assert_vectors(&lua.globals().get::<String>("printed").unwrap());
}

#[test]
#[ignore = "needs lua5.4"]
fn the_vectors_hold_in_the_stock_lua() {
    assert_vectors(&lua54(CHECKER, &[&repository(MODULE), &repository(VECTORS)]));
}

#[test]
fn a_seed_is_exact_or_refused() {
    let lua = with_module();
    let seed =
        |text: &str| lua.load("return arbiter.seed(...)").call::<i64>(text).ok().map(i64::cast_unsigned);
    for text in [
        "0",
        "9007199254740993",
        "18446744073709551615",
        "18446744073709551616",
        "99999999999999999999",
        "-1",
        "",
    ] {
        assert_eq!(seed(text), text.parse().ok(), "{text}");
    }
    assert!(
        lua.load("arbiter.battle_rng(2^63)").exec().unwrap_err().to_string().contains("must be an integer")
    );
}

/// Logs as many overlong entries as its frame's byte says.
struct Chatty;

const CHATTY: &str = "
    local game, bulk = { outcome = function() end, digest = function() return '' end }, {}
    for i = 1, 300 do bulk[i] = 1 << 40 end
    function game.step(_, frame, trace)
      for _ = 1, frame:byte() do trace:note(1, ('k'):rep(300), table.unpack(bulk)) end
      trace:note(2, 'event')
    end
    local level, resuming_at = ...
    local reporter = arbiter.reporter(game, 0, 7, { level = level, resuming_at = resuming_at })
    return function(frame)
      local report = reporter:step({}, frame)
      return report and report.frame, report and report.frames_crc
    end, function(first, last)
      local evidence = reporter:evidence(first, last)
      return evidence.trace, evidence.cut
    end";

impl Simulation for Chatty {
    fn start(_: &Setup) -> Result<Self, String> {
        Ok(Self)
    }

    fn step(&mut self, frame: &[u8], trace: &mut Trace) {
        (0..frame[0]).for_each(|_| trace.note(Level::Sync, &"k".repeat(300), &[1 << 40; 300]));
        trace.note(Level::Events, "event", &[]);
    }

    fn digest(&self) -> Digest {
        Digest::default()
    }

    fn outcome(&self) -> Option<Outcome> {
        None
    }
}

#[test]
fn the_reporter_keeps_and_cuts_what_the_rust_one_does() {
    for (level, resumed, entries, count) in
        [(1, None, 0, 350), (2, Some(10), 1, 20), (1, None, 40, 60), (0, None, 1, 9)]
    {
        let lua = with_module();
        let (step, evidence): (Function, Function) = lua.load(CHATTY).call((level, resumed)).unwrap();
        let fresh = Reporter::new(0, 7).tracing(Level::from_number(level));
        let mut reporter = resumed.into_iter().fold(fresh, Reporter::resuming_at);
        for n in 0..count {
            let frame = [entries, n as u8];
            let expected =
                reporter.step(&mut Chatty, &frame).map_or((None, None), |r| (Some(r.frame), r.frames_crc));
            assert_eq!(step.call::<(_, _)>(lua.create_string(frame).unwrap()).ok(), Some(expected));
        }
        for first in 0..count + 15 {
            let (trace, cut): (LuaString, bool) = evidence.call((first, first + 4)).unwrap();
            let expected = reporter.evidence(first, first + 4);
            assert!(
                trace.as_bytes() == expected.trace && cut == expected.cut,
                "{entries} entries, from {first}"
            );
        }
    }
}
