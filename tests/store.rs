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
    let serve = || command(&["serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"]);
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
