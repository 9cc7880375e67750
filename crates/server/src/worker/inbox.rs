//! How other threads reach a worker.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::task::{Wake, Waker};

use mio::{Poll, Token};
use parking_lot::Mutex;

use crate::connection::Transport;

pub const ROUSED: Token = Token(usize::MAX);

const AWAKE: u8 = 0;
const NEWS: u8 = 1;
const ASLEEP: u8 = 2;

#[derive(Default)]
pub struct Letters {
    pub arrivals: Vec<Transport>,
    /// The connections that have mail.
    pub woken: Vec<usize>,
}

pub struct Inbox {
    letters: Mutex<Letters>,
    /// Only a worker that is asleep costs a system call to wake.
    state: AtomicU8,
    alarm: mio::Waker,
    /// How many connections the worker has or is about to.
    pub connections: AtomicUsize,
}

impl Inbox {
    pub fn new(poll: &Poll) -> io::Result<Arc<Self>> {
        let alarm = mio::Waker::new(poll.registry(), ROUSED)?;
        Ok(Arc::new(Self {
            letters: Mutex::default(),
            state: AWAKE.into(),
            alarm,
            connections: 0.into(),
        }))
    }

    /// Makes sure that the worker takes another turn.
    pub fn rouse(&self) {
        if self.state.swap(NEWS, Ordering::AcqRel) == ASLEEP {
            self.alarm.wake().expect("an open event descriptor takes a write");
        }
    }

    pub fn hand_over(&self, transport: Transport) {
        self.connections.fetch_add(1, Ordering::Relaxed);
        self.letters.lock().arrivals.push(transport);
        self.rouse();
    }

    /// Announces that the worker is going to sleep, unless there is news.
    pub fn may_sleep(&self) -> bool {
        self.state.compare_exchange(AWAKE, ASLEEP, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    /// Everything since the last call, if there has been anything.
    pub fn collect(&self) -> Option<Letters> {
        (self.state.swap(AWAKE, Ordering::AcqRel) == NEWS)
            .then(|| std::mem::take(&mut *self.letters.lock()))
    }

    /// A waker that asks for a turn, and with a connection's number, for that one to be served.
    pub fn waker(self: &Arc<Self>, connection: Option<usize>) -> Waker {
        Arc::new(Address { inbox: self.clone(), connection }).into()
    }
}

struct Address {
    inbox: Arc<Inbox>,
    connection: Option<usize>,
}

impl Wake for Address {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.inbox.letters.lock().woken.extend(self.connection);
        self.inbox.rouse();
    }
}
