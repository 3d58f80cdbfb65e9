//! The whole loop in real time: bots, a bad network, the reference battle server and the arbiter.

use std::time::Duration;

use arbiter_proto::Ruling::{Clean, Desynced, Suspect};
use arbiter_proto::*;
use arbiter_sdk::{Client, Unsettled};
use arena::{Arena, Config, Mode};
use battle_server::Settings;
use battle_server::bot::{Bot, Diary};
use battle_server::net::Transport;
use battle_server::net::impair::Impairment;
use sim_core::BattleRng;
use sim_core::playout::{Options, Release, Upload};
use sim_core::telemetry::{Count, Label, Series, Statistics};
use tokio::sync::mpsc;

use crate::harness::*;
use crate::telemetry::statistics;

const AWAY: Duration = Duration::from_secs(1);
/// What a busy machine may add to the quickest of a hundred trips.
const SLACK_US: u64 = 25_000;

struct Relay {
    addresses: [std::net::SocketAddr; 2],
    fates: mpsc::UnboundedReceiver<Result<Verdict, Unsettled>>,
}

fn settings(mode: Mode, frames: u32) -> Settings {
    let config = Config { time_limit_frames: frames, ..Config::default() };
    Settings { mode, config, location: "loopback".into(), rejoin_frames: frames, patience: PATIENCE }
}

impl Relay {
    async fn start(arbiter: &str, settings: Settings) -> Self {
        let server = battle_server::Server::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
        let (addresses, (tell, fates)) = (server.addresses().unwrap(), mpsc::unbounded_channel());
        tokio::spawn(server.run(Client::new([arbiter]).unwrap(), settings, move |fate| _ = tell.send(fate)));
        Self { addresses, fates }
    }

    fn bot(&self, transport: Transport, player: &str) -> Bot {
        Bot {
            server: self.addresses[transport as usize],
            transport,
            impairment: Impairment::default(),
            room: "room".into(),
            player: player.into(),
            options: Options::default(),
            labels: [(Label::Device, "bot".into())].into(),
            crash: None,
            wants_snapshot: false,
            tamper: |_| {},
        }
    }

    async fn fate(&mut self) -> Result<Verdict, Unsettled> {
        self.fates.recv().await.unwrap()
    }
}

async fn play<const N: usize>(bots: [Bot; N]) -> Vec<Diary> {
    futures::future::try_join_all(bots.map(Bot::play)).await.unwrap()
}

fn events_of(record: &Record) -> Vec<Event> {
    record.decoded().unwrap().map(Result::unwrap).collect()
}

fn boost_attack(arena: &mut Arena) {
    if arena.world.frame >= 100 {
        arena.world.heroes[2].attack = 500;
    }
}

fn upset_the_dice_once(arena: &mut Arena) {
    if arena.world.frame == 70 {
        arena.world.rng = BattleRng::new(1);
    }
}

/// Load only ever adds time, so the least of each figure is held close to the delay put in, and
/// the means only from below.
fn assert_latency(seen: &Statistics, delay_ms: u64) {
    let delay = delay_ms * 1000;
    let ping = seen.series[&Series::Ping];
    assert!(ping.count > 20 && (2 * delay..2 * delay + SLACK_US).contains(&ping.min), "{ping:?}");
    for series in [Series::UpLatency, Series::DownLatency] {
        let way = seen.series[&series];
        assert!(way.min < delay + SLACK_US && way.mean() > Some(delay / 2), "{series:?}: {way:?}");
    }
    assert!(seen.series[&Series::RoundTrip].min >= ping.min);
    assert!(seen.series[&Series::InputTotal].min >= 2 * delay);
}

async fn four_players_with_troubles_of_their_own(transport: Transport, loss_percent: u8) {
    let server = Server::start(&[]);
    let mut relay = Relay::start(&server.address, settings(Mode::Team, 420)).await;
    let delays_ms = [10, 60, 30, 30];
    let bot = |seat: usize, release, upload| Bot {
        impairment: Impairment { delay_ms: delays_ms[seat], loss_percent },
        options: Options { release, upload, ..Options::default() },
        ..relay.bot(transport, &format!("p{seat}"))
    };
    let diaries = play([
        Bot { crash: Some((40, AWAY)), ..bot(0, Release::Logic, Upload::BeforeDraw) },
        Bot { crash: Some((130, AWAY)), wants_snapshot: true, ..bot(1, Release::TopUp, Upload::AfterLogic) },
        Bot { tamper: boost_attack, ..bot(2, Release::Draw, Upload::BeforeLogic) },
        Bot { tamper: upset_the_dice_once, ..bot(3, Release::Logic, Upload::BeforeDraw) },
    ])
    .await;

    let verdict = relay.fate().await.unwrap();
    assert_eq!(verdict.status(), Status::Settled);
    assert_eq!(rulings(&verdict.seats), [Clean, Clean, Suspect, Desynced], "{:#?}", verdict.seats);
    let [cheat, desync] = [2, 3].map(|seat| verdict.seats[seat].divergence().unwrap());
    assert_eq!(
        (&*cheat.name, cheat.reported, cheat.frame, cheat.healed),
        ("attack", Some(500), Some(101), false)
    );
    assert_eq!((desync.last_match, desync.first_mismatch, desync.healed), (Some(60), Some(90), true));
    assert_eq!(diaries[0].restored, [0]);
    assert!(
        matches!(diaries[1].restored[..], [(131..)]) && matches!(diaries[3].restored[..], [(90..)]),
        "{diaries:?}"
    );
    for honest in [0, 1, 3] {
        assert_eq!(diaries[honest].claim.clone().map(|claim| claim.outcome.into()), verdict.outcome);
    }

    let (events, mut all) =
        (events_of(&download(server.calls().await, &verdict.battle_id).await), Statistics::default());
    for (seat, delay_ms) in (0..).zip(delays_ms) {
        let seen = statistics(&events, seat);
        println!("{transport:?}, {delay_ms} ms each way: ping {:?}", seen.series[&Series::Ping]);
        assert_latency(&seen, delay_ms);
        assert_eq!(seen.counts[&Count::Drops], u64::from(seat < 2));
        assert_eq!([&seen.labels[&Label::Device], &seen.labels[&Label::ServerLocation]], ["bot", "loopback"]);
        all.merge(&seen);
    }
    let shares =
        [Count::UpLost, Count::DownLost, Count::UpResent, Count::DownResent].map(|count| all.share(count));
    println!("{transport:?}: lost and resent {shares:?}, interval {:?}", all.mean(Series::FrameInterval));
    assert!((28_000..38_000).contains(&all.mean(Series::FrameInterval).unwrap()));
    if transport == Transport::Kcp {
        let [up, down, resent @ ..] = shares.map(|share| share.unwrap().ppm());
        assert!([up, down].iter().all(|lost| lost.abs_diff(u64::from(loss_percent) * 10_000) < 40_000));
        assert!(resent.iter().all(|&share| share > 0));
    }
}

#[tokio::test]
async fn over_tcp_and_kcp_players_rejoin_cheat_and_are_healed() {
    tokio::join!(
        four_players_with_troubles_of_their_own(Transport::Tcp, 0),
        four_players_with_troubles_of_their_own(Transport::Kcp, 10),
    );
}

#[tokio::test]
async fn a_battle_goes_on_while_the_arbiter_is_down_and_is_settled_when_it_returns() {
    let server = Server::start(&[]);
    let (data, address) = (server.data.clone(), server.address.clone());
    let mut relay = Relay::start(&address, settings(Mode::Duel, 180)).await;
    let returning = Bot { crash: Some((60, AWAY)), wants_snapshot: true, ..relay.bot(Transport::Kcp, "b") };
    let kill = async {
        tokio::time::sleep(AWAY / 2).await;
        drop(server);
    };
    let (diaries, ()) = tokio::join!(play([relay.bot(Transport::Tcp, "a"), returning]), kill);
    assert_eq!(diaries[1].restored, [0], "with no snapshot to be had, it gets every frame");
    assert!(relay.fates.is_empty(), "there is nothing to pay on yet");

    let _server = Server::on(data, &address, &[]);
    let verdict = relay.fate().await.unwrap();
    assert_eq!((verdict.status(), rulings(&verdict.seats)), (Status::Settled, vec![Clean; 2]));
}

#[tokio::test]
async fn a_player_who_stays_away_loses_in_a_frame_and_the_record_outlives_the_arbiter() {
    // It accepts connections, and never answers.
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = Settings { rejoin_frames: 15, patience: Duration::ZERO, ..settings(Mode::Duel, 9_000) };
    let mut relay = Relay::start(&mute.local_addr().unwrap().to_string(), settings).await;
    let quitter = tokio::spawn(Bot { crash: Some((35, PATIENCE)), ..relay.bot(Transport::Tcp, "b") }.play());
    play([relay.bot(Transport::Tcp, "a")]).await;
    quitter.abort();

    let assessment = assess(&events_of(&relay.fate().await.unwrap_err().record));
    let results: Vec<_> = assessment.outcome.unwrap().seats.iter().map(SeatOutcome::result).collect();
    assert_eq!((results, assessment.seats[0].ruling()), (vec![Standing::Win, Standing::Loss], Clean));
    assert!(assessment.seats[1].findings.is_empty());
}
