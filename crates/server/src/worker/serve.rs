//! One connection's share of a turn: a read, a slice of commands, a write.

use std::io;
use std::time::{Duration, Instant};

use mio::{Interest, Token};
use mooli_engine::{Executor, Stop};

use super::Worker;
use crate::connection::{Connection, Pace, Received};

/// How much input a client may have waiting before it has authenticated.
const MAX_ANONYMOUS_INPUT_BYTES: usize = 1 << 20;

/// So many connections are read before any of them is served, but no more than stays in the cache.
const READ_GROUP: usize = 32;
const READ_GROUP_BYTES: usize = 64 << 10;

/// This much is sent while it is still in the cache. Less waits for the end of the turn.
const SEND_AT_ONCE_BYTES: usize = 16 << 10;

impl Worker<'_> {
    /// Reads for the connections that are next to be served, and returns for how many.
    pub(super) fn listen(&mut self) -> usize {
        let (mut count, mut bytes) = (0, 0);
        while let Some(&number) = self.active.get(count)
            && count < READ_GROUP
            && bytes < READ_GROUP_BYTES
        {
            count += 1;
            let seat = self.seats.get_mut(number);
            let Some(mut connection) = seat.and_then(|seat| seat.connection.take()) else {
                continue;
            };
            match self.receive(number, &mut connection) {
                Ok(received) => {
                    self.seats[number].connection = Some(connection);
                    bytes += received;
                }
                Err(_) => self.unseat(number, connection),
            }
        }
        count
    }

    pub(super) fn serve(&mut self, number: usize) {
        let Some(seat) = self.seats.get_mut(number) else { return };
        seat.is_active = false;
        let Some(mut connection) = seat.connection.take() else { return };
        if !self.execute(number, &mut connection) {
            return self.unseat(number, connection);
        }
        if connection.output.unsent() >= SEND_AT_ONCE_BYTES {
            return self.send(number, connection);
        }
        self.seats[number].connection = Some(connection);
        self.hold_for_gate(number);
    }

    fn hold_for_gate(&mut self, number: usize) {
        if !std::mem::replace(&mut self.seats[number].is_gated, true) {
            self.gated.push(number);
        }
    }

    #[inline]
    fn receive(&mut self, number: usize, connection: &mut Connection) -> io::Result<usize> {
        let seat = &mut self.seats[number];
        let ahead = connection.is_ahead() && !seat.hung_up;
        if !seat.readable || connection.ended || connection.draining || ahead {
            return Ok(0);
        }
        let awaited = connection.session.awaited(connection.input.unread());
        let buffer = connection.input.room(awaited, &mut self.spare_inputs);
        let before = buffer.len();
        let received = connection.transport.receive(buffer)?;
        let count = buffer.len() - before;
        connection.ended = received == Received::End;
        seat.readable = received == Received::Some || (seat.hung_up && count > 0);
        connection.last_traffic = self.now;
        self.counters.total_reads_processed.add(1);
        self.counters.total_net_input_bytes.add(count as u64);
        connection.session.report_traffic(count, 0);
        let limit = match connection.session.needs_auth(self.engine) {
            true => MAX_ANONYMOUS_INPUT_BYTES,
            false => self.settings.config.client_query_buffer_limit,
        };
        if connection.input.unread().len() + connection.session.queued_bytes() > limit {
            self.counters.client_query_buffer_limit_disconnections.add(1);
            let peer = &connection.session.client.endpoints.peer;
            tracing::warn!("Closing client {peer}, which reached the query buffer limit");
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        Ok(count)
    }

    /// Runs a slice of commands and collects the mail. Returns false to close at once.
    #[inline]
    fn execute(&mut self, number: usize, connection: &mut Connection) -> bool {
        if connection.draining {
            return !connection.session.client.mailbox.is_killed();
        }
        let (pace, hard_limit) = (
            connection.pace(self.now),
            connection.session.client.output_limit(&self.settings.config).hard_bytes,
        );
        let Connection { session, input, output, .. } = connection;
        let reply = output
            .sink(if hard_limit == 0 { usize::MAX } else { hard_limit }, &mut self.spare_outputs);
        let mut executor =
            self.executor.take().unwrap_or_else(|| Box::new(Executor::new(self.engine)));
        let progress = input.consume(|unread, buffer| {
            executor.keyspace.request = buffer.cloned();
            let progress =
                executor.run(session, if pace == Pace::Now { unread } else { &[] }, reply, self);
            executor.keyspace.request = None;
            progress
        });
        self.executor = Some(executor);
        input.tidy(&mut self.spare_inputs);
        output.hold(session.needs, self.engine.effects.safe());
        session.report_buffers(input.unread().len(), output.unsent());

        let unread = !input.unread().is_empty();
        connection.backlog = unread && (pace != Pace::Now || progress.stop == Stop::Yield);
        let stalled_since = connection.stalled_since.take().filter(|_| progress.consumed == 0);
        if pace == Pace::Now {
            connection.last_run = self.now;
        }
        if !matches!(progress.stop, Stop::Parked(None)) || progress.consumed > 0 {
            self.set_deadline(number, connection, None);
        }
        match progress.stop {
            Stop::NeedInput | Stop::Yield => {
                connection.draining = connection.ended && !connection.backlog
            }
            Stop::Stalled => {
                connection.last_traffic = self.now;
                let since = *connection.stalled_since.insert(stalled_since.unwrap_or(self.now));
                self.defer(number, self.now - since);
            }
            Stop::Parked(_) if connection.ended => connection.abandon_wait(self.engine),
            Stop::Parked(Some(timeout)) => {
                self.set_deadline(number, connection, Instant::now().checked_add(timeout))
            }
            Stop::Parked(None) => {}
            Stop::Close => connection.draining = true,
            Stop::Kill if connection.output.reply.is_overflowed() => {
                self.note_output_limit(connection);
                return false;
            }
            Stop::Kill => return false,
        }
        connection.await_input(&self.settings.config).is_ok()
    }

    #[inline]
    pub(super) fn set_deadline(
        &mut self,
        number: usize,
        connection: &mut Connection,
        at: Option<Instant>,
    ) {
        if let Some(old) = std::mem::replace(&mut connection.deadline, at) {
            self.deadlines.remove(&(old, number));
        }
        self.deadlines.extend(at.map(|at| (at, number)));
    }

    /// Writes what has passed the gate, and puts the connection back or closes it.
    pub(super) fn send(&mut self, number: usize, mut connection: Box<Connection>) {
        let failed = self.write(number, &mut connection).is_err();
        if failed
            || (connection.draining && connection.output.unsent() == 0 && !connection.awaits_room)
        {
            return self.unseat(number, connection);
        }
        let reply = &connection.output.reply;
        let capacity = connection.input.capacity() + reply.bytes.capacity() + reply.loans.bytes();
        connection.session.report_capacity(capacity);
        if connection.output.awaited().is_some() {
            self.hold_for_gate(number);
        }
        let seat = &mut self.seats[number];
        let unread = seat.readable && !connection.ended;
        let (draining, pace) =
            (connection.draining, connection.backlog.then(|| connection.pace(self.now)));
        let ahead = connection.is_ahead();
        seat.connection = Some(connection);
        match pace {
            _ if draining => {}
            Some(Pace::Now) => self.activate(number),
            _ if unread && !ahead => self.activate(number),
            Some(Pace::Later) => self.defer(number, Duration::ZERO),
            Some(Pace::Stopped) | None => {}
        }
    }

    #[inline]
    fn write(&mut self, number: usize, connection: &mut Connection) -> io::Result<()> {
        let safe = self.engine.effects.safe();
        // A primary that steps down kills those whose replies are held, and then opens the gate.
        if connection.session.is_killed() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        let Connection { output, transport, .. } = connection;
        let (sent, was_all) =
            output.flush(safe, &mut self.spare_outputs, |pieces| transport.send_pieces(pieces))?;
        let full = !was_all || transport.has_unsent();
        if sent > 0 {
            connection.last_traffic = self.now;
            connection
                .session
                .report_buffers(connection.input.unread().len(), connection.output.unsent());
            self.counters.total_writes_processed.add(1);
            self.counters.total_net_output_bytes.add(sent as u64);
            connection.session.report_traffic(0, sent);
        }
        if std::mem::replace(&mut connection.awaits_room, full) != full {
            let interest =
                if full { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
            self.poll.registry().reregister(
                connection.transport.source(),
                Token(number),
                interest,
            )?;
        }
        Ok(())
    }
}
