//! Accepts connections, and gathers them into rooms.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arbiter_sdk::proto::{self, Setup, Verdict, limits};
use arbiter_sdk::{Client, Unsettled};
use futures::StreamExt;
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use crate::net::{Connection, kcp};
use crate::room::{FRAME, Room};
use crate::seat::Seat;
use crate::wire::{Down, Join, Up};

/// How long a connection has to say who it is.
const JOIN_PATIENCE: Duration = Duration::from_secs(10);
/// How long a room has to fill.
const FILL_PATIENCE: Duration = Duration::from_secs(60);
/// How many can be waiting at a room's door.
const DOOR: usize = 16;

pub(crate) type Arrival = (Join, Connection<Up>);

/// The battles that a server runs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Their mode. A room starts when it has the most seats that this allows.
    pub mode: arena::Mode,
    /// Arena's own settings.
    pub config: arena::Config,
    /// Where this server is, for telemetry.
    pub location: String,
    /// How many frames a player can be away before it has left for good.
    pub rejoin_frames: u32,
    /// How long a battle that has ended waits for its verdict.
    pub patience: Duration,
}

/// A battle server's sockets.
pub struct Server {
    tcp: TcpListener,
    udp: UdpSocket,
}

impl Server {
    /// Listens for TCP and for KCP.
    pub async fn bind(address: SocketAddr) -> std::io::Result<Self> {
        Ok(Self { tcp: TcpListener::bind(address).await?, udp: UdpSocket::bind(address).await? })
    }

    /// Its addresses for TCP and for KCP. They differ only if it was bound to port 0.
    pub fn addresses(&self) -> std::io::Result<[SocketAddr; 2]> {
        Ok([self.tcp.local_addr()?, self.udp.local_addr()?])
    }

    /// Runs rooms for ever, and hands `settle` each battle's verdict or, lacking one, its record.
    pub async fn run(
        self,
        arbiter: Client,
        settings: Settings,
        mut settle: impl FnMut(Result<Verdict, Unsettled>),
    ) {
        let (settings, mut over_kcp) = (Arc::new(settings), kcp::listen(self.udp.into()));
        let (mut greetings, mut rooms) = (JoinSet::new(), JoinSet::new());
        let mut doors = HashMap::<String, mpsc::Sender<Arrival>>::new();
        loop {
            tokio::select! {
                accepted = self.tcp.accept() => match accepted.and_then(|(stream, _)| Connection::tcp(stream)) {
                    Ok(connection) => _ = greetings.spawn(greet(connection)),
                    Err(error) => tracing::warn!(%error, "cannot accept a connection"),
                },
                Some(connection) = over_kcp.next() => drop(greetings.spawn(greet(connection))),
                Some(greeted) = greetings.join_next() => {
                    let Ok(Some(arrival)) = greeted else { continue };
                    let name = arrival.0.room.clone();
                    if doors.get(&name).is_none_or(mpsc::Sender::is_closed) {
                        let (door, arrivals) = mpsc::channel(DOOR);
                        rooms.spawn(host(arrivals, arbiter.clone(), settings.clone()));
                        doors.insert(name.clone(), door);
                    }
                    _ = doors[&name].try_send(arrival);
                }
                Some(ended) = rooms.join_next() => {
                    doors.retain(|_, door| !door.is_closed());
                    match ended.unwrap_or_else(|panic| Err(panic.into())) {
                        Ok(fate) => settle(fate),
                        Err(error) => tracing::warn!(%error, "a room closed without a battle"),
                    }
                }
            }
        }
    }
}

async fn greet(mut connection: Connection<Up>) -> Option<Arrival> {
    let Up::Join(join) = timeout(JOIN_PATIENCE, connection.incoming.next()).await.ok()?? else { return None };
    // The arbiter refuses a setup with a bad name in it, which would cost the whole room its battle.
    let names = [
        ("room", &join.room),
        ("player", &join.player),
        ("platform", &join.platform),
        ("build", &join.client_build),
    ];
    if let Err(why) = names.into_iter().try_for_each(|(what, name)| limits::check_name(what, name, true)) {
        connection.send(&Down::Refused(why));
        return None;
    }
    Some((join, connection))
}

/// Fills a room, and runs its battle.
async fn host(
    mut arrivals: mpsc::Receiver<Arrival>,
    arbiter: Client,
    settings: Arc<Settings>,
) -> anyhow::Result<Result<Verdict, Unsettled>> {
    let (deadline, mut players) = (Instant::now() + FILL_PATIENCE, Vec::<Arrival>::new());
    while players.len() < *settings.mode.seats().end() {
        let Ok(Some((join, connection))) = timeout_at(deadline, arrivals.recv()).await else {
            anyhow::bail!("too few players came");
        };
        if join.ticket.is_some() {
            connection.send(&Down::Refused("that battle is over".into()));
        } else if players.iter().any(|(other, _)| other.player == join.player) {
            connection.send(&Down::Refused("that player is in the room already".into()));
        } else {
            players.push((join, connection));
        }
    }
    players.sort_by(|a, b| a.0.player.cmp(&b.0.player));
    let random = || getrandom::u64().map_err(anyhow::Error::msg);
    let sitter = |(seat, (join, _)): (u32, &Arrival)| proto::Seat {
        player_id: join.player.clone(),
        team: seat % 2,
        platform: join.platform.clone(),
        client_build: join.client_build.clone(),
    };
    let setup = Setup {
        battle_id: format!("{:016x}{:016x}", random()?, random()?),
        game: "arena".into(),
        build: "1.0".into(),
        mode: settings.mode.name().into(),
        seed: random()?,
        frame_us: FRAME.as_micros() as u32,
        report_interval: None,
        config: settings.config.encode(),
        seats: (0..).zip(&players).map(sitter).collect(),
    };
    let seats =
        (0..).zip(players).map(|(number, (_, connection))| Ok(Seat::new(number, random()?, connection)));
    let seats = seats.collect::<anyhow::Result<_>>()?;
    Ok(Room::new(arbiter.open(setup.clone())?, setup, seats, settings).run(arrivals).await)
}
