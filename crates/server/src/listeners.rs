//! The listening sockets. The first worker accepts clients on all of them.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mio::net::{TcpListener, TcpStream, UnixListener};
use mio::{Interest, Registry, Token};
use mooli_config::{BindAddress, Config};
use mooli_engine::settings::Rejected;
use parking_lot::Mutex;
use rustix::io::Errno;
use rustls::{ServerConfig, ServerConnection};
use socket2::{Domain, Socket, Type};

use crate::StartError;
use crate::certificates::server_config;
use crate::connection::{TlsStream, Transport};

/// The token of every listener.
pub const LISTENING: Token = Token(usize::MAX - 1);

#[derive(Default)]
struct Sockets {
    /// Indexed by [`Port`].
    tcp: [Vec<TcpListener>; 3],
    /// What new clients of the TLS port are served with.
    tls: Option<Arc<ServerConfig>>,
    unix: Option<(UnixListener, PathBuf)>,
}

impl Sockets {
    fn on(&self, port: Port) -> impl Iterator<Item = &TcpListener> {
        self.tcp[port as usize].iter()
    }
}

pub struct Listeners {
    clients: Registry,
    scrapers: Registry,
    sockets: Mutex<Sockets>,
}

fn listen_tcp(address: SocketAddr, backlog: u32) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    // Accepted sockets inherit this.
    socket.set_tcp_nodelay(true)?;
    socket.bind(&address.into())?;
    socket.listen(backlog as i32)?;
    Ok(TcpListener::from_std(socket.into()))
}

/// Listens on `port` at each of the configured addresses, or nowhere if it is zero.
pub fn listen_on_port(config: &Config, port: u16) -> Result<Vec<TcpListener>, StartError> {
    let listen = |bind: &BindAddress| {
        let address = (bind.host(), port).to_socket_addrs()?.next();
        listen_tcp(address.ok_or(ErrorKind::AddrNotAvailable)?, config.tcp_backlog)
    };
    let absent = |error: &io::Error| {
        matches!(
            Errno::from_io_error(error),
            Some(Errno::ADDRNOTAVAIL | Errno::AFNOSUPPORT | Errno::PROTONOSUPPORT)
        )
    };
    let outcomes = config.bind.iter().filter(|_| port != 0).filter_map(|bind| match listen(bind) {
        Err(error) if bind.optional && absent(&error) => None,
        outcome => Some(outcome.map_err(|source| StartError::Listen {
            address: format!("{}:{port}", bind.address),
            source,
        })),
    });
    outcomes.collect()
}

fn listen_unix(path: &Path, mode: u32) -> io::Result<(UnixListener, PathBuf)> {
    let is_socket = fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket());
    // A socket that nobody answers on was left by a crash.
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
        fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    if mode != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok((listener, std::path::absolute(path)?))
}

/// The settings that each give a TCP port.
#[derive(Clone, Copy)]
enum Port {
    Plain,
    Tls,
    Metrics,
}

impl Port {
    const ALL: [Self; 3] = [Self::Plain, Self::Tls, Self::Metrics];

    fn setting(self) -> &'static str {
        ["port", "tls-port", "metrics-port"][self as usize]
    }

    fn number(self, config: &Config) -> u16 {
        [config.port, config.tls_port, config.metrics_port][self as usize]
    }
}

fn tls_config(config: &Config) -> Result<Option<Arc<ServerConfig>>, StartError> {
    (config.tls_port != 0).then(|| server_config(config)).transpose().map_err(StartError::Tls)
}

/// The first outcome that says more than that nobody is waiting.
fn first_news<T>(mut outcomes: impl Iterator<Item = io::Result<T>>) -> io::Result<Option<T>> {
    let is_news = |outcome: &io::Result<T>| {
        !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    };
    outcomes.find(is_news).transpose()
}

impl Listeners {
    /// Clients are announced to `clients`, and requests for metrics to `scrapers`.
    pub fn bind(
        config: &Config,
        clients: &Registry,
        scrapers: &Registry,
    ) -> Result<Self, StartError> {
        let sockets = Mutex::new(Sockets { tls: tls_config(config)?, ..Sockets::default() });
        let listeners =
            Self { clients: clients.try_clone()?, scrapers: scrapers.try_clone()?, sockets };
        let mut sockets = listeners.sockets.lock();
        listeners.bind_ports(&mut sockets, &Port::ALL, config).map_err(|(_, error)| error)?;
        if let Some(path) = &config.unixsocket {
            let failed =
                |source| StartError::Listen { address: path.display().to_string(), source };
            let (listener, _) =
                sockets.unix.insert(listen_unix(path, config.unixsocketperm).map_err(failed)?);
            clients.register(listener, LISTENING, Interest::READABLE)?;
        }
        if sockets.on(Port::Plain).chain(sockets.on(Port::Tls)).count() == 0
            && sockets.unix.is_none()
        {
            return Err(StartError::NoListener);
        }
        drop(sockets);
        Ok(listeners)
    }

    /// All are closed before any is opened, so that they may trade numbers.
    fn bind_ports(
        &self,
        sockets: &mut Sockets,
        ports: &[Port],
        config: &Config,
    ) -> Result<(), (Port, StartError)> {
        ports.iter().for_each(|&port| sockets.tcp[port as usize].clear());
        for &port in ports {
            let registry = if let Port::Metrics = port { &self.scrapers } else { &self.clients };
            let listeners = listen_on_port(config, port.number(config)).map_err(|e| (port, e))?;
            for mut listener in listeners {
                let registered = registry.register(&mut listener, LISTENING, Interest::READABLE);
                registered.map_err(|error| (port, error.into()))?;
                sockets.tcp[port as usize].push(listener);
            }
        }
        Ok(())
    }

    /// Follows CONFIG SET. Open connections keep their sockets and their TLS sessions.
    pub fn rebind(&self, old: &Config, new: &Config) -> Result<(), Rejected> {
        let tls = (old.tls_edits != new.tls_edits).then(|| tls_config(new)).transpose();
        let tls = tls.map_err(|error| {
            tracing::warn!("{error}");
            let cause = "Unable to update TLS configuration. Check server logs.".into();
            Rejected { setting: "tls-port", cause }
        })?;
        let has_moved = |port: &Port| old.bind != new.bind || port.number(old) != port.number(new);
        let moved: Vec<_> = Port::ALL.into_iter().filter(has_moved).collect();
        let sockets = &mut *self.sockets.lock();
        let Err((port, error)) = self.bind_ports(sockets, &moved, new) else {
            sockets.tls = tls.unwrap_or(sockets.tls.take());
            return Ok(());
        };
        tracing::warn!("{error}");
        if let Err((_, error)) = self.bind_ports(sockets, &moved, old) {
            tracing::warn!("{error}");
        }
        Err(if port.number(old) == port.number(new) {
            Rejected { setting: "bind", cause: "Failed to bind to specified addresses.".into() }
        } else {
            let cause = "Unable to listen on this port. Check server logs.".into();
            Rejected { setting: port.setting(), cause }
        })
    }

    /// The next client that is waiting on any socket.
    pub fn accept(&self) -> io::Result<Option<Transport>> {
        let sockets = self.sockets.lock();
        let plain =
            sockets.on(Port::Plain).map(|listener| Ok(Transport::Tcp(listener.accept()?.0)));
        let tls = sockets.on(Port::Tls).zip(sockets.tls.iter().cycle()).map(|(listener, tls)| {
            let socket = listener.accept()?.0;
            let session = ServerConnection::new(tls.clone()).map_err(io::Error::other)?;
            Ok(Transport::Tls(Box::new(TlsStream::new(socket, session))))
        });
        let unix =
            sockets.unix.iter().map(|(listener, _)| Ok(Transport::Unix(listener.accept()?.0)));
        first_news(plain.chain(tls).chain(unix))
    }

    /// The next connection that is waiting on the metrics port.
    pub fn accept_scraper(&self) -> io::Result<Option<TcpStream>> {
        first_news(self.sockets.lock().on(Port::Metrics).map(|listener| Ok(listener.accept()?.0)))
    }

    pub fn close(&self) {
        if let Some((_, path)) = std::mem::take(&mut *self.sockets.lock()).unix
            && let Err(error) = fs::remove_file(&path)
        {
            tracing::warn!("Could not remove {}: {error}", path.display());
        }
    }
}
