//! A bad network, for one client: a proxy on loopback that delays and loses packets.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use sim_core::CosmeticRng;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;

use super::Transport;
use super::kcp::{DATAGRAM_BYTES, datagrams, socket_for};

/// How many packets can be on their way in each direction.
const IN_FLIGHT: usize = 4096;

/// What happens in each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Impairment {
    /// Delay each packet by this long, each way
    #[arg(long, default_value_t = 0)]
    pub delay_ms: u64,
    /// Lose this share of packets, each way (KCP only)
    #[arg(long, default_value_t = 0)]
    pub loss_percent: u8,
}

impl Impairment {
    /// An address that leads to `server` for one connection, for as long as `tasks` is kept.
    pub(crate) async fn proxy(
        self,
        transport: Transport,
        server: SocketAddr,
        tasks: &mut JoinSet<io::Result<()>>,
    ) -> io::Result<SocketAddr> {
        let address;
        let any_port = (Ipv4Addr::LOCALHOST, 0);
        match transport {
            _ if self == Self::default() => address = server,
            Transport::Tcp => {
                let (listener, far) = (TcpListener::bind(any_port).await?, TcpStream::connect(server).await?);
                address = listener.local_addr()?;
                tasks.spawn(self.tcp(listener, far));
            }
            Transport::Kcp => {
                let near = UdpSocket::bind(any_port).await?;
                address = near.local_addr()?;
                tasks.spawn(self.udp(near.into(), server));
            }
        }
        Ok(address)
    }

    fn delayed<T>(self, packets: impl Stream<Item = T>) -> impl Stream<Item = T> {
        let delay = Duration::from_millis(self.delay_ms);
        let hold = move |packet| async move {
            tokio::time::sleep(delay).await;
            packet
        };
        packets.map(hold).buffered(IN_FLIGHT)
    }

    async fn tcp(self, listener: TcpListener, far: TcpStream) -> io::Result<()> {
        let near = listener.accept().await?.0;
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        let carry = async |from: OwnedReadHalf, mut to: OwnedWriteHalf| {
            let chunks = futures::stream::unfold(from, |mut from| async {
                let mut chunk = Vec::with_capacity(DATAGRAM_BYTES);
                (from.read_buf(&mut chunk).await.ok()? > 0).then_some((chunk, from))
            });
            let mut chunks = self.delayed(chunks).boxed();
            while let Some(chunk) = chunks.next().await {
                to.write_all(&chunk).await?;
            }
            Ok(())
        };
        let (near, far) = (near.into_split(), far.into_split());
        let (up, down): (io::Result<()>, _) = tokio::join!(carry(near.0, far.1), carry(far.0, near.1));
        up.and(down)
    }

    async fn udp(self, near: Arc<UdpSocket>, server: SocketAddr) -> io::Result<()> {
        let (far, client) = (socket_for(server).await?, near.peek_sender().await?);
        let carry = async |from: &Arc<UdpSocket>, to: &UdpSocket, peer: SocketAddr, seed| {
            let (mut dice, mut packets) =
                (CosmeticRng::new(seed), self.delayed(datagrams(from.clone())).boxed());
            while let Some((packet, _)) = packets.next().await {
                if !dice.chance(self.loss_percent.into()) {
                    _ = to.send_to(&packet, peer).await;
                }
            }
        };
        tokio::join!(carry(&near, &far, server, 1), carry(&far, &near, client, 2));
        Ok(())
    }
}
