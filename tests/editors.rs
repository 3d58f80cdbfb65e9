//! Files as people and Windows editors save them.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tempfile::tempdir;

use crate::brawl::{rewrite, starter};
use crate::harness::*;
use crate::keys::token;

type Editor = fn(&str) -> Vec<u8>;

const EDITORS: [Editor; 3] = [
    |text| text.into(),
    |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

/// With a byte-order mark, CRLF, trailing spaces and blank lines.
fn save_as(editor: Editor, file: &Path, text: &str) {
    fs::write(file, editor(&format!("\u{feff}{}", text.replace('\n', "  \r\n\r\n")))).unwrap();
}

fn resave(editor: Editor, file: &Path) {
    save_as(editor, file, &fs::read_to_string(file).unwrap());
}

#[test]
fn a_lua_build_its_record_and_its_trace_read_as_the_clean_ones_do() {
    for editor in EDITORS {
        let games = tempdir().unwrap();
        let folder = starter(games.path(), "lua", "game");
        let (sample, printed) = (folder.join("samples/first.jsonl"), games.path().join("printed.trace"));
        let on_sample =
            |args: &[&str]| run(&[args, &[text(&sample), "--games", text(games.path())]].concat());
        rewrite(&sample, "player-0", "玩家 🎲");
        let (clean, trace) = (on_sample(&["verify"]).ok(), on_sample(&["trace"]).ok());
        assert_says(&clean, &["settled", "玩家 🎲"]);

        let main = folder.join("Rules/Main.LUA");
        fs::create_dir(folder.join("Rules")).unwrap();
        fs::rename(folder.join("game.lua"), &main).unwrap();
        [&main, &folder.join("arbiter.lua"), &sample].iter().for_each(|file| resave(editor, file));
        let manifest = "Game = \"game\"\nBUILD = \"1\"\nhost = \"Lua\"\nmain = '.\\Rules\\Main.LUA'\nrun-time = \"9s\"\n";
        save_as(editor, &folder.join("build.toml"), manifest);
        assert_eq!(on_sample(&["verify"]).ok(), clean);

        save_as(editor, &printed, &trace);
        assert_says(&on_sample(&["diff", text(&printed)]).ok(), &["no difference"]);
    }
}

#[test]
fn the_config_and_the_tokens_read_as_the_clean_ones_do() {
    for editor in EDITORS {
        let dir = Arc::new(tempdir().unwrap());
        let at = |name| dir.path().join(name);
        fs::create_dir(at("keys")).unwrap();
        let config = "Listen = \"127.0.0.1:0\"\nadmin = \"127.0.0.1:0\"\ndata = 'state\\数据'\ntokens = \"keys\\\\tokens\"\n";
        save_as(editor, &at("arbiter.toml"), config);
        save_as(editor, &at("keys/tokens"), &format!("# 支持\nReader {}\n", token("reader")));
        save_as(editor, &at("mine"), &format!("{}\n", token("reader")));
        let server =
            Server::spawn(command(&["serve", "--config", "arbiter.toml"]).current_dir(&*dir), dir.clone());
        assert!(at("state/数据/arbiter.db").exists());
        server.run(&["verdicts", "list"]).fails_with(&["needs a token"]);
        server.run(&["verdicts", "list", "--token-file", text(&at("mine"))]).ok();
    }
}

#[test]
fn an_ambiguous_config_is_refused_with_the_cause() {
    let dir = tempdir().unwrap();
    for (config, cause) in [
        (&br#"data = "state\db""#[..], "write paths with /"),
        (br#"data = "state\new""#, "write paths with /"),
        (br"data = 'C:\arbiter'", "Windows drive"),
        (b"data = 'a'\nData = 'b'", "set twice"),
        (b"data = 'caf\xe9'", "UTF-8"),
    ] {
        // Should the line be accepted, this one keeps a server from starting.
        fs::write(dir.path().join("a.toml"), [config, b"\nunknown = 1"].concat()).unwrap();
        finish(command(&["serve", "--config", "a.toml"]).current_dir(&dir)).fails_with(&["a.toml", cause]);
    }
}

#[test]
fn a_file_named_in_other_letter_case_refuses_its_build() {
    let games = tempdir().unwrap();
    let names = [("build.toml", "Build.toml"), ("game.lua", "Game.lua"), ("samples", "Samples")];
    for (index, (right, wrong)) in names.iter().enumerate() {
        let folder = starter(games.path(), "lua", &format!("game-{index}"));
        fs::rename(folder.join(right), folder.join(wrong)).unwrap();
    }
    let builds = run(&["games", "list", "--json", "--games", text(games.path())]).json();
    let reasons: Vec<_> =
        builds.iter().filter(|build| build["folder"] != "").map(|build| &build["refused"]).collect();
    let expected = names
        .map(|(right, wrong)| Value::from(format!("letter case matters: {wrong} must be named {right}")));
    assert_eq!(reasons, expected.each_ref());
}
