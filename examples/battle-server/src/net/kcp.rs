//! KCP over UDP, flushed as soon as there is anything to say.
//!
//! Each datagram starts with a serial number, whose gaps give the loss rate. An empty KCP message
//! closes the connection.

use std::collections::HashMap;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use futures::stream::{BoxStream, StreamExt};
use kcp::{KCP_OVERHEAD, Kcp};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use tokio_stream::wrappers::ReceiverStream;

use super::{Connection, DEAD_LINK, Packets};
use crate::wire::Wire;

/// Peers are told apart by their address, so every conversation has the same number.
const CONVERSATION: u32 = 1;
/// KCP's command for a segment of data.
const PUSH: u8 = 81;
const WINDOW: u16 = 256;
const MAX_PEERS: usize = 10_000;
pub const DATAGRAM_BYTES: usize = 1500;
/// The longest KCP message, and the size of the pipe to the connection.
const CHUNK_BYTES: usize = 16 << 10;

struct Output {
    socket: Arc<UdpSocket>,
    peer: SocketAddr,
    serial: u32,
    next_segment: u32,
    packets: Arc<Mutex<Packets>>,
}

impl Write for Output {
    fn write(&mut self, segments: &[u8]) -> io::Result<usize> {
        // KCP does not tell of its resends, but its headers do.
        let (mut rest, mut is_resend) = (segments, false);
        while let Some((header, body)) = rest.split_at_checked(KCP_OVERHEAD) {
            if header[4] == PUSH {
                is_resend |= kcp::get_sn(header) < self.next_segment;
                self.next_segment = self.next_segment.max(kcp::get_sn(header) + 1);
            }
            rest = &body[(&header[20..]).get_u32_le() as usize..];
        }
        let mut packets = self.packets.lock();
        (packets.sent, packets.resent) = (packets.sent + 1, packets.resent + u64::from(is_resend));
        self.serial += 1;
        // A datagram that cannot go now is one more loss.
        _ = self.socket.try_send_to(&[&self.serial.to_le_bytes(), segments].concat(), self.peer);
        Ok(segments.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn start<In: Wire>(
    socket: Arc<UdpSocket>,
    peer: SocketAddr,
    datagrams: BoxStream<'static, Vec<u8>>,
) -> Connection<In> {
    let ((near, far), packets) = (tokio::io::duplex(CHUNK_BYTES), Arc::<Mutex<Packets>>::default());
    let output = Output { socket, peer, serial: 0, next_segment: 0, packets: packets.clone() };
    let mut kcp = Kcp::new(CONVERSATION, output);
    // The "fast" mode: short timeouts, a resend after two later acknowledgements, no congestion window.
    kcp.set_nodelay(true, 10, 2, true);
    kcp.set_wndsize(WINDOW, WINDOW);
    tokio::spawn(pump(kcp, far, datagrams, packets.clone()));
    Connection::new(near, Some(packets))
}

/// Moves bytes between the pipe and the peer, until either closes or the peer stops answering.
async fn pump(
    mut kcp: Kcp<Output>,
    mut pipe: DuplexStream,
    mut datagrams: BoxStream<'static, Vec<u8>>,
    packets: Arc<Mutex<Packets>>,
) -> anyhow::Result<()> {
    let (started, mut chunk, mut is_closing, mut last_serial) =
        (Instant::now(), vec![0; CHUNK_BYTES], false, 0);
    let (clock, mut heard) = (|| started.elapsed().as_millis() as u32, started);
    while kcp.wait_snd() == 0 && !is_closing || kcp.wait_snd() > 0 && heard.elapsed() < DEAD_LINK {
        let was_idle = kcp.wait_snd() == 0;
        tokio::select! {
            length = pipe.read(&mut chunk), if !is_closing && kcp.wait_snd() < usize::from(WINDOW) => {
                is_closing = kcp.send(&chunk[..length?])? == 0;
            }
            Some(datagram) = datagrams.next() => {
                let Some((serial, segments)) = datagram.split_first_chunk() else { continue };
                // KCP times an acknowledgement by the clock of its last update.
                kcp.update(clock())?;
                if kcp.input(segments).is_ok() {
                    let (serial, mut packets) = (u32::from_le_bytes(*serial), packets.lock());
                    // One that was only overtaken has been counted as lost, and now is not.
                    let gap = u64::from(serial.saturating_sub(last_serial));
                    (packets.received, packets.lost) = (packets.received + 1, (packets.lost + gap).saturating_sub(1));
                    (last_serial, heard) = (last_serial.max(serial), Instant::now());
                }
            }
            // The timer is only for resends, so it is off while all is acknowledged.
            () = sleep(Duration::from_millis(kcp.check(clock()).into())), if !was_idle => {}
        }
        if was_idle {
            heard = Instant::now();
        }
        kcp.update(clock())?;
        kcp.flush()?;
        while kcp.peeksize().is_ok() {
            match kcp.recv(&mut chunk)? {
                0 => return Ok(()),
                // Once this end has closed, what it sent last must still get through.
                length => _ = pipe.write_all(&chunk[..length]).await,
            }
        }
    }
    Ok(())
}

/// A socket that can reach `peer`, on loopback if that is where the peer is.
pub async fn socket_for(peer: SocketAddr) -> io::Result<Arc<UdpSocket>> {
    let any = if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((if peer.ip().is_loopback() { peer.ip() } else { any }, 0)).await?;
    socket.writable().await?;
    Ok(socket.into())
}

/// Each datagram that comes to a socket, and its sender.
pub fn datagrams(socket: Arc<UdpSocket>) -> BoxStream<'static, (Vec<u8>, SocketAddr)> {
    let next = |socket: Arc<UdpSocket>| async move {
        let mut buffer = [0; DATAGRAM_BYTES];
        loop {
            // An error concerns one earlier datagram, not the socket.
            if let Ok((length, peer)) = socket.recv_from(&mut buffer).await {
                return Some(((buffer[..length].to_vec(), peer), socket));
            }
        }
    };
    futures::stream::unfold(socket, next).boxed()
}

pub async fn connect<In: Wire>(server: SocketAddr) -> io::Result<Connection<In>> {
    let socket = socket_for(server).await?;
    let own = datagrams(socket.clone())
        .filter_map(move |(bytes, peer)| async move { (peer == server).then_some(bytes) });
    Ok(start(socket, server, own.boxed()))
}

/// A connection for each new peer. The others' datagrams flow only while this is polled.
pub fn listen<In: Wire>(socket: Arc<UdpSocket>) -> BoxStream<'static, Connection<In>> {
    let mut peers = HashMap::<SocketAddr, mpsc::Sender<Vec<u8>>>::new();
    let arrivals = tokio_stream::StreamExt::filter_map(datagrams(socket.clone()), move |(datagram, peer)| {
        if let Some(known) = peers.get(&peer).filter(|known| !known.is_closed()) {
            _ = known.try_send(datagram);
            return None;
        }
        // Only a first segment opens a connection: anything else is left over from a closed one.
        let header = datagram.get(4..4 + KCP_OVERHEAD)?;
        (kcp::get_conv(header) == CONVERSATION && header[4] == PUSH && kcp::get_sn(header) == 0)
            .then_some(())?;
        peers.retain(|_, known| !known.is_closed());
        (peers.len() < MAX_PEERS).then(|| {
            let (sender, receiver) = mpsc::channel(WINDOW.into());
            _ = sender.try_send(datagram);
            peers.insert(peer, sender);
            start(socket.clone(), peer, ReceiverStream::new(receiver).boxed())
        })
    });
    arrivals.boxed()
}
