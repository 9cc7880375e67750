//! The called end of the bus. Whatever goes wrong on a link closes that link and nothing else.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mooli_engine::Keyspace;
use mooli_engine::keyspace::Locks;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::link::{End, Link, MAX_SILENCE, Stream};
use super::message::{PUBLICATION, Run, decode};
use super::{Bus, Response, SHIPMENT, encode, secret, within};
use crate::Cluster;

/// How many peers may be proving themselves at once, and for how long.
const MAX_STRANGERS: usize = 256;
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(3);
const WARNING_INTERVAL: Duration = Duration::from_secs(5);

/// Serves one of the bus's sockets. Runs of published messages go to `published`, for [`deliver`].
pub async fn listen(cluster: Arc<Cluster>, listener: TcpListener, published: mpsc::Sender<Run>) {
    let strangers = Arc::new(Semaphore::new(MAX_STRANGERS));
    let warned_at = Arc::new(parking_lot::Mutex::new(None::<Instant>));
    while let Ok(permit) = strangers.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let (cluster, published, warned_at) =
            (cluster.clone(), published.clone(), warned_at.clone());
        tokio::spawn(async move {
            let Err(error) = serve(&cluster, stream, peer, permit, published).await;
            let mut warned_at = warned_at.lock();
            if matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::PermissionDenied)
                && warned_at.is_none_or(|at| at.elapsed() > WARNING_INTERVAL)
            {
                *warned_at = Some(Instant::now());
                tracing::warn!("Closing the bus link from {peer}: {error}");
            }
        });
    }
}

impl Bus {
    async fn admit(&self, stream: TcpStream, peer: SocketAddr) -> io::Result<Link> {
        let config = self.engine.settings.get();
        let denied = |why| Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        let secret = match secret(&config) {
            Some(secret) => secret,
            None if !self.engine.acl.is_open() => {
                return denied("clients need a password, so nodes need cluster-secret");
            }
            None if config.protected_mode && !peer.ip().to_canonical().is_loopback() => {
                return denied("in protected mode, nodes on other machines need cluster-secret");
            }
            None => &[],
        };
        let local_ip = stream.local_addr()?.ip();
        stream.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match self.tls(&config)? {
            Some((_, acceptor, _)) => Box::new(acceptor.accept(stream).await?),
            None => Box::new(stream),
        };
        let mut link = Link::new(stream, local_ip, self.traffic.clone());
        link.authenticate(End::Called, secret).await?;
        Ok(link)
    }
}

async fn serve(
    cluster: &Arc<Cluster>,
    stream: TcpStream,
    peer: SocketAddr,
    stranger: OwnedSemaphorePermit,
    published: mpsc::Sender<Run>,
) -> io::Result<std::convert::Infallible> {
    let mut link = within(HANDSHAKE_PATIENCE, cluster.bus.admit(stream, peer)).await?;
    drop(stranger);
    loop {
        let (kind, body) = within(MAX_SILENCE, link.receive()).await?;
        if kind == PUBLICATION {
            published.send(link.finish_run(body)?).await.map_err(io::Error::other)?;
        } else if kind == SHIPMENT {
            let response = Response::Done(cluster.receive(body).await);
            within(MAX_SILENCE, link.send(&encode(&response))).await?;
        } else if let Some(response) = cluster.answer(decode(&body)?, link.local_ip).await? {
            within(MAX_SILENCE, link.send(&encode(&response))).await?;
        }
    }
}

/// Hands other nodes' messages to this node's subscribers.
pub async fn deliver(cluster: &Cluster, mut published: mpsc::Receiver<Run>) {
    let mut keyspace = Keyspace::new(&cluster.engine);
    while let Some(run) = published.recv().await {
        let group = cluster.group().map(|group| group.id);
        let _ = keyspace.transact(Locks::Stripes(&[]), |keyspace| {
            for ours in run.publications().filter(|it| Some(it.group) == group) {
                keyspace.publish(ours.sharded, ours.channel, ours.payload, false);
            }
        });
    }
}
