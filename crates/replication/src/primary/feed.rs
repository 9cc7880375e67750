//! One attached replica: what it has been sent, and what it has acknowledged.

use std::io;
use std::time::{Duration, Instant};

use mooli_config::{Address, OutputBufferLimit};
use mooli_engine::Session;
use mooli_engine::effects::Position;
use mooli_server::{Received, Transport};

use super::Introduction;
use super::reports::{Report, take_reports};
use crate::ReplicaState;
use crate::backlog::Backlog;

/// The most that is written to, or read from, one replica while the hub is held.
const TURN_BYTES: usize = 1 << 20;
/// A replica says nothing but `REPLCONF ACK`.
const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Another thread has the connection, and is sending the snapshot.
    Syncing,
    /// The replica finds the snapshot's end only if nothing follows until it has answered.
    Loading,
    Streaming,
}

/// The effects that a replica has, and those of them that are on its disk.
#[derive(Clone, Copy, Default)]
pub struct Positions {
    pub received: Position,
    pub synced: Option<Position>,
}

pub struct Feed {
    pub session: Session,
    pub transport: Option<Transport>,
    pub address: Address,
    identity: Option<String>,
    /// It used PSYNC. One that used SYNC only listens.
    acknowledges: bool,
    pub stage: Stage,
    pub sent: u64,
    /// Its socket is full, or it has more to catch up on than one turn allows.
    pub is_behind: bool,
    /// Its turn ended with work left, which no event will announce.
    pub wants_turn: bool,
    pub acknowledged: u64,
    pub synced: Option<u64>,
    pub positions: Positions,
    pub last_heard: Instant,
    over_soft_limit_since: Option<Instant>,
    input: Vec<u8>,
    pub dismissal: Option<String>,
}

impl Feed {
    /// A replica that is to get the stream from `offset` on.
    pub fn new(session: Session, introduction: &Introduction, offset: u64) -> Self {
        Self {
            address: introduction.address(&session),
            session,
            transport: None,
            identity: introduction.identity.clone(),
            acknowledges: introduction.acknowledges,
            stage: Stage::Syncing,
            sent: offset,
            is_behind: false,
            wants_turn: false,
            acknowledged: 0,
            synced: None,
            positions: Positions::default(),
            last_heard: Instant::now(),
            over_soft_limit_since: None,
            input: Vec::new(),
            dismissal: None,
        }
    }

    pub fn id(&self) -> u64 {
        self.session.client.id
    }

    pub fn is_live(&self) -> bool {
        self.dismissal.is_none() && !self.session.client.mailbox.is_killed()
    }

    pub fn is_online(&self) -> bool {
        self.stage == Stage::Streaming
    }

    pub fn has_identity(&self, identity: &str) -> bool {
        self.identity.as_deref() == Some(identity)
    }

    /// Whether it has yet to confirm, or if it never does to be sent, the stream up to `offset`.
    pub fn lacks(&self, offset: u64) -> bool {
        offset > if self.acknowledges { self.acknowledged } else { self.sent }
    }

    /// The lowest offset that it may yet report, if it reports any.
    pub fn confirmed(&self) -> Option<u64> {
        self.acknowledges.then(|| self.acknowledged.min(self.synced.unwrap_or(u64::MAX)))
    }

    /// The seconds since it was last heard from.
    pub fn lag(&self) -> u64 {
        self.last_heard.elapsed().as_secs()
    }

    pub fn state(&self) -> ReplicaState {
        ReplicaState {
            identity: self.identity.clone(),
            address: (self.address.host.clone(), self.address.port),
            online: self.is_online(),
            acknowledged: self.acknowledged,
        }
    }

    /// Ends the link. From now on the backlog keeps nothing for it.
    pub fn dismiss(&mut self, why: impl ToString) {
        self.dismissal.get_or_insert_with(|| why.to_string());
        self.session.client.mailbox.kill();
        self.transport = None;
    }

    pub fn unsent_bytes(&self, backlog: &Backlog) -> usize {
        backlog.end().saturating_sub(self.sent) as usize
    }

    /// Writes what the socket takes, up to a turn's worth.
    pub fn send(&mut self, backlog: &Backlog) {
        if self.is_online() && self.is_live() {
            self.try_send(backlog).unwrap_or_else(|error| self.dismiss(error));
        }
    }

    fn try_send(&mut self, backlog: &Backlog) -> io::Result<()> {
        let (Some(transport), start) = (&mut self.transport, self.sent) else { return Ok(()) };
        let is_full = loop {
            let piece = backlog.piece(self.sent);
            let count = transport.send(piece)?;
            self.sent += count as u64;
            let is_full = count < piece.len() || transport.has_unsent();
            if is_full || self.sent == backlog.end() || self.sent - start >= TURN_BYTES as u64 {
                break is_full;
            }
        };
        self.is_behind = is_full || self.sent < backlog.end();
        self.wants_turn |= self.is_behind && !is_full;
        self.session.report_traffic(0, (self.sent - start) as usize);
        Ok(())
    }

    /// Takes in the acknowledgements that have arrived.
    pub fn receive(&mut self) {
        self.try_receive().unwrap_or_else(|error| self.dismiss(error));
    }

    fn try_receive(&mut self) -> io::Result<()> {
        let Some(transport) = &mut self.transport else { return Ok(()) };
        let mut input = std::mem::take(&mut self.input);
        let before = input.len();
        input.reserve(MAX_MESSAGE_BYTES);
        let received = transport.receive(&mut input)?;
        if input.len() > before {
            self.last_heard = Instant::now();
            self.session.report_traffic(input.len() - before, 0);
        }
        take_reports(&mut input, |report| self.note(report)).map_err(io::Error::other)?;
        self.input = input;
        self.wants_turn |= received == Received::Some;
        match received {
            _ if self.input.len() > MAX_MESSAGE_BYTES => Err(io::Error::other("it sent too much")),
            Received::End => Err(io::Error::other("it closed the connection")),
            Received::Some | Received::All => Ok(()),
        }
    }

    fn note(&mut self, report: Report) {
        match report {
            Report::Received(offset) => {
                self.acknowledged = self.acknowledged.max(offset.min(self.sent));
                self.stage = Stage::Streaming;
            }
            Report::Synced(offset) => self.synced = self.synced.max(Some(offset.min(self.sent))),
        }
    }

    /// Checks the limits that depend on time.
    pub fn review(&mut self, backlog: &Backlog, limit: OutputBufferLimit, timeout: Duration) {
        let unsent = self.unsent_bytes(backlog);
        self.session.report_buffers(self.input.len(), unsent);
        let since = self.over_soft_limit_since.unwrap_or_else(Instant::now);
        self.over_soft_limit_since = (unsent > limit.soft_bytes).then_some(since);
        let should_speak = self.acknowledges && self.stage != Stage::Syncing;
        if unsent > limit.soft_bytes && since.elapsed().as_secs() > limit.soft_seconds {
            self.dismiss("it has stayed over its soft output buffer limit");
        } else if should_speak && self.last_heard.elapsed() > timeout {
            self.dismiss(crate::wire::timed_out());
        } else if !self.is_live() {
            self.dismiss("it was killed");
        }
    }
}
