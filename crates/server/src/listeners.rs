//! The listening sockets. The first worker accepts on all of them.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use mio::net::{TcpListener, UnixListener};
use mio::{Interest, Registry, Token};
use mooli_config::{BindAddress, Config};
use mooli_engine::settings::Rejected;
use parking_lot::Mutex;
use rustix::io::Errno;
use socket2::{Domain, Socket, Type};

use crate::StartError;
use crate::connection::Transport;

/// The token of every listener.
pub const LISTENING: Token = Token(usize::MAX - 1);

#[derive(Default)]
struct Sockets {
    tcp: Vec<TcpListener>,
    unix: Option<(UnixListener, PathBuf)>,
}

pub struct Listeners {
    registry: Registry,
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

impl Listeners {
    pub fn bind(config: &Config, registry: Registry) -> Result<Self, StartError> {
        let mut listeners = Self { registry, sockets: Mutex::default() };
        listeners.bind_tcp(config)?;
        let sockets = listeners.sockets.get_mut();
        if let Some(path) = &config.unixsocket {
            let failed =
                |source| StartError::Listen { address: path.display().to_string(), source };
            let (listener, _) =
                sockets.unix.insert(listen_unix(path, config.unixsocketperm).map_err(failed)?);
            listeners.registry.register(listener, LISTENING, Interest::READABLE)?;
        }
        if sockets.tcp.is_empty() && sockets.unix.is_none() {
            return Err(StartError::NoListener);
        }
        Ok(listeners)
    }

    fn bind_tcp(&self, config: &Config) -> Result<(), StartError> {
        let tcp = &mut self.sockets.lock().tcp;
        tcp.clear();
        *tcp = listen_on_port(config, config.port)?;
        for listener in tcp {
            self.registry.register(listener, LISTENING, Interest::READABLE)?;
        }
        Ok(())
    }

    /// Follows CONFIG SET.
    pub fn rebind(&self, old: &Config, new: &Config) -> Result<(), Rejected> {
        if (old.port, &old.bind) == (new.port, &new.bind) {
            return Ok(());
        }
        let Err(error) = self.bind_tcp(new) else { return Ok(()) };
        for error in [error].into_iter().chain(self.bind_tcp(old).err()) {
            tracing::warn!("{error}");
        }
        Err(if old.port == new.port {
            Rejected { setting: "bind", cause: "Failed to bind to specified addresses.".into() }
        } else {
            Rejected {
                setting: "port",
                cause: "Unable to listen on this port. Check server logs.".into(),
            }
        })
    }

    /// The next connection that is waiting on any socket.
    pub fn accept(&self) -> io::Result<Option<Transport>> {
        let sockets = self.sockets.lock();
        let tcp = sockets.tcp.iter().map(|listener| Ok(Transport::Tcp(listener.accept()?.0)));
        let unix =
            sockets.unix.iter().map(|(listener, _)| Ok(Transport::Unix(listener.accept()?.0)));
        let is_news = |outcome: &io::Result<_>| !matches!(outcome, Err(error) if error.kind() == ErrorKind::WouldBlock);
        tcp.chain(unix).find(is_news).transpose()
    }

    pub fn close(&self) {
        if let Some((_, path)) = std::mem::take(&mut *self.sockets.lock()).unix
            && let Err(error) = fs::remove_file(&path)
        {
            tracing::warn!("Could not remove {}: {error}", path.display());
        }
    }
}
