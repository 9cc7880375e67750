//! The stream and those who read it or wait for it.
//!
//! Whoever appends also writes to the sockets of the replicas that have kept up, without
//! blocking. Handing that to another thread would add a wake-up to every round trip.

use std::collections::VecDeque;

use mooli_config::{Config, OutputBufferLimit};
use mooli_engine::effects::Position;

use crate::backlog::Backlog;
use crate::commands::Waiter;
use crate::history::{BlankStart, History};
use crate::primary::Feed;

const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n";

pub struct Hub {
    pub history: History,
    /// Present if the server started without keys, until it has followed a primary.
    pub blank_start: Option<BlankStart>,
    pub backlog: Backlog,
    pub feeds: Vec<Feed>,
    pub waiters: Vec<Waiter>,
    /// Wakes the thread that serves the replicas that are behind.
    pub rouser: Option<mio::Waker>,
    pub output_limit: OutputBufferLimit,
    backlog_bytes: u64,
    /// On a primary, the offset at which each batch of effects ends.
    marks: VecDeque<(Position, u64)>,
    /// The replicas that the commit gate waits for, and what each has acknowledged.
    required: Vec<(String, Position)>,
    /// The replicas have been asked to acknowledge this much, and should be asked for that much.
    asked: Position,
    to_ask: Position,
}

impl Hub {
    pub fn new(config: &Config) -> Self {
        let mut hub = Self {
            history: History::unkept(),
            blank_start: None,
            backlog: Backlog::default(),
            feeds: Vec::new(),
            waiters: Vec::new(),
            rouser: None,
            output_limit: config.client_output_buffer_limit.replica,
            backlog_bytes: 0,
            marks: VecDeque::new(),
            required: Vec::new(),
            asked: 0,
            to_ask: 0,
        };
        hub.follow_settings(config);
        hub
    }

    /// What the backlog holds anyway costs nothing more, so no limit is below its size.
    pub fn follow_settings(&mut self, config: &Config) {
        let (limit, size) = (config.client_output_buffer_limit.replica, config.repl_backlog_size);
        let raise = |bytes: usize| if bytes == 0 { usize::MAX } else { bytes.max(size) };
        let (hard_bytes, soft_bytes) = (raise(limit.hard_bytes), raise(limit.soft_bytes));
        self.output_limit = OutputBufferLimit { hard_bytes, soft_bytes, ..limit };
        self.backlog_bytes = size as u64;
        self.trim();
    }

    /// Starts again with data that stands at `offset` of `history`.
    pub fn restart(&mut self, history: History, offset: u64) {
        self.dismiss_all("the data now has another history");
        (self.history, self.backlog) = (history, Backlog::starting_at(offset));
        self.marks.clear();
    }

    /// Goes on under another ID, which the replicas learn by connecting again.
    pub fn branch(&mut self, id: String) {
        self.dismiss_all("the replication ID has changed");
        self.history.branch(id, self.backlog.end());
        self.marks.clear();
    }

    fn dismiss_all(&mut self, why: &str) {
        self.feeds.iter_mut().for_each(|feed| feed.dismiss(why));
    }

    pub fn live_feeds(&self) -> impl Iterator<Item = &Feed> {
        self.feeds.iter().filter(|feed| feed.is_live())
    }

    pub fn online_feeds(&self) -> impl Iterator<Item = &Feed> {
        self.live_feeds().filter(|feed| feed.is_online())
    }

    /// Notes that the stream so far holds the effects up to `position`.
    pub fn mark(&mut self, position: Position) {
        self.marks.push_back((position, self.backlog.end()));
    }

    /// The effects that a replica at `offset` is sure to have.
    pub fn position_at(&self, offset: u64) -> Position {
        let reached = self.marks.partition_point(|&(_, end)| end <= offset);
        reached.checked_sub(1).map_or(0, |index| self.marks[index].0)
    }

    pub fn append_effects(&mut self, bytes: &[u8], end: Position) {
        self.backlog.append(bytes);
        self.mark(end);
        self.ask_if_due();
        self.distribute();
    }

    /// Adds whole transactions that are not this server's effects.
    pub fn append(&mut self, bytes: &[u8]) {
        self.backlog.append(bytes);
        self.distribute();
    }

    /// Has the replicas acknowledge `position` as soon as they can.
    pub fn ask_for(&mut self, position: Position) {
        self.to_ask = self.to_ask.max(position);
        if self.ask_if_due() {
            self.distribute();
        }
    }

    fn ask_if_due(&mut self) -> bool {
        let appended = self.marks.back().map_or(0, |&(position, _)| position);
        let is_due = self.asked < self.to_ask.min(appended);
        if is_due {
            self.asked = appended;
            self.backlog.append(GETACK);
        }
        is_due
    }

    fn distribute(&mut self) {
        for feed in &mut self.feeds {
            if !feed.is_behind {
                feed.send(&self.backlog);
                // No event follows a turn that ended before the socket was full.
                if let Some(rouser) = self.rouser.as_ref().filter(|_| feed.is_behind) {
                    // The thread looks up at each tick anyway.
                    let _ = rouser.wake();
                }
            }
            if feed.unsent_bytes(&self.backlog) > self.output_limit.hard_bytes {
                feed.dismiss("it has reached its output buffer limit");
            }
        }
        self.trim();
    }

    pub fn trim(&mut self) {
        let recent = self.backlog.end().saturating_sub(self.backlog_bytes);
        let needed = self.live_feeds().map(|feed| feed.sent).fold(recent, u64::min);
        self.backlog.trim(needed);
    }

    /// Lets go of the marks that no acknowledgement will ask about. Small writes have one each,
    /// which over a whole backlog would take half as much memory again.
    pub fn forget_marks(&mut self) {
        let end = self.backlog.end();
        let confirmed = self.live_feeds().filter_map(Feed::confirmed).fold(end, u64::min);
        // A replica that is a whole backlog behind is credited later than it could be.
        let horizon = confirmed.max(end.saturating_sub(self.backlog_bytes));
        let passed = self.marks.partition_point(|&(_, end)| end <= horizon);
        self.marks.drain(..passed.saturating_sub(1));
        self.marks.shrink_to(4 * self.marks.len());
    }

    /// The memory that is held only because some replica is behind.
    pub fn excess_bytes(&self) -> usize {
        self.backlog.memory_bytes().saturating_sub(self.backlog_bytes as usize)
    }

    pub fn require(&mut self, identities: Vec<String>) {
        let known = |identity: &String| self.required.iter().find(|(other, _)| other == identity);
        let start = |identity| known(&identity).cloned().unwrap_or((identity, 0));
        self.required = identities.into_iter().map(start).collect();
    }

    pub fn has_requirements(&self) -> bool {
        !self.required.is_empty()
    }

    /// The position that all the required replicas have acknowledged.
    pub fn safe(&mut self) -> Position {
        let mut safe = Position::MAX;
        for (identity, position) in &mut self.required {
            let feeds = self.feeds.iter().filter(|feed| feed.has_identity(identity));
            *position = feeds.map(|feed| feed.positions.received).fold(*position, Position::max);
            safe = safe.min(*position);
        }
        safe
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use mooli_engine::{Engine, Origin, Session};
    use mooli_server::{SystemClock, Transport};

    use super::*;
    use crate::primary::{Introduction, ROUSED, Stage};

    fn feed() -> Feed {
        let engine = Engine::new(Config::default(), Arc::new(SystemClock::default()), 0);
        let introduction = Introduction { acknowledges: true, ..Introduction::default() };
        Feed::new(Session::internal(&engine, Origin::Client), &introduction, 0)
    }

    #[test]
    fn marks_are_kept_only_from_the_slowest_acknowledgement_on() {
        let mut hub = Hub::new(&Config::default());
        hub.feeds.push(feed());
        (1..=100).for_each(|position| hub.append_effects(&[0; 10], position));
        (hub.feeds[0].acknowledged, hub.feeds[0].synced) = (1000, Some(905));
        hub.forget_marks();
        assert_eq!((hub.marks.len(), hub.position_at(905)), (11, 90));
        hub.feeds.clear();
        hub.forget_marks();
        assert_eq!((hub.marks.len(), hub.position_at(1000)), (1, 100));
    }

    #[test]
    fn a_replica_that_is_left_behind_is_handed_to_the_other_thread_at_once() {
        let ((socket, _replica), mut feed) = (mio::net::UnixStream::pair().unwrap(), feed());
        (feed.transport, feed.stage) = (Some(Transport::Unix(socket)), Stage::Streaming);
        let (mut hub, mut poll) = (Hub::new(&Config::default()), mio::Poll::new().unwrap());
        hub.feeds.push(feed);
        hub.rouser = Some(mio::Waker::new(poll.registry(), ROUSED).unwrap());
        let mut is_roused_by = |length| {
            let mut events = mio::Events::with_capacity(1);
            hub.append(&vec![0; length]);
            poll.poll(&mut events, Some(Duration::ZERO)).unwrap();
            !events.is_empty()
        };
        assert_eq!([100, 2 << 20, 100].map(&mut is_roused_by), [false, true, false]);
    }

    #[test]
    fn an_offset_inside_a_batch_counts_only_for_the_batches_before_it() {
        let mut hub = Hub::new(&Config::default());
        hub.mark(3);
        hub.append_effects(&[0; 10], 5);
        hub.append(&[0; 4]);
        hub.append_effects(&[0; 10], 9);
        assert_eq!([0, 9, 10, 23, 24].map(|offset| hub.position_at(offset)), [3, 3, 5, 5, 9]);
    }

    #[test]
    fn one_request_for_acknowledgement_follows_the_effects_that_it_is_about() {
        let mut hub = Hub::new(&Config::default());
        hub.ask_for(1);
        hub.ask_for(2);
        hub.append_effects(b"effects", 2);
        hub.ask_for(2);
        assert_eq!(hub.backlog.piece(0), [b"effects", GETACK].concat());
    }
}
