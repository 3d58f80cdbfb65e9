//! What scripts can and cannot reach, and what they are given.

use std::collections::BTreeSet;

use sim_core::trace::Entries;

use super::*;

#[track_caller]
fn holds(checks: &str) {
    let sample = one_frame(&format!("function game.step() {checks} end"), Limits::default());
    assert_eq!(sample.map(|sample| sample.stepped), Ok(1));
}

/// The digests of battles that are started one after another, each freed before the next.
fn digests(game: &dyn Game, setup: &Setup, count: usize) -> Vec<sim_core::Digest> {
    let digest =
        |_| step(&mut *game.start(setup, None, false).unwrap(), 1, &[[0]; 60], Level::Off).unwrap().digest;
    (0..count).map(digest).collect()
}

#[test]
fn the_machine_is_out_of_reach() {
    holds(
        "assert(not (io or os or debug or dofile or loadfile or package.loadlib or package.searchers))
         for _, name in ipairs({ 'io', 'os', 'debug', '../game', '/etc/passwd' }) do assert(not pcall(require, name)) end
         assert(select(2, load(string.dump(function() end), 'dumped', 'b')):find('binary chunk'))
         assert(load('return type')() == type and load('return x', 'text', 't', { x = 4 })() == 4)",
    );
}

#[test]
fn wrapped_functions_behave_as_the_stock_ones() {
    holds(
        "local double = coroutine.wrap(function(a) while true do a = coroutine.yield(2 * a, nil) end end)
         assert(double(1) == 2 and select('#', double(4)) == 2)
         local thread = coroutine.create(function() xpcall(function() coroutine.yield(1) end, print) error({ 7 }) end)
         assert(select(2, coroutine.resume(thread)) == 1 and select(2, coroutine.resume(thread))[1] == 7)
         assert(not coroutine.resume(thread) and not pcall(coroutine.resume, 1) and not pcall(coroutine.close, coroutine.running()))
         local closed
         assert(not pcall(coroutine.wrap(function()
           local _ <close> = setmetatable({}, { __close = function() closed = true end })
           error('no')
         end)) and closed)
         assert(select(2, xpcall(error, function(e) return e + 1 end, 1)) == 2)
         local meta = { __gc = print, __index = { x = 1 } }
         assert(setmetatable({}, meta).x == 1 and meta.__gc == print and getmetatable(setmetatable({}, nil)) == nil)",
    );
}

#[test]
fn require_finds_the_folders_scripts_once() {
    let main =
        script("function game.digest() return require('rules.combat').name .. require('rules') .. loads end");
    let files = [
        ("game.lua", &*format!("\u{feff}{}", main.replace('\n', "\r\n"))),
        ("rules/combat.lua", "#!/usr/bin/lua\nloads = (loads or 0) + 1 return { name = ... }"),
        ("rules/init.lua", "return '+' .. require('rules.combat').name"),
        (".git/broken.lua", "?"),
    ];
    let game = open_files(&files, Limits::default()).unwrap();
    // A second battle has its own globals.
    assert!(
        digests(&*game, &setup(1, 0), 2).iter().all(|digest| &digest[..] == b"rules.combat+rules.combat1")
    );
}

#[test]
fn a_broken_build_is_refused_with_the_reason() {
    for (name, text, reason) in [
        ("other.lua", "", "the main script \"game.lua\" is not"),
        ("game.lua", "\nlocal = 1", "game.lua:2:"),
        ("game.lua", "\x1bLuaT", "binary chunk"),
        ("game.lua", "", "the main script gave nil"),
        ("game.lua", "require('gone')", "game.lua:1: module 'gone' is not among"),
        ("game.lua", &script("game.digest = nil"), "no function `digest`"),
        ("game.lua", &script("game.save = true"), "`save` gave true; it must be a function"),
        ("game.lua", &script("game.spec = {}"), "`spec` gave a table"),
        ("game.lua", &script("game.spec = 'fact hp'"), "the spec line \"fact hp\""),
    ] {
        let error = open_files(&[(name, text)], Limits::default()).err().unwrap();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn the_setup_arrives_whole() {
    let checks = script(
        "function game.start(s)
           assert(s.seed == 0xfffffffffffffffd and math.type(s.seed) == 'integer' and s.config == '\\0\\xff')
           return nil, table.concat({ s.build, s.mode, s.frame_us, s.viewpoint, s.seats[2].id, s.seats[2].team }, ' ')
         end",
    );
    let (build, mode, config) = ("b".into(), "m".into(), vec![0, 255]);
    let setup = Setup { build, mode, config, viewpoint: Some(0), ..setup(2, u64::MAX - 2) };
    let game = open_files(&[("game.lua", &checks)], Limits::default()).unwrap();
    assert_eq!(game.start(&setup, None, false).err(), Some(Fault::Refused("b m 33333 0 p1 1".into())));
}

#[test]
fn optional_functions_are_optional() {
    let changes = "function game.final_digest() return 'last' end
                   function game.outcome() return { { result = 'win' }, { result = 'loss' } } end";
    let game = open_files(&[("game.lua", &script(changes))], Limits::default()).unwrap();
    let mut battle = game.start(&setup(2, 0), None, false).unwrap();
    let sample = step(&mut *battle, 1, &[[0]], Level::Off).unwrap();
    assert_eq!((sample.stepped, &sample.final_digest[..], battle.save()), (0, &b"last"[..], Ok(None)));
    assert!(matches!(game.start(&setup(2, 0), Some(b""), false), Err(Fault::Refused(_))));
}

#[test]
fn math_random_is_the_same_in_every_battle() {
    let changes = "local early = math.random(0)
                   function game.digest() math.randomseed() return string.pack('jj', early, math.random(0)) end";
    let game = open_files(&[("game.lua", &script(changes))], Limits::default()).unwrap();
    let battles: Vec<_> = (0..4).map(|_| game.start(&setup(1, 0), None, false).unwrap()).collect();
    let digest = |mut battle: Box<dyn Instance>| step(&mut *battle, 1, &[[0]], Level::Off).unwrap().digest;
    assert_eq!(battles.into_iter().map(digest).collect::<BTreeSet<_>>().len(), 1);
}

#[test]
fn pairs_order_differs_between_states_made_one_after_another() {
    let game = lua::open(&repository("tests/lua/faulty"), "game.lua", Limits::default()).unwrap();
    let distinct = |mode: &str| {
        BTreeSet::from_iter(digests(&*game, &Setup { mode: mode.into(), ..setup(2, 0) }, 30)).len()
    };
    assert_eq!(distinct(""), 1);
    assert!(distinct("pairs") >= 25);
}

#[test]
fn an_overlong_trace_is_cut_between_frames() {
    let changes = "local bulk = {} for i = 1, 255 do bulk[i] = 1 << 40 end
                   function game.step(_, _, trace)
                     for _ = 1, 1000 do trace:note(1, ('k'):rep(255), table.unpack(bulk)) end
                   end";
    let game = open_files(
        &[("game.lua", &script(changes))],
        Limits { run: Limits::default().start, ..Limits::default() },
    );
    let mut battle = game.unwrap().start(&setup(1, 0), None, false).unwrap();
    let sample = step(&mut *battle, 1, &[[0]; 10], Level::Sync).unwrap();
    let whole = lua::TRACE_BYTES / (11 + 1000 * (3 + 255 + 8 * 255));
    assert_eq!((sample.stepped, Entries(&sample.trace.bytes).count()), (10, whole * 1001));
    assert_eq!(Entries(&step(&mut *battle, 11, &[[0]], Level::Sync).unwrap().trace.bytes).count(), 1001);
}
