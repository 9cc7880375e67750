//! The live configuration. Readers keep their own `Arc` and check a version number, so
//! the request path takes no lock for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mooli_collections::stream::NodeLimits;
use mooli_config::Config;
use parking_lot::Mutex;

use crate::Engine;

/// A setting that could not be put into effect.
#[derive(Debug)]
pub struct Rejected {
    pub setting: &'static str,
    pub cause: String,
}

/// Puts a change from the first configuration to the second into effect. It may run while
/// stripes are held, so it must not wait for a thread that needs one.
pub type Listener = fn(&Engine, &Config, &Config) -> Result<(), Rejected>;

pub struct Settings {
    current: Mutex<Arc<Config>>,
    version: AtomicU64,
    listeners: Vec<Listener>,
    changing: Mutex<()>,
}

/// A thread's copy of the configuration.
pub struct Cached {
    pub config: Arc<Config>,
    version: u64,
}

impl Settings {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            current: Mutex::new(Arc::new(config)),
            version: AtomicU64::new(0),
            listeners: Vec::new(),
            changing: Mutex::new(()),
        }
    }

    pub fn listen(&mut self, listener: Listener) {
        self.listeners.push(listener);
    }

    pub fn get(&self) -> Arc<Config> {
        self.current.lock().clone()
    }

    pub fn cached(&self) -> Cached {
        let version = self.version.load(Ordering::Acquire);
        Cached { config: self.get(), version }
    }

    /// Brings `cached` up to date, and says whether it was behind.
    #[inline]
    pub fn refresh(&self, cached: &mut Cached) -> bool {
        let stale = self.version.load(Ordering::Acquire) != cached.version;
        if stale {
            *cached = self.cached();
        }
        stale
    }
}

impl Engine {
    /// Changes the configuration, wholly or not at all: if a listener rejects the change,
    /// those before it are told to go back.
    pub fn reconfigure<E: From<Rejected>>(
        &self,
        edit: impl FnOnce(&mut Config) -> Result<(), E>,
    ) -> Result<(), E> {
        let settings = &self.settings;
        let _changing = settings.changing.lock();
        let old = settings.get();
        let mut new = Config::clone(&old);
        edit(&mut new)?;
        for (done, listener) in settings.listeners.iter().enumerate() {
            if let Err(rejected) = listener(self, &old, &new) {
                for undo in settings.listeners[..done].iter().rev() {
                    if let Err(Rejected { setting, cause }) = undo(self, &new, &old) {
                        tracing::warn!("Could not restore '{setting}': {cause}");
                    }
                }
                return Err(rejected.into());
            }
        }
        *settings.current.lock() = Arc::new(new);
        settings.version.fetch_add(1, Ordering::Release);
        self.state.renew();
        Ok(())
    }
}

/// How large the nodes of a stream may grow.
#[inline]
pub fn node_limits(config: &Config) -> NodeLimits {
    NodeLimits {
        entries: config.stream_node_max_entries as u64,
        bytes: config.stream_node_max_bytes as u64,
    }
}
