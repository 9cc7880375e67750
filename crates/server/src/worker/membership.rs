//! Connections coming to a worker and leaving it.

use std::io::ErrorKind;
use std::sync::atomic::Ordering;

use mio::{Interest, Token};
use mooli_engine::Session;

use super::{Seat, Worker};
use crate::connection::{Breach, Connection, Transport};
use crate::links::Successor;

const FULL: &[u8] = b"-ERR max number of clients reached\r\n";
const PROTECTED: &[u8] = b"-DENIED The server is running in protected mode because protected mode is \
    enabled and the default user has no password, so it accepts connections only from this machine. \
    Set a password with 'requirepass', or, if the network is trusted, set 'protected-mode no'.\r\n";

impl Worker<'_> {
    /// Deals the waiting connections out to the workers that have the fewest.
    pub(super) fn accept(&mut self) {
        self.accept_failed = false;
        loop {
            let mut transport = match self.shared.listeners.accept() {
                Ok(Some(transport)) => transport,
                Ok(None) => return,
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::ConnectionAborted | ErrorKind::Interrupted
                    ) =>
                {
                    continue;
                }
                Err(error) => {
                    self.accept_failed = true;
                    return tracing::warn!("Could not accept a connection: {error}");
                }
            };
            // The client may have connected after seeing a setting changed.
            self.engine.settings.refresh(&mut self.settings);
            let loads = self
                .shared
                .inboxes
                .iter()
                .map(|inbox| (inbox.connections.load(Ordering::Relaxed), inbox));
            if loads.clone().map(|(load, _)| load).sum::<usize>() >= self.settings.config.maxclients
            {
                self.turn_away(&mut transport, FULL);
            } else if let Some((_, inbox)) = loads.min_by_key(|(load, _)| *load) {
                inbox.hand_over(transport);
            }
        }
    }

    fn turn_away(&self, transport: &mut Transport, error: &[u8]) {
        self.counters.rejected_connections.add(1);
        let _ = transport.send(error);
        transport.finish();
    }

    /// Takes on a connection that was dealt to this worker.
    pub(super) fn seat(&mut self, transport: Transport) {
        self.engine.settings.refresh(&mut self.settings);
        let number = self.seats.vacant_key();
        match self.welcome(number, transport) {
            Some(connection) => {
                _ = self.seats.insert(Seat { connection: Some(connection), ..Seat::default() })
            }
            None => _ = self.inbox.connections.fetch_sub(1, Ordering::Relaxed),
        }
    }

    fn welcome(&self, number: usize, mut transport: Transport) -> Option<Box<Connection>> {
        let (config, endpoints) = (&self.settings.config, transport.endpoints().ok()?);
        if !endpoints.is_local && config.protected_mode && self.engine.acl.default_has_no_password()
        {
            self.turn_away(&mut transport, PROTECTED);
            return None;
        }
        transport.keep_alive(config.tcp_keepalive).ok()?;
        self.poll
            .registry()
            .register(transport.source(), Token(number), Interest::READABLE)
            .ok()?;
        self.counters.total_connections_received.add(1);
        let session = Session::connect(self.engine, endpoints, self.inbox.waker(Some(number)));
        Some(Box::new(Connection::new(transport, session, self.now)))
    }

    /// Closes a connection, or gives it to the successor that its last command named.
    pub(super) fn unseat(&mut self, number: usize, mut connection: Box<Connection>) {
        self.set_deadline(number, &mut connection, None);
        self.seats.remove(number);
        self.inbox.connections.fetch_sub(1, Ordering::Relaxed);
        let successor =
            connection.session.successor.take().and_then(|any| any.downcast::<Successor>().ok());
        if let Some(successor) = successor
            && connection.output.unsent() == 0
            && self.poll.registry().deregister(connection.transport.source()).is_ok()
        {
            return successor.0(connection.transport, connection.session);
        }
        connection.session.close(self.engine);
        if connection.draining && !connection.ended {
            connection.transport.finish();
        }
    }

    pub(super) fn note_output_limit(&self, connection: &Connection) {
        self.counters.client_output_buffer_limit_disconnections.add(1);
        let peer = &connection.session.client.endpoints.peer;
        tracing::warn!("Closing client {peer}, which reached its output buffer limit");
    }

    /// Drops the connections that have been idle, or have left replies unread, for too long.
    pub(super) fn review(&mut self) {
        let (config, now) = (&self.settings.config, self.now);
        let breaches = self.seats.iter_mut().filter_map(|(number, seat)| {
            let breach = seat.connection.as_mut()?.breach(config, now)?;
            Some((number, seat.connection.take()?, breach))
        });
        for (number, connection, breach) in breaches.collect::<Vec<_>>() {
            if let Breach::OutputLimit = breach {
                self.note_output_limit(&connection);
            }
            self.unseat(number, connection);
        }
        self.spare_inputs.trim();
        self.spare_outputs.trim();
        mooli_heap::flush_thread_cache();
        if self.accept_failed {
            self.accept();
        }
    }
}
