//! Builds of the starter game, and battles of it.

use std::fs;
use std::path::{Path, PathBuf};

use arbiter_proto::*;
use arbiter_starters::Brawl;
use sim_core::{Reporter, Simulation};

use crate::harness::*;

/// `games new`, for a game named `name`. Returns its folder.
pub fn starter(games: &Path, language: &str, name: &str) -> PathBuf {
    let path = [std::env::var("WASM_RUST_BIN"), std::env::var("PATH")]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(":");
    let mut new = command(&["games", "new", "--lang", language, text(games), "--game", name]);
    finish(new.env("PATH", path).env_remove("CARGO_TARGET_DIR")).ok();
    games.join(name)
}

pub fn rewrite(file: &Path, from: &str, to: &str) {
    let before = fs::read_to_string(file).unwrap();
    assert!(before.contains(from), "{before}");
    fs::write(file, before.replace(from, to)).unwrap();
}

/// A brawl between native clients, of which seat 1's is handed to `tamper` before each frame.
pub fn brawl(
    game: &str,
    id: &str,
    frame: impl Fn(u32) -> Vec<u8>,
    tamper: impl Fn(u32, &mut Brawl),
) -> Vec<Event> {
    let seats = ["a", "b"].map(|id| Seat { player_id: id.into(), ..Seat::default() }).into();
    let setup = Setup {
        battle_id: id.into(),
        game: game.into(),
        build: "1".into(),
        seed: u64::MAX - 2,
        frame_us: 1,
        seats,
        ..Setup::default()
    };
    let mut clients =
        [0, 1].map(|seat| (Brawl::start(&setup.for_game(Some(seat))).unwrap(), Reporter::new(seat, 30)));
    let mut events: Vec<Event> = vec![setup.into()];
    for number in 1.. {
        events.push(Frames { first: number, frames: vec![frame(number)] }.into());
        tamper(number, &mut clients[1].0);
        for (seat, (game, reporter)) in (0..).zip(&mut clients) {
            events.extend(reporter.step(game, &frame(number)).map(|report| Report::of(seat, report).into()));
            events.extend((number == 120).then(|| Evidence::of(seat, reporter.evidence(91, 120)).into()));
        }
        if clients[0].0.outcome().is_some() {
            break;
        }
    }
    events.extend(
        (0..)
            .zip(&clients)
            .filter_map(|(seat, (game, reporter))| Some(Claim::of(seat, reporter.claim(game)?).into())),
    );
    events.push(End::default().into());
    events
}

pub fn strikes(_: u32) -> Vec<u8> {
    vec![1, 1]
}

pub fn honest(game: &str, id: &str) -> Vec<Event> {
    brawl(game, id, strikes, |_, _| ())
}

pub async fn live(server: &Server, events: &[Event]) -> Verdict {
    let mut stream = server.stream().await;
    stream.send_all(events);
    stream.verdict().await
}
