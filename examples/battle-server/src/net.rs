//! Connections. TCP and KCP both carry a stream of bytes, so everything above them is shared.

pub mod impair;
pub(crate) mod kcp;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt};
use parking_lot::Mutex;
use sim_core::telemetry::{Count, Statistics};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::LengthDelimitedCodec;

use crate::wire::Wire;

/// A peer that leaves this many messages unread is lost.
const QUEUE: usize = 1024;
/// So is one that takes this long to accept anything.
const DEAD_LINK: Duration = Duration::from_secs(10);

/// How a client reaches the battle server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Transport {
    /// TCP, without Nagle's algorithm
    Tcp,
    /// KCP over UDP
    Kcp,
}

/// What one end has seen of a link. TCP keeps these to itself.
#[derive(Debug, Default)]
pub(crate) struct Packets {
    sent: u64,
    resent: u64,
    received: u64,
    lost: u64,
}

/// One end of a connection. Dropping it closes the connection, once what was sent has gone.
pub(crate) struct Connection<In> {
    /// It ends when the peer closes, or sends what cannot be read.
    pub incoming: BoxStream<'static, In>,
    outgoing: mpsc::Sender<Vec<u8>>,
    packets: Option<Arc<Mutex<Packets>>>,
}

impl<In: Wire> Connection<In> {
    fn new(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        packets: Option<Arc<Mutex<Packets>>>,
    ) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        let (outgoing, mut queue) = mpsc::channel::<Vec<u8>>(QUEUE);
        tokio::spawn(async move {
            let mut writer = LengthDelimitedCodec::builder().new_write(writer);
            while let Some(bytes) = queue.recv().await
                && let Ok(Ok(())) = timeout(DEAD_LINK, writer.send(bytes::Bytes::from(bytes))).await
            {
            }
        });
        let frames = LengthDelimitedCodec::builder().max_frame_length(In::MAX_BYTES).new_read(reader);
        let incoming = tokio_stream::StreamExt::map_while(frames, |bytes| In::parse(&bytes.ok()?));
        Self { incoming: incoming.boxed(), outgoing, packets }
    }

    pub fn tcp(stream: TcpStream) -> std::io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self::new(stream, None))
    }

    pub async fn open(transport: Transport, server: SocketAddr) -> std::io::Result<Self> {
        match transport {
            Transport::Tcp => Self::tcp(TcpStream::connect(server).await?),
            Transport::Kcp => kcp::connect(server).await,
        }
    }

    /// Never waits, so that one slow client cannot hold up a room. Returns false if the peer is lost.
    pub fn send(&self, message: &impl Wire) -> bool {
        self.outgoing.try_send(message.to_bytes()).is_ok()
    }

    /// Moves the link's figures so far into `statistics`. The names are [`Count::UP`] or [`Count::DOWN`].
    pub fn take_counts(&self, statistics: &mut Statistics, outward: [Count; 4], inward: [Count; 4]) {
        if let Some(packets) = &self.packets {
            let Packets { sent, resent, received, lost } = std::mem::take(&mut *packets.lock());
            for (name, count) in
                [(outward[0], sent), (outward[1], resent), (inward[2], received), (inward[3], lost)]
            {
                statistics.count(name, count);
            }
        }
    }
}
