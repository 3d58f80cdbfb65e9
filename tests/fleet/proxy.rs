//! A loopback address in front of a process that comes and goes, with connections that can be cut.

use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Proxy {
    pub address: SocketAddr,
    target: watch::Sender<String>,
}

impl Proxy {
    pub async fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (target, current)) = (listener.local_addr().unwrap(), watch::channel(target.into()));
        tokio::spawn(async move {
            while let Ok((inbound, _)) = listener.accept().await {
                tokio::spawn(carry(inbound, current.clone()));
            }
        });
        Self { address, target }
    }

    /// Cuts every connection.
    pub fn cut(&self) {
        self.target.send_modify(|_| {});
    }

    /// Cuts every connection, and sends new ones to `target`; nowhere, if it is empty.
    pub fn point_at(&self, target: &str) {
        self.target.send_replace(target.into());
    }
}

async fn carry(mut inbound: TcpStream, mut target: watch::Receiver<String>) -> std::io::Result<()> {
    let address = target.borrow_and_update().clone();
    let mut outbound = TcpStream::connect(address).await?;
    inbound.set_nodelay(true).and(outbound.set_nodelay(true))?;
    tokio::select! {
        copied = tokio::io::copy_bidirectional(&mut inbound, &mut outbound) => copied.map(drop),
        _ = target.changed() => Ok(()),
    }
}
