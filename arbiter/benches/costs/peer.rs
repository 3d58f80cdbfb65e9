//! The peer: a GGRS spectator for each battle, running the same game over loopback UDP.
//!
//! It is set up to cost as little as it can. A whole frame is one player's input, it steps 30
//! frames at a time, and it checks no reports and stores nothing. Its hosts' CPU time is left out.

use std::hint::black_box;
use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arena::Arena;
use ggrs::{GgrsRequest, Message, NonBlockingSocket, P2PSession, PlayerType, SessionBuilder};
use ggrs::{SessionState, SpectatorSession};
use sim_core::{Frames, Simulation, Trace};

use crate::corpus::Recording;
use crate::game::aged;
use crate::meter::{cpu_of, micros_each};
use crate::relay::TICK;

/// Every how many ticks a spectator reads its socket. Reading less often saves calls, but its host
/// repeats every input that has not been acknowledged, and at 30 they fall behind.
pub const POLLS: [usize; 4] = [1, 3, 6, 15];
const BATTLES: usize = 1000;
const RUN: usize = 30;

/// A frame's length and then its bytes, in words because those are quickest to encode.
type Input = [u64; 7];

struct Config;

impl ggrs::Config for Config {
    type Input = Input;
    type InputPredictor = ggrs::PredictRepeatLast;
    type State = ();
    type Address = SocketAddr;
}

/// GGRS's own socket listens on every interface.
struct Loopback(UdpSocket, Box<[u8; 4096]>);

impl Loopback {
    fn bind() -> Result<(SocketAddr, Self)> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.set_nonblocking(true)?;
        Ok((socket.local_addr()?, Self(socket, Box::new([0; 4096]))))
    }
}

impl NonBlockingSocket<SocketAddr> for Loopback {
    fn send_to(&mut self, message: &Message, to: &SocketAddr) {
        _ = self.0.send_to(&bincode::serialize(message).expect("a message encodes"), to);
    }

    fn receive_all_messages(&mut self) -> Vec<(SocketAddr, Message)> {
        let receive = || {
            let (length, from) = self.0.recv_from(&mut *self.1).ok()?;
            Some((from, bincode::deserialize(&self.1[..length]).ok()?))
        };
        std::iter::from_fn(receive).collect()
    }
}

fn pack(frame: &[u8]) -> Input {
    let mut bytes = [[0; 8]; 7];
    let flat = bytes.as_flattened_mut();
    flat[0] = frame.len() as u8;
    flat[1..=frame.len()].copy_from_slice(frame);
    bytes.map(u64::from_le_bytes)
}

struct Spectator {
    session: SpectatorSession<Config>,
    arena: Arena,
    stepped: usize,
}

impl Spectator {
    fn step(&mut self, trace: &mut Trace) {
        for request in self.session.advance_frame().unwrap_or_default() {
            if let GgrsRequest::AdvanceFrame { inputs } = request {
                let bytes = inputs[0].0.map(u64::to_le_bytes);
                let flat = bytes.as_flattened();
                self.arena.step(&flat[1..=flat[0].into()], trace);
                self.stepped += 1;
            }
        }
        black_box(self.arena.digest());
    }
}

fn connect(arena: Arena) -> Result<(P2PSession<Config>, Spectator)> {
    let ((host_at, host_socket), (own_at, own_socket)) = (Loopback::bind()?, Loopback::bind()?);
    let builder = || {
        let patient = SessionBuilder::new().with_disconnect_timeout(Duration::from_secs(60));
        patient.with_max_prediction_window(0).with_fps(30)?.with_num_players(1)
    };
    let host = builder()?.add_player(PlayerType::Local, 0)?.add_player(PlayerType::Spectator(own_at), 1)?;
    let mut host = host.start_p2p_session(host_socket)?;
    let spectator = builder()?.with_max_frames_behind(1)?.with_catchup_speed(2 * RUN)?;
    let mut session = spectator.start_spectator_session(host_at, own_socket);
    while [host.current_state(), session.current_state()] != [SessionState::Running; 2] {
        host.poll_remote_clients();
        session.poll_remote_clients();
    }
    Ok((host, Spectator { session, arena, stepped: 0 }))
}

fn until(start: Instant, tick: usize) {
    std::thread::sleep((start + TICK * tick as u32).saturating_duration_since(Instant::now()));
}

fn relay(hosts: &mut [(P2PSession<Config>, Frames<'_>)], start: Instant, done: &AtomicBool) -> Result<()> {
    for tick in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
        until(start, tick);
        for (host, frames) in &mut *hosts {
            host.add_local_input(0, pack(frames.next().unwrap_or_default()))?;
            host.advance_frame()?;
        }
    }
    Ok(())
}

/// The spectators' CPU time for a frame, in microseconds.
pub fn spectators(corpus: &[Recording], poll: usize, seconds: u32) -> Result<f64> {
    let ticks = RUN * (seconds as usize + 1);
    let battles = aged(corpus, BATTLES, ticks + 2 * RUN);
    let (mut hosts, mut spectators) = (Vec::new(), Vec::new());
    for (arena, frames) in battles.iter().cloned() {
        let (host, spectator) = connect(arena)?;
        hosts.push((host, frames));
        spectators.push(spectator);
    }
    let (start, done, mut trace) = (Instant::now(), AtomicBool::new(false), Trace::default());
    let mut watch = |spectators: &mut [Spectator], tick| {
        until(start + TICK / 2, tick);
        for (turn, spectator) in (tick..).zip(spectators) {
            if turn % RUN == 0 {
                spectator.step(&mut trace);
            } else if turn % poll == 0 {
                spectator.session.poll_remote_clients();
            }
        }
    };
    let stepped = |spectators: &[Spectator]| spectators.iter().map(|one| one.stepped as u64).sum::<u64>();
    let (cpu, frames) = std::thread::scope(|scope| {
        let hosting = scope.spawn(|| relay(&mut hosts, start, &done));
        (0..RUN).for_each(|tick| watch(&mut spectators, tick));
        let before = stepped(&spectators);
        let cpu = cpu_of(|| (RUN..ticks).for_each(|tick| watch(&mut spectators, tick)));
        done.store(true, Ordering::Relaxed);
        hosting.join().expect("the hosts do not panic").map(|()| (cpu, stepped(&spectators) - before))
    })?;
    ensure!(frames * 100 > (BATTLES * (ticks - RUN) * 97) as u64, "the spectators fell behind");
    for ((mut arena, frames), spectator) in battles.into_iter().zip(spectators) {
        frames.take(spectator.stepped).for_each(|frame| arena.step(frame, &mut Trace::default()));
        ensure!(arena == spectator.arena, "a spectator played another battle");
    }
    Ok(micros_each(cpu, frames))
}
