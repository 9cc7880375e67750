//! A connection as the engine sees it. Its [`Session`] belongs to the thread that serves it,
//! and its [`Client`] is what other threads may reach.

mod details;
mod mailbox;
mod pause;
mod session;
mod ticket;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

pub use mailbox::Mailbox;
use mooli_config::{Config, OutputBufferLimit};
use parking_lot::Mutex;
pub(crate) use session::Modes;
pub(crate) use session::Queue;
pub use session::{Origin, Session};
pub use ticket::Ticket;

use crate::acl::Login;
use crate::pubsub::{Scope, Subscriptions};

/// The two ends of a connection, as CLIENT LIST shows them.
#[derive(Clone, Debug, Default)]
pub struct Endpoints {
    pub peer: Box<str>,
    pub local: Box<str>,
    pub descriptor: i32,
    /// The peer is on this machine: a loopback address or a Unix socket.
    pub is_local: bool,
    pub is_unix: bool,
}

/// The kinds of client that limits and filters tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Normal,
    PubSub,
    Replica,
    Primary,
}

pub struct Client {
    pub id: u64,
    pub endpoints: Endpoints,
    pub created_ms: u64,
    pub mailbox: Mailbox,
    pub(crate) details: details::Details,
    pub login: Login,
    pub(crate) subscriptions: Mutex<Subscriptions>,
    pub(crate) subscribed: AtomicBool,
    resp3: AtomicBool,
    /// Set if the other end is a replica, or the primary.
    link: OnceLock<Class>,
    /// What the client is waiting for, if anything.
    ticket: Mutex<Option<Ticket>>,
}

impl Client {
    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.resp3.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn is_subscribed(&self) -> bool {
        self.subscribed.load(Ordering::Relaxed)
    }

    pub fn subscribed_to(&self, scope: Scope) -> Vec<Arc<[u8]>> {
        self.subscriptions.lock().0[scope as usize].iter().cloned().collect()
    }

    #[inline]
    pub fn class(&self) -> Class {
        let class = if self.is_subscribed() { Class::PubSub } else { Class::Normal };
        self.link.get().copied().unwrap_or(class)
    }

    #[inline]
    pub fn output_limit(&self, config: &Config) -> OutputBufferLimit {
        let limits = &config.client_output_buffer_limit;
        match self.class() {
            Class::Normal | Class::Primary => limits.normal,
            Class::PubSub => limits.pubsub,
            Class::Replica => limits.replica,
        }
    }

    /// The claim on this client's next reply, while it is blocked.
    pub fn ticket(&self) -> Option<Ticket> {
        self.ticket.lock().clone().filter(Ticket::is_open)
    }
}

/// The connected clients, by ID.
#[derive(Default)]
pub struct Clients {
    last_id: AtomicU64,
    all: Mutex<BTreeMap<u64, Arc<Client>>>,
    pub(crate) monitors: Mutex<Vec<Arc<Client>>>,
    /// When the pause of writes ends, and that of all commands.
    paused_until_ms: Mutex<[u64; 2]>,
}

impl Clients {
    fn create(&self, endpoints: Endpoints, created_ms: u64, waker: Waker) -> Arc<Client> {
        Arc::new(Client {
            id: self.last_id.fetch_add(1, Ordering::Relaxed) + 1,
            endpoints,
            created_ms,
            mailbox: Mailbox::new(waker),
            details: details::Details::default(),
            login: Login::default(),
            subscriptions: Mutex::default(),
            subscribed: AtomicBool::new(false),
            resp3: AtomicBool::new(false),
            link: OnceLock::new(),
            ticket: Mutex::new(None),
        })
    }

    pub fn count(&self) -> usize {
        self.all.lock().len()
    }

    pub fn get(&self, id: u64) -> Option<Arc<Client>> {
        self.all.lock().get(&id).cloned()
    }

    /// Closes another thread's client. From now on it is not listed, and is served nothing.
    pub fn kill(&self, client: &Client) {
        client.mailbox.kill();
        client.ticket().map(|ticket| ticket.finish(|_| {}));
        self.all.lock().remove(&client.id);
    }

    /// All of them, oldest first.
    pub fn list(&self) -> Vec<Arc<Client>> {
        self.all.lock().values().cloned().collect()
    }
}
