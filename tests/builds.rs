//! A games folder whose builds come, change and are broken.

use std::fs;
use std::path::{Path, PathBuf};

use arbiter_proto::{Reason, Status};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::brawl::*;
use crate::harness::*;

fn listed(server: &Server, folder: &str) -> Option<Value> {
    server.json(&["games", "list"]).into_iter().find(|build| build["folder"] == folder)
}

#[tokio::test]
async fn a_new_build_is_picked_up_and_the_battles_that_waited_for_it_are_ruled() {
    let games = tempdir().unwrap();
    starter(games.path(), "lua", "old");
    let server = Server::start(&["--games", text(games.path())]);
    let (old, waiting, straddling) =
        (honest("old", "old"), honest("new", "waiting"), honest("new", "straddling"));
    assert_eq!(live(&server, &waiting).await.reason(), Reason::UnknownBuild);
    let mut stream = server.stream().await;
    [&old, &straddling].iter().for_each(|events| stream.send(events, 0..50));
    stream.resume(&straddling).await;

    starter(games.path(), "lua", "new");
    let settled = |id| {
        eventually(|| {
            server.json(&["verdicts", "show", id]).pop().filter(|verdict| verdict["status"] == "settled")
        })
    };
    assert_eq!(settled("waiting")["revision"], 2);
    for events in [&old, &straddling] {
        stream.send(events, 50..events.len());
        stream.verdict().await;
    }
    assert_eq!([&settled("old")["revision"], &settled("straddling")["revision"]], [1, 2]);
}

#[tokio::test]
async fn changed_content_under_a_used_name_is_refused_and_live_battles_keep_the_old() {
    let games = tempdir().unwrap();
    let script = starter(games.path(), "lua", "game").join("game.lua");
    let (args, original) = (["--games", text(games.path())], fs::read_to_string(&script).unwrap());
    let server = Server::start(&args);
    let first = listed(&server, "game").unwrap();
    fs::write(&script, format!("-- not used yet\n{original}")).unwrap();
    eventually(|| {
        listed(&server, "game")
            .filter(|build| build["refused"] == "" && build["identity"] != first["identity"])
    });

    let (events, mut stream) = (honest("game", "live"), server.stream().await);
    live(&server, &honest("game", "first")).await;
    stream.send(&events, 0..50);
    stream.resume(&events).await;
    fs::write(&script, &original).unwrap();
    let refused = |server: &Server| {
        listed(server, "game").filter(|build| build["refused"].to_string().contains("other content"))
    };
    eventually(|| refused(&server));
    stream.send(&events, 50..events.len());
    assert_eq!(stream.verdict().await.status(), Status::Settled);

    let server = server.crash_and_restart(&args);
    assert!(refused(&server).is_some());
    assert_says(&live(&server, &honest("game", "later")).await.summary, &["Held", "other content"]);
}

#[test]
fn a_broken_build_is_refused_with_the_reason() {
    let games = tempdir().unwrap();
    let manifest = |folder: &Path, from: &str, to: &str| rewrite(&folder.join("build.toml"), from, to);
    let halve = |file: PathBuf| fs::write(&file, &fs::read(&file).unwrap()[..1000]).unwrap();
    type Damage<'a> = &'a dyn Fn(&Path);
    let cases: [(&str, Damage<'_>, &str); 10] = [
        (
            "windows",
            &|f| {
                fs::write(
                    f.join("build.toml"),
                    "\u{feff}game = \"windows\"\r\n\r\nbuild = \"1\"\r\nhost = \"Lua\"\r\n",
                )
                .unwrap()
            },
            "",
        ),
        (
            "balance",
            &|f| rewrite(&f.join("game.lua"), "= 100", "= 90"),
            "samples/first.jsonl: the build does not match seat 0",
        ),
        ("half-script", &|f| halve(f.join("arbiter.lua")), "arbiter.lua"),
        ("half-sample", &|f| halve(f.join("samples/first.jsonl")), "cut"),
        ("no-script", &|f| fs::remove_file(f.join("game.lua")).unwrap(), "game.lua is missing"),
        ("no-manifest", &|f| fs::remove_file(f.join("build.toml")).unwrap(), "build.toml"),
        ("typo", &|f| manifest(f, "main", "mian"), "mian"),
        ("number", &|f| manifest(f, "\"1\"", "1.10"), "in quotes"),
        ("escape", &|f| manifest(f, "game.lua", "../typo/game.lua"), "outside"),
        ("hash", &|f| manifest(f, "host", "content_hash = \"00\"\nhost"), "incomplete or altered"),
    ];
    let scratch = TempDir::new().unwrap();
    cases.iter().for_each(|(name, damage, _)| damage(&starter(games.path(), "lua", name)));
    let list = finish(
        command(&["games", "list", "--json", "--games", text(games.path())]).env("TMPDIR", scratch.path()),
    )
    .json();
    for (name, _, reason) in cases {
        let refused = list.iter().find(|build| build["folder"] == name).unwrap()["refused"].as_str().unwrap();
        assert!(refused.contains(reason) && refused.is_empty() == reason.is_empty(), "{name}: {refused}");
    }
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
}
