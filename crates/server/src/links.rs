//! Connections between servers, which no worker serves.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use mooli_config::{Address, Config};
use mooli_engine::Session;
use rustls::ClientConnection;
use rustls::pki_types::ServerName;

use crate::client_config;
use crate::connection::{TlsStream, Transport};

/// How long each of a host's addresses is given to answer.
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Successor(pub Box<dyn FnOnce(Transport, Session) + Send>);

/// Runs no more of this client's commands. Once its replies have been sent, `successor` is
/// given the connection, on the worker's thread, and must close the session in the end.
pub fn hand_over(
    session: &mut Session,
    successor: impl FnOnce(Transport, Session) + Send + 'static,
) {
    session.successor = Some(Box::new(Successor(Box::new(successor))));
    session.closing = true;
}

/// A blocking connection to the first of the host's addresses that answers within `patience`,
/// and with `tls` the session that is to run over it.
pub fn connect(
    config: &Config,
    Address { host, port }: &Address,
    tls: bool,
    patience: Duration,
) -> io::Result<(TcpStream, Option<ClientConnection>)> {
    let session = || {
        let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
        let settings = client_config(config).map_err(io::Error::other)?;
        ClientConnection::new(settings, name).map_err(io::Error::other)
    };
    let session = tls.then(session).transpose()?;
    let mut outcome = Err(io::Error::other(format!("{host} has no address")));
    for address in (host.as_str(), *port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, patience));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    Ok((socket, session))
}

/// Connects to a primary, by TLS under `tls-replication`. This blocks; the connection does not.
pub fn dial(config: &Config, primary: &Address) -> io::Result<Transport> {
    let (socket, session) = connect(config, primary, config.tls_replication, CONNECT_PATIENCE)?;
    socket.set_nonblocking(true)?;
    let socket = mio::net::TcpStream::from_std(socket);
    Ok(match session {
        Some(session) => Transport::Tls(Box::new(TlsStream::new(socket, session))),
        None => Transport::Tcp(socket),
    })
}
