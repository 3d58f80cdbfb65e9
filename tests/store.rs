//! What must hold on either database.

use arbiter_proto::*;
use tonic::Code;

use crate::harness::*;

#[test]
fn servers_can_create_one_database_at_the_same_moment() {
    let data = std::sync::Arc::new(tempfile::tempdir().unwrap());
    database_for(data.path());
    let servers = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| Server::on(data.clone(), "127.0.0.1:0", &[])))
            .map(|t| t.join().unwrap())
    });
    servers[0].run(&["bots", "--seconds", "5"]).ok();
    assert!(servers.iter().all(|server| server.json(&["verdicts", "list"]).len() == 1));
}

#[tokio::test]
async fn a_name_with_nul_in_it_finds_nothing() {
    let server = Server::start(&[]);
    let verdict = server.verify(&honest_duel("nul")).await.unwrap();
    let (mut calls, id) = (server.calls().await, || format!("{}\0", verdict.battle_id));
    let player_id = format!("{}\0", verdict.seats[0].player_id);
    let errors = [
        calls.get_verdict(GetVerdictRequest { battle_id: id(), revision: 0 }).await.unwrap_err(),
        calls.get_record(GetRecordRequest { battle_id: id() }).await.unwrap_err(),
        calls.rerule(ReruleRequest { battle_id: id(), ..Default::default() }).await.unwrap_err(),
        calls.get_player(GetPlayerRequest { player_id }).await.unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.code() == Code::NotFound), "{errors:?}");
    let filter = ListVerdictsRequest { game: "arena\0".into(), ..Default::default() };
    assert_eq!(calls.list_verdicts(filter).await.unwrap().into_inner().verdicts, []);

    let held = with_setup(&honest_duel("held"), |setup| setup.build = "unheard-of".into());
    let (battle_id, status) = (server.verify(&held).await.unwrap().battle_id, Status::Void.into());
    let request = ResolveRequest { battle_id, status, reason: "a\0b".into(), ..Default::default() };
    assert!(calls.resolve(request).await.unwrap().into_inner().verdict.unwrap().made_final);
    assert_eq!(server.metric("arbiter_store_errors_total"), 0.0);
}

#[test]
fn a_mistyped_database_url_is_not_quoted() {
    let help = finish(serve().arg("--help").env("ARBITER_DATABASE", "postgres://me:sesame@127.0.0.1/x")).ok();
    assert!(help.contains("ARBITER_DATABASE") && !help.contains("sesame"));

    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "log = \"info\"\ndatabase = postgres://me:sesame@127.0.0.1/x\n").unwrap();
    for (flag, value, hint) in [
        ("--database", "", "postgres://USER"),
        ("--database", "mysql://me:sesame@127.0.0.1/x", "postgres://USER"),
        ("--database", "postgres://me:sesame/2@127.0.0.1/x", "percent-encode"),
        ("--database", "postgres://127.0.0.1:1/sesame@127.0.0.1/x", "percent-encode"),
        ("--database", "postgres://127.0.0.1:1/x?sslpassword=sesame", "parameter"),
        ("--config", text(config.path()), "line 2"),
    ] {
        let ran = finish(serve().args([flag, value]));
        assert!(!ran.err.contains("sesame"), "{}", ran.err);
        ran.fails_with(&[hint]);
    }
}

#[tokio::test]
async fn every_mix_of_filters_pages_through_the_right_verdicts() {
    let (server, events, mut all) = (Server::start(&[]), honest_duel("mix"), Vec::new());
    for number in 0..24 {
        let events = with_setup(&events, |setup| {
            setup.battle_id = number.to_string();
            setup.game = ["arena", "arena", "Arena", "arena2"][number % 4].into();
            setup.build = ["1.0", "0.9", "1.0.1"][number % 3].into();
            setup.seats[0].player_id = format!("p{}", number % 5);
        });
        all.insert(0, server.verify(&events).await.unwrap());
    }
    let mut calls = server.calls().await;
    for mix in 0..48 {
        let pick = |bit: u32, text: &str| if mix & bit == 0 { String::new() } else { text.into() };
        let status = [Status::Unspecified, Status::Settled, Status::Held][mix as usize / 16].into();
        let (game, build, player_id) = (pick(1, "arena"), pick(2, "1.0"), pick(4, "p2"));
        let wanted = all.iter().filter(|verdict| {
            [(&game, &verdict.game), (&build, &verdict.build), (&player_id, &verdict.seats[0].player_id)]
                .iter()
                .all(|(wanted, has)| wanted.is_empty() || wanted == has)
                && (status == 0 || verdict.status == status)
        });
        let wanted: Vec<_> = wanted.cloned().collect();
        let (with_record, mut found) = (mix & 8 != 0, Vec::new());
        let mut filter =
            ListVerdictsRequest { status, game, build, player_id, with_record, limit: 3, before_cursor: 0 };
        loop {
            let page = calls.list_verdicts(filter.clone()).await.unwrap().into_inner().verdicts;
            let Some(last) = page.last() else { break };
            filter.before_cursor = last.cursor;
            found.extend(page);
        }
        assert_eq!(found, wanted, "{filter:?}");
    }
}
