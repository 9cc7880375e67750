//! The bus: TCP connections between nodes, on a port of their own.
//!
//! A link is used by one call at a time, or by one [`Outbox`]. Sharing one among all would save
//! sockets, but would let a large message hold up a vote or a lease.

mod link;
mod message;
mod outbox;
mod server;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use link::Stream;
pub use link::{End, Link};
pub use message::{
    MAX_PUBLICATION_BYTES, Petition, Publication, Request, Response, SHIPMENT, decode, encode,
    frame,
};
use mooli_config::{ClientAuth, Config};
use mooli_engine::Engine;
pub use outbox::Outbox;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
pub use server::{deliver, listen};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::topology::BusAddress;

const CONNECT_PATIENCE: Duration = Duration::from_secs(1);
const MAX_IDLE_LINKS: usize = 4;
const UNACKNOWLEDGED_MS: u32 = 3000;

#[derive(Default)]
pub struct Traffic {
    pub bytes_sent: AtomicU64,
    pub bytes_received: AtomicU64,
    /// Messages that found their outbox full.
    pub dropped: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The request was not sent.
    #[error("{0}")]
    Unreached(io::Error),
    #[error("{0}")]
    Unanswered(io::Error),
}

/// Both sides of TLS, and the count of `tls-*` edits that they were made at.
type Tls = (u64, TlsAcceptor, TlsConnector);

pub struct Bus {
    engine: Arc<Engine>,
    pub runtime: Handle,
    pub traffic: Arc<Traffic>,
    /// The addresses that the bus listens on.
    bound: Vec<IpAddr>,
    tls: Mutex<Option<Tls>>,
    idle: Mutex<HashMap<BusAddress, Vec<Link>>>,
}

async fn within<T>(patience: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(patience, work).await?
}

fn secret(config: &Config) -> Option<&[u8]> {
    config.cluster_secret.as_ref().or(config.requirepass.as_ref()).map(|secret| &secret.0[..])
}

impl Bus {
    pub fn new(engine: Arc<Engine>, runtime: Handle, bound: Vec<IpAddr>) -> io::Result<Self> {
        let (traffic, tls, idle) = Default::default();
        let bus = Self { engine, runtime, traffic, bound, tls, idle };
        bus.tls(&bus.engine.settings.get())?;
        Ok(bus)
    }

    fn tls(&self, config: &Config) -> io::Result<Option<Tls>> {
        let mut tls = self.tls.lock();
        if config.tls_cluster && tls.as_ref().is_none_or(|(edits, ..)| *edits != config.tls_edits) {
            let mutual = Config { tls_auth_clients: ClientAuth::Yes, ..config.clone() };
            let server = mooli_server::server_config(&mutual).map_err(io::Error::other)?;
            let client = mooli_server::client_config(config).map_err(io::Error::other)?;
            *tls = Some((config.tls_edits, server.into(), client.into()));
        }
        Ok(tls.clone())
    }

    /// Whether the bus can be reached at this address of the machine.
    pub fn listens_on(&self, ip: IpAddr) -> bool {
        self.bound.iter().any(|bound| {
            *bound == ip || (bound.is_unspecified() && bound.is_ipv4() == ip.is_ipv4())
        })
    }

    /// Connects from an address that the bus listens on, as that is where the peer will call back.
    async fn dial(&self, peer: SocketAddr) -> io::Result<TcpStream> {
        let stream = TcpStream::connect(peer).await?;
        let fits = |ip: &&IpAddr| {
            ip.is_ipv4() == peer.is_ipv4() && (peer.ip().is_loopback() || !ip.is_loopback())
        };
        match self.bound.iter().find(fits) {
            Some(&ip) if !self.listens_on(stream.local_addr()?.ip()) => {
                let socket = if ip.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
                socket.bind((ip, 0).into())?;
                socket.connect(peer).await
            }
            _ => Ok(stream),
        }
    }

    /// `patience` covers the handshake too, which unlike TCP's needs the peer to be running.
    async fn connect(&self, (host, port): &BusAddress, patience: Duration) -> io::Result<Link> {
        let connecting = async {
            let config = self.engine.settings.get();
            let peer = tokio::net::lookup_host((host.as_str(), *port)).await?.next();
            let peer = peer.ok_or(io::ErrorKind::AddrNotAvailable)?;
            let stream = within(CONNECT_PATIENCE, self.dial(peer)).await?;
            let local_ip = stream.local_addr()?.ip();
            stream.set_nodelay(true)?;
            // After a partition, a new connection is far quicker than TCP's retransmission.
            rustix::net::sockopt::set_tcp_user_timeout(&stream, UNACKNOWLEDGED_MS)?;
            let stream: Box<dyn Stream> = match self.tls(&config)? {
                Some((_, _, connector)) => {
                    let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
                    Box::new(connector.connect(name, stream).await?)
                }
                None => Box::new(stream),
            };
            let mut link = Link::new(stream, local_ip, self.traffic.clone());
            link.authenticate(End::Caller, secret(&config).unwrap_or_default()).await?;
            Ok(link)
        };
        within(patience, connecting).await
    }

    pub async fn call(
        &self,
        address: &BusAddress,
        request: &Request,
        patience: Duration,
    ) -> Result<Response, CallError> {
        Ok(self.call_from(address, request, patience).await?.0)
    }

    /// Like [`call`](Self::call), and also says which of this machine's addresses was used.
    pub async fn call_from(
        &self,
        address: &BusAddress,
        request: &Request,
        patience: Duration,
    ) -> Result<(Response, IpAddr), CallError> {
        self.exchange(address, &encode(request), patience).await
    }

    /// Like [`call_from`](Self::call_from), for a frame of any kind.
    pub async fn exchange(
        &self,
        address: &BusAddress,
        frame: &[u8],
        patience: Duration,
    ) -> Result<(Response, IpAddr), CallError> {
        let idle = || self.idle.lock().get_mut(address)?.pop();
        let mut link = match std::iter::from_fn(idle).find_map(Link::if_usable) {
            Some(link) => link,
            None => self.connect(address, CONNECT_PATIENCE).await.map_err(CallError::Unreached)?,
        };
        let exchange = async {
            link.send(frame).await?;
            decode(&link.receive().await?.1)
        };
        let response = within(patience, exchange).await;
        let (mut idle, local_ip) = (self.idle.lock(), link.local_ip);
        let links = idle.entry(address.clone()).or_default();
        match response {
            Ok(_) if links.len() < MAX_IDLE_LINKS => links.push(link),
            Ok(_) => {}
            // The others are likely to be as dead.
            Err(_) => links.clear(),
        }
        Ok((response.map_err(CallError::Unanswered)?, local_ip))
    }

    /// Closes the links that have lain idle for long.
    pub fn tidy(&self) {
        self.idle.lock().retain(|_, links| {
            *links = links.drain(..).filter_map(Link::if_usable).collect();
            !links.is_empty()
        });
    }
}
