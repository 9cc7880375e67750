//! The claim on a blocked client's reply. Whoever uses it first wins, be that a writer, a
//! timeout, CLIENT UNBLOCK or a disconnection, so a value is never popped for nobody.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mooli_resp::{Protocol, Reply};
use parking_lot::Mutex;

use super::Client;
use crate::effects::Position;

pub(super) type OnTimeout = Box<dyn Fn(&mut Reply) + Send + Sync>;

struct Shared {
    client: Arc<Client>,
    protocol: Protocol,
    /// The client has turned replies off.
    muted: bool,
    /// Held while a reply is being attempted.
    turn: Mutex<()>,
    open: AtomicBool,
    on_timeout: Option<OnTimeout>,
}

#[derive(Clone)]
pub struct Ticket(Arc<Shared>);

impl Ticket {
    pub(super) fn new(
        client: Arc<Client>,
        protocol: Protocol,
        muted: bool,
        on_timeout: Option<OnTimeout>,
    ) -> Self {
        let (turn, open) = (Mutex::new(()), AtomicBool::new(true));
        Self(Arc::new(Shared { client, protocol, muted, turn, open, on_timeout }))
    }

    pub fn client(&self) -> &Arc<Client> {
        &self.0.client
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.open.load(Ordering::Acquire)
    }

    /// If the client still waits, lets `write` try for a reply. It returns the position that
    /// the reply depends on, or `None` to leave the client waiting. It must wait for no lock.
    pub fn attempt(&self, write: impl FnOnce(&mut Reply) -> Option<Position>) -> bool {
        let _turn = self.0.turn.lock();
        let mut reply = Reply::new(self.0.protocol);
        let Some(needs) = self.is_open().then(|| write(&mut reply)).flatten() else { return false };
        self.0.open.store(false, Ordering::Release);
        self.0.client.mailbox.post(needs, |mail| {
            if !self.0.muted {
                mail.frames.append(&reply);
            }
            mail.resumes = true;
        });
        true
    }

    /// Replies, and says whether the client was still waiting.
    pub fn finish(&self, write: impl FnOnce(&mut Reply)) -> bool {
        self.attempt(|reply| {
            write(reply);
            Some(0)
        })
    }

    /// Whether the wait is one that may end early, unlike SAVE's.
    pub fn can_time_out(&self) -> bool {
        self.0.on_timeout.is_some()
    }

    /// Replies as the command does when its time is up, and says whether it did.
    pub fn time_out(&self) -> bool {
        self.0.on_timeout.as_ref().is_some_and(|write| self.finish(write))
    }
}
