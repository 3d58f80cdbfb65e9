//! Each way in which a script can fail.

use std::time::Duration;

use super::*;

const BRIEF: Duration = Duration::from_millis(30);
const SMALL: u64 = 4 << 20;

fn brief() -> Limits {
    Limits { start: BRIEF, run: BRIEF, ..Limits::default() }
}

fn small() -> Limits {
    Limits { memory_bytes: SMALL, ..Limits::default() }
}

fn in_step(body: &str, limits: Limits) -> Result<Sample, Fault> {
    let helpers = "local function spin() while true do end end
                   local function closing() return setmetatable({}, { __close = spin }) end";
    one_frame(&format!("{helpers} function game.step(_, _, trace) {body} end"), limits)
}

#[test]
fn a_fault_tells_its_frame_traceback_and_output_and_spares_other_battles() {
    for (mode, byte, limits, cause) in [
        ("error", 251, Limits::default(), "game.lua:17: the dragon has no lair"),
        ("loop", 252, brief(), "limit of 30ms of CPU time"),
        ("memory", 253, small(), "limit of 4194304 bytes of memory"),
    ] {
        let game = lua::open(&repository("tests/lua/faulty"), "game.lua", limits).unwrap();
        let start = |mode: &str| game.start(&Setup { mode: mode.into(), ..setup(2, 0) }, None, false);
        let output = format!("last output:\nabout to commit\t{mode}");
        let (mut healthy, mut sick) = (start("").unwrap(), start(mode).unwrap());

        let parts = [cause, "at frame 50", "stack traceback:", "'commit'", &output];
        let text = assert_fault(step(&mut *sick, 1, &[[0]; 60], Level::Off), &parts);
        assert!(!text.contains("[host]") && !text.contains("[C]: in hook"), "{text}");
        assert_eq!(sick.save(), Ok(None));
        assert_eq!(step(&mut *sick, 61, &[[0]], Level::Off).err(), Some(Fault::Game(text)));
        assert_fault(start(&format!("start_{mode}")), &[cause, "as it started", &output]);

        assert_eq!(step(&mut *healthy, 1, &[[0]; 60], Level::Off).unwrap().stepped, 60);
        assert_fault(step(&mut *healthy, 61, &[[0], [byte]], Level::Off), &[cause, "at frame 62"]);
    }
}

#[test]
fn no_loop_escapes_the_time_limit() {
    for body in [
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "xpcall(error, spin)",
        "local function again() return again() end again()",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "coroutine.wrap(function() while true do pcall(coroutine.wrap(spin)) end end)()",
        "local next = coroutine.wrap(function() while true do coroutine.yield() end end) while true do next() end",
        "local _ <close> = closing() spin()",
        "local _ <close> = closing() error('x')",
        "coroutine.wrap(function() local _ <close> = closing() spin() end)()",
        "local c = coroutine.create(function() local _ <close> = closing() coroutine.yield() end)
         coroutine.resume(c) coroutine.close(c)",
        "error(setmetatable({}, { __tostring = spin }))",
        "getmetatable('').__tostring = spin spin()",
        "table.sort({ 1, 2 }, spin)",
        "while true do load(spin) end",
        "while true do print('x') trace:wants(1) end",
    ] {
        assert_fault(in_step(body, brief()), &["of CPU time at frame 1"]);
    }
    let error = open_files(&[("game.lua", "while true do end")], brief()).err().unwrap();
    assert!(error.contains("of CPU time as game.lua loaded"), "{error}");
}

#[test]
fn a_loop_in_a_coroutine_is_located() {
    assert_fault(in_step("coroutine.wrap(function() spin() end)()", brief()), &["upvalue 'spin'"]);
}

#[test]
fn finalizers_never_run() {
    let body = "setmetatable({}, { __gc = spin }) collectgarbage()
                local late = { __gc = false } kept = setmetatable({}, late) late.__gc = spin";
    assert_eq!(in_step(body, brief()).unwrap().stepped, 1);
}

#[test]
fn waiting_for_the_processor_is_not_charged() {
    use rustix::time::{ClockId, clock_gettime};
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let limit = Duration::from_millis(100);
    // With more spinners than cores, a limit on wall time would stop each of them early.
    std::thread::scope(|scope| {
        for _ in 0..(4 * std::thread::available_parallelism().unwrap().get()).min(64) {
            scope.spawn(|| {
                assert_fault(in_step("spin()", Limits { run: limit, ..Limits::default() }), &["CPU time"]);
                assert!(cpu_time() >= limit);
            });
        }
    });
}

#[test]
fn a_battle_is_limited_on_whichever_thread_steps_it() {
    let game = lua::open(&repository("tests/lua/faulty"), "game.lua", brief()).unwrap();
    let mut battle = game.start(&setup(2, 0), None, false).unwrap();
    let stepping = std::thread::spawn(move || step(&mut *battle, 1, &[[252]], Level::Off));
    assert_fault(stepping.join().unwrap(), &["CPU time"]);
}

#[test]
fn running_out_of_memory_cannot_be_caught() {
    for body in [
        "pcall(string.rep, 'x', 1 << 30)",
        "pcall(function() local t = {} for i = 1, 1e9 do t[i] = i end end)",
        "coroutine.resume(coroutine.create(function() local t while true do t = { t } end end))",
    ] {
        assert_fault(in_step(body, small()), &["bytes of memory at frame 1"]);
    }
}

#[test]
fn garbage_does_not_count_against_the_memory_limit() {
    let body = "collectgarbage('stop') local kept = ('x'):rep(1 << 10):rep(1 << 10)
                for i = 1, 50 do local _ = kept .. i end";
    assert_eq!(in_step(body, small()).unwrap().stepped, 1);
}

#[test]
fn endless_recursion_is_an_error() {
    assert_fault(
        in_step("local function f() return 1 + f() end f()", Limits::default()),
        &["stack overflow"],
    );
    let through_c = "local function f() ('x'):gsub('x', f) end f()";
    assert_fault(in_step(through_c, Limits::default()), &["stack overflow"]);
}

#[test]
fn a_faults_text_is_bounded() {
    let body = "for i = 1, 1000 do print('line', i) end error(('é'):rep(1e5))";
    let text = assert_fault(in_step(body, Limits::default()), &["éé", "stack traceback", "line\t1000"]);
    assert!(text.len() <= 4096, "{}", text.len());
}

#[test]
fn a_wrong_value_names_its_function_and_cause() {
    let returning = |name: &str, value: &str| format!("function game.{name}() return {value} end");
    let facts = |value| format!("game.spec = 'fact a more 0\\nfact b more 0' {}", returning("facts", value));
    let outcome = |seat: &str| returning("outcome", &format!("{{ {{ result = 'win' }}, {seat} }}"));
    for (changes, cause) in [
        (returning("start", ""), "`start` gave nil"),
        (returning("digest", "12"), "`digest` gave the integer 12"),
        (returning("digest", "('x'):rep(33)"), "`digest` gave 33 bytes"),
        (facts("1, 4 / 2"), "`facts` gave the float 2.0 as fact 2"),
        (facts("{ 1, 2 }"), "`facts` gave a table as fact 1"),
        (facts("1"), "`facts` gave 1 values; it must be the 2"),
        (returning("outcome", "true"), "`outcome` gave true"),
        (outcome(""), "a list of 1 for 2 seats"),
        (outcome("{ result = 'won' }"), "the string \"won\" as seat 1's result"),
        (outcome("{ result = 'win', rank = -1 }"), "the integer -1 as seat 1's rank"),
        (outcome("{ result = 'win', values = { loot = 0.5 } }"), "the float 0.5 as seat 1's loot"),
        ("function game.violations(_, _, found) found(2, 'x') end".into(), "a seat from 0 to 1"),
        ("function game.step(_, _, trace) trace:note(1, 'k', 1, 0.5) end".into(), "the float 0.5 as value 2"),
    ] {
        assert_fault(one_frame(&changes, Limits::default()), &[cause]);
    }
    let game = open_files(&[("game.lua", &script(&returning("save", "{}")))], Limits::default()).unwrap();
    assert_fault(game.start(&setup(1, 0), None, false).unwrap().save(), &["`save` gave a table"]);
}
