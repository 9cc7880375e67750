//! The effect stream: every write, as deterministic RESP commands, in one order.
//!
//! A transaction takes its [`Position`] while it still holds its stripes, and leaves its
//! bytes in its own thread's lane, so writers share one atomic counter and nothing else.
//! *Pumping* merges the lanes and hands the bytes to each [`Sink`].
//!
//! This is also the commit gate. A reply carries the position of the last write that it
//! could have seen, and may leave once [`Effects::safe`] has reached that.

mod lane;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::Waker;

pub(crate) use lane::{Lane, Pending};
use parking_lot::{Mutex, RwLock};

/// A count of the transactions that have had effects.
pub type Position = u64;

/// A reader of the stream, such as the log.
pub trait Sink: Send + Sync {
    /// Takes the next whole transactions, of which the last is at `end`. Calls never overlap,
    /// and may come from a thread that holds stripes. After a cut, the first bytes are a SELECT.
    fn append(&self, bytes: &[u8], end: Position);

    /// Hears that a write of about this size is next, in time to have writes refused.
    fn expect(&self, _bytes: usize) {}

    /// The position up to which this sink lets replies leave: `Position::MAX` if it holds
    /// nothing back beyond `append`. After raising it elsewhere, call [`Effects::refresh`].
    fn safe(&self) -> Position;
}

#[repr(align(128))]
#[derive(Default)]
struct Head(AtomicU64);

#[derive(Default)]
pub struct Effects {
    head: Head,
    enabled: AtomicBool,
    /// Whether PUBLISH and SPUBLISH go into the stream.
    messages: AtomicBool,
    pumped: AtomicU64,
    safe: AtomicU64,
    lanes: RwLock<Vec<Arc<Lane>>>,
    merger: Mutex<lane::Merger>,
    sinks: Mutex<Arc<Vec<Arc<dyn Sink>>>>,
    waiting: Mutex<Vec<Waker>>,
}

impl Effects {
    /// Whether anything reads the stream. If not, writes do not add to it.
    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.enabled.load(Ordering::Relaxed)
    }

    /// Says whether published messages go into the stream. Only replicas have a use for them.
    pub fn carry_messages(&self, carried: bool) {
        self.messages.store(carried, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn carries_messages(&self) -> bool {
        self.messages.load(Ordering::Relaxed)
    }

    /// The position of the latest write.
    pub fn head(&self) -> Position {
        self.head.0.load(Ordering::Acquire)
    }

    /// The position up to which replies may leave.
    #[inline]
    pub fn safe(&self) -> Position {
        self.safe.load(Ordering::Acquire)
    }

    /// A copy of the list, so that a sink may call back into the stream.
    fn sinks(&self) -> Arc<Vec<Arc<dyn Sink>>> {
        self.sinks.lock().clone()
    }

    pub(crate) fn new_lane(&self) -> Arc<Lane> {
        let mut lanes = self.lanes.write();
        // A lane whose thread has gone keeps its bytes until they are pumped.
        if let Some(spare) = lanes.iter().find(|lane| Arc::strong_count(lane) == 1) {
            return spare.clone();
        }
        lanes.push_mut(Arc::default()).clone()
    }

    #[cold]
    pub(crate) fn expect(&self, bytes: usize) {
        self.sinks().iter().for_each(|sink| sink.expect(bytes));
    }

    /// Hands all effects so far to the sinks, waiting for any other thread that is doing so.
    pub fn pump(&self) {
        self.pump_with(self.merger.lock());
    }

    fn pump_with(&self, mut merger: parking_lot::MutexGuard<lane::Merger>) {
        let end = merger.collect(&self.lanes.read(), &self.head.0);
        if end > self.pumped.load(Ordering::Relaxed) {
            let bytes = merger.merged();
            self.sinks().iter().for_each(|sink| sink.append(bytes, end));
            self.pumped.store(end, Ordering::Release);
        }
        drop(merger);
        self.refresh();
    }

    /// Whether replies that need `position` may leave, pumping if that could help. This
    /// never waits for another thread: after `false`, `waker` says when to ask again.
    pub fn pass(&self, position: Position, waker: &Waker) -> bool {
        let try_pump = || {
            if self.pumped.load(Ordering::Acquire) < position
                && let Some(merger) = self.merger.try_lock()
            {
                self.pump_with(merger);
            }
            self.safe() >= position
        };
        if self.safe() >= position || try_pump() {
            return true;
        }
        let mut waiting = self.waiting.lock();
        if !waiting.iter().any(|other| other.will_wake(waker)) {
            waiting.push(waker.clone());
        }
        drop(waiting);
        try_pump()
    }

    /// Asks the sinks again how far replies may go, and wakes the threads at the gate.
    pub fn refresh(&self) {
        let pumped = self.pumped.load(Ordering::Acquire);
        let safe = self.sinks().iter().map(|sink| sink.safe()).fold(pumped, Position::min);
        self.safe.fetch_max(safe, Ordering::AcqRel);
        self.waiting.lock().drain(..).for_each(Waker::wake);
    }

    /// Pumps, and makes the stream name its database again. All stripes are held.
    pub(crate) fn cut(&self) -> Position {
        self.pump();
        self.merger.lock().forget_database();
        self.head()
    }

    /// Starts feeding `sink`. All stripes are held, and the stream has been cut.
    pub(crate) fn attach(&self, sink: Arc<dyn Sink>) {
        Arc::make_mut(&mut self.sinks.lock()).push(sink);
        self.enabled.store(true, Ordering::Relaxed);
    }

    /// Stops feeding `sink`, once it has all the effects so far, and stops waiting for it.
    pub fn detach(&self, sink: &dyn Sink) {
        self.pump();
        let mut sinks = self.sinks.lock();
        Arc::make_mut(&mut sinks).retain(|other| !std::ptr::addr_eq(Arc::as_ptr(other), sink));
        self.enabled.store(!sinks.is_empty(), Ordering::Relaxed);
        drop(sinks);
        self.refresh();
    }
}
