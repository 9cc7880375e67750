//! What CLIENT LIST shows of a session, kept where other threads can read it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::{Class, Client, Modes, Session};
use crate::Engine;

/// A copy of a session's state as of its last batch of commands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Activity {
    pub db: usize,
    pub modes: Modes,
    pub no_touch: bool,
    pub reads_replica: bool,
    /// How many commands are queued after MULTI, and their size.
    pub queued: Option<usize>,
    pub queued_bytes: usize,
    pub watched: usize,
    pub last_command: Option<usize>,
    pub last_tick: u64,
    pub commands: u64,
}

/// What a client has said about itself. All of it is printable, without spaces.
#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub name: Box<str>,
    pub library: Box<str>,
    pub library_version: Box<str>,
}

#[derive(Default)]
pub(crate) struct Details {
    pub activity: Mutex<Activity>,
    pub labels: Mutex<Labels>,
    pub input_bytes: AtomicUsize,
    pub output_bytes: AtomicUsize,
    capacity_bytes: AtomicUsize,
    received_bytes: AtomicU64,
    sent_bytes: AtomicU64,
}

impl Session {
    /// Records how much input is waiting to run, and how much output to be sent.
    #[inline]
    pub fn report_buffers(&self, input_bytes: usize, output_bytes: usize) {
        self.client.details.input_bytes.store(input_bytes, Ordering::Relaxed);
        self.client.details.output_bytes.store(output_bytes, Ordering::Relaxed);
    }

    /// Records the memory of the buffers that the connection keeps between turns.
    #[inline]
    pub fn report_capacity(&self, bytes: usize) {
        self.client.details.capacity_bytes.store(bytes, Ordering::Relaxed);
    }

    /// Counts bytes that have crossed the connection.
    #[inline]
    pub fn report_traffic(&self, received: usize, sent: usize) {
        let Details { received_bytes, sent_bytes, .. } = &self.client.details;
        for (total, bytes) in [(received_bytes, received), (sent_bytes, sent)] {
            total.store(total.load(Ordering::Relaxed) + bytes as u64, Ordering::Relaxed);
        }
    }

    /// The memory that the commands queued after MULTI take.
    #[inline]
    pub fn queued_bytes(&self) -> usize {
        self.queue.as_ref().map_or(0, |queue| queue.bytes.len() + queue.ends.len() * 16)
    }

    #[inline]
    pub(crate) fn report_activity(&self, tick: u64) {
        *self.client.details.activity.lock() = Activity {
            db: self.db,
            modes: self.modes,
            no_touch: self.no_touch,
            reads_replica: self.reads_replica,
            queued: self.queue.as_ref().map(|queue| queue.commands.len()),
            queued_bytes: self.queued_bytes(),
            watched: self.watches.as_ref().map_or(0, |watches| watches.len()),
            last_command: self.last_command,
            last_tick: tick,
            commands: self.commands,
        };
    }
}

impl Client {
    pub fn name(&self) -> Box<str> {
        self.details.labels.lock().name.clone()
    }

    /// The memory that the client holds: its state, its buffers and its queued commands.
    pub fn memory_bytes(&self) -> usize {
        let Details { activity, capacity_bytes, .. } = &self.details;
        let buffered = capacity_bytes.load(Ordering::Relaxed);
        size_of::<Self>() + size_of::<Session>() + buffered + activity.lock().queued_bytes
    }

    /// Whether `maxmemory-clients` applies to it.
    pub(crate) fn is_evictable(&self) -> bool {
        self.link.get().is_none() && !self.details.activity.lock().modes.contains(Modes::NO_EVICT)
    }

    /// Whether it waits for a key, for another thread or for a pause to end.
    pub fn is_blocked(&self, engine: &Engine) -> bool {
        self.ticket().is_some()
            || (engine.is_paused() && self.details.activity.lock().modes.contains(Modes::PAUSED))
    }

    /// The client's line in CLIENT LIST. Buffers are borrowed from the worker for a turn, so
    /// there is no fixed or spare part to show.
    pub fn describe(&self, engine: &Engine) -> String {
        let (Details { activity, labels, .. }, ends) = (&self.details, &self.endpoints);
        let (activity, Labels { name, library, library_version }) =
            (*activity.lock(), labels.lock().clone());
        let Activity { db, modes, queued_bytes, watched, commands, .. } = activity;
        let tracker = engine.tracking.get(self.id);
        let letters = [
            ('O', modes.contains(Modes::MONITOR)),
            ('S', self.class() == Class::Replica),
            ('M', self.class() == Class::Primary),
            ('P', self.is_subscribed()),
            ('x', activity.queued.is_some()),
            ('b', self.is_blocked(engine)),
            ('t', tracker.is_some()),
            ('R', tracker.as_ref().is_some_and(|tracker| tracker.redirect_is_broken)),
            ('B', tracker.as_ref().is_some_and(|tracker| !tracker.prefixes.is_empty())),
            ('U', ends.is_unix),
            ('e', modes.contains(Modes::NO_EVICT)),
            ('r', activity.reads_replica),
            ('T', activity.no_touch),
        ];
        let flags: String =
            letters.iter().filter(|(_, set)| *set).map(|(letter, _)| letter).collect();
        let [sub, psub, ssub] = self.subscriptions.lock().0.each_ref().map(|names| names.len());
        let [input, output] = [&self.details.input_bytes, &self.details.output_bytes]
            .map(|bytes| bytes.load(Ordering::Relaxed));
        let [received, sent] = [&self.details.received_bytes, &self.details.sent_bytes]
            .map(|bytes| bytes.load(Ordering::Relaxed));
        let age = engine.clock.now_ms().saturating_sub(self.created_ms) / 1000;
        let idle = engine
            .clock
            .span(engine.clock.ticks().saturating_sub(activity.last_tick))
            .as_secs()
            .min(age);
        format!(
            "id={id} addr={peer} laddr={local} fd={fd} name={name} age={age} idle={idle} flags={flags} db={db} \
             sub={sub} psub={psub} ssub={ssub} multi={multi} watch={watched} qbuf={input} qbuf-free=0 argv-mem=0 \
             multi-mem={queued_bytes} rbs=0 rbp=0 obl=0 oll={oll} omem={output} tot-mem={total} events={events} \
             cmd={command} user={user} redir={redirect} resp={resp} lib-name={library} lib-ver={library_version} \
             tot-net-in={received} tot-net-out={sent} tot-cmds={commands}",
            id = self.id,
            peer = ends.peer,
            local = ends.local,
            fd = ends.descriptor,
            flags = if flags.is_empty() { "N" } else { &flags },
            multi = activity.queued.map_or(-1, |count| count as i64),
            oll = usize::from(output > 0),
            total = self.memory_bytes(),
            events = if output > 0 { "rw" } else { "r" },
            command =
                activity.last_command.map_or("NULL", |id| &engine.commands.all()[id].full_name),
            user = String::from_utf8_lossy(&self.login.user()),
            redirect = tracker.map_or(-1, |tracker| tracker.redirect.unwrap_or(0) as i64),
            resp = 2 + u8::from(self.is_resp3()),
        )
    }
}
