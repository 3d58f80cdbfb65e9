//! The console in headless Chromium. `ARBITER_TEST_SHOTS` names a folder for screenshots.

use std::path::Path;

use arbiter::bots::{Plan, Scenario, play};
use arbiter_proto::event::Kind;
use arbiter_proto::*;
use arena::Mode;
use serde_json::json;
use sim_core::{Simulation, Trace};

use crate::chromium::Chromium;
use crate::console::{HOSTILE_IDS, link};
use crate::harness::*;
use crate::keys::*;

/// Checks the open page on a laptop and on a phone.
fn look(browser: &Chromium, name: &str) {
    for (width, scheme, paper) in [(390, "dark", "rgb(16, 19, 25)"), (1200, "light", "rgb(245, 246, 248)")] {
        browser.emulate(width, scheme);
        if let Some(folder) = std::env::var_os("ARBITER_TEST_SHOTS") {
            std::fs::write(Path::new(&folder).join(format!("{name}-{width}.png")), browser.screenshot())
                .unwrap();
        }
        let seen = browser.eval(
            "[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor,
              document.querySelectorAll('main script, main img').length,
              document.querySelector('.pending')?.checkVisibility() ?? false]",
        );
        assert_eq!(seen, json!([width, paper, 0, false]), "{name}");
    }
    assert_eq!(browser.complaints(), json!([]), "{name}");
}

/// Five minutes of brawl with 100 seats, of which one reports too much HP for a while.
fn crowd() -> Vec<Event> {
    let seat =
        |seat| Seat { player_id: format!("玩家{seat}"), platform: "android".into(), ..Seat::default() };
    let (battle_id, game, build) = ("crowd".into(), "brawl-lua".into(), "1".into());
    let seats = (0..100).map(seat).collect();
    let setup = Setup { battle_id, game, build, frame_us: 33_333, seats, ..Setup::default() };
    let mut game = arbiter_starters::Brawl::start(&setup.for_game(None)).unwrap();
    let (mut events, mut dice) = (vec![setup.into()], sim_core::CosmeticRng::new(1));
    for frame in 1..=9000 {
        let inputs: Vec<u8> = (0..100).map(|_| u8::from(dice.chance(1))).collect();
        game.step(&inputs, &mut Trace::default());
        events.push(Frames { first: frame, frames: vec![inputs] }.into());
        for seat in (0..100).filter(|_| frame % 30 == 0) {
            let mut facts = Vec::new();
            game.facts(seat, &mut facts);
            facts[0] += if seat == 77 && (3000..3400).contains(&frame) { 30 } else { 0 };
            events.push(Report { seat, frame, facts, ..Report::default() }.into());
        }
    }
    [events, vec![End::default().into()]].concat()
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn each_kind_of_battle_is_explained_on_a_laptop_and_a_phone() {
    use Scenario::*;
    let games = tempfile::tempdir().unwrap();
    run(&["games", "new", "--lang", "lua", text(games.path())]).ok();
    let (server, browser) = (Server::start(&["--games", text(games.path())]), Chromium::start());
    let open = |path: &str| browser.open(&format!("http://{}{path}", server.admin));
    open("/");
    look(&browser, "empty");
    for (scenario, mode, words) in [
        (Quitter, Mode::Team, "left at"),
        (GodMode, Mode::Duel, "The first difference favours this player"),
        (ExtraRandom, Mode::Duel, "draw fx/spark"),
        (ForgedResult, Mode::Duel, "No bug in the game can produce this"),
        (WrongShadow, Mode::Duel, "This battle is on hold"),
    ] {
        let verdict = server.verify(&play(&Plan::new(scenario, mode, "demo")).unwrap().events).await.unwrap();
        browser.follow("[type=search]", Some(&verdict.battle_id));
        assert_says(browser.eval("document.body.innerText").as_str().unwrap(), &[words]);
        assert_eq!(
            browser.eval("document.querySelector('.plot .l-shadow').getBoundingClientRect().width > 900"),
            true
        );
        look(&browser, &scenario.to_string());
    }

    server.verify(&crowd()).await.unwrap();
    open("/battle?id=crowd");
    assert_eq!((browser.texts("a.lane").len(), browser.texts("#facts h2 bdi")), (100, vec!["玩家77".into()]));
    look(&browser, "crowd");
    browser.follow("a.lane[href*='seat=5#']", None);
    assert_eq!(
        (browser.texts("#facts h2 bdi"), browser.texts(".plot circle").len()),
        (vec!["玩家5".into()], 0)
    );

    browser.follow("nav [href=battles]", None);
    look(&browser, "list");
    browser.follow("[name=game]", Some("brawl-lua"));
    assert_eq!(browser.texts(".battles td:first-child a"), ["crowd"]);
    browser.follow(".brand", None);
    look(&browser, "overview");
    server.verify(&honest_duel(1)).await.unwrap();
    eventually(|| (browser.texts("#ruled") == ["7"]).then_some(()));
    drop(server);
    eventually(|| (browser.eval("document.querySelector('#stale').checkVisibility()") == true).then_some(()));
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn markup_and_chinese_stay_text_through_every_link() {
    let (server, browser) = (Server::start(&[]), Chromium::start());
    let open = |path: &str| browser.open(&format!("http://{}{path}", server.admin));
    let events = edit(&battle(Scenario::GodMode, Mode::Team, 1).events, |kind| {
        if let Kind::Telemetry(telemetry) = kind {
            telemetry.labels.insert("device".into(), "<img src=x>华为".into());
        }
        true
    });
    for id in HOSTILE_IDS {
        let players = [id, "张三丰", HOSTILE_IDS[2], &"W".repeat(200)];
        let events = with_setup(&named(&events, id), |setup| {
            for (seat, player) in setup.seats.iter_mut().zip(players) {
                (seat.player_id, seat.platform) = (player.into(), id.into());
            }
        });
        server.verify(&events).await.unwrap();
        open(&link("battles?player", id));
        assert_eq!(browser.texts("h1"), [id]);
        browser.follow(".battles td a", None);
        assert_eq!(browser.texts("#ruling code"), [id]);
        assert_eq!(browser.texts("#seats .who a"), players);
        assert_eq!(
            browser.eval("fetch(document.querySelector('#ruling .button').href).then(it => it.status)"),
            200
        );
        browser.follow("#seats .who a", None);
        assert_eq!(browser.texts("h1"), [id]);
    }
    let held = with_setup(&named(&events, "held"), |setup| setup.build = HOSTILE_IDS[2].into());
    server.verify(&held).await.unwrap();
    for (name, path) in [
        ("hostile-battle", &*link("battle?id", HOSTILE_IDS[5])),
        ("hostile-player", &link("battles?player", HOSTILE_IDS[2])),
        ("hostile-build", "/battle?id=held"),
        ("hostile-overview", "/"),
    ] {
        open(path);
        look(&browser, name);
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_password_is_asked_for_once() {
    let (keys, browser) = (Keys::new(), Chromium::start());
    let server = keys.serve("--tokens tokens");
    // WebDriver cannot type into the browser's own prompt, but this answers the same challenge.
    browser.open(&format!("http://me:{}@{}/", token("reader"), server.admin));
    browser.open(&format!("http://{}/battles", server.admin));
    assert_eq!(browser.texts("h1"), ["Battles"]);
    look(&browser, "password");
}
