//! One server, put together from the crates below.

use std::sync::Arc;

use mooli_collections::KeyHash;
use mooli_config::Config;
use mooli_engine::Engine;
use mooli_engine::acl::Services;
use mooli_persist::Loading;
use mooli_server::{Bound, Serving, ShutdownHook, Stopper, SystemClock};

/// What must be done, in this order, before the server stops.
const SHUTDOWN_HOOKS: &[ShutdownHook] = &[|engine, options| {
    mooli_replication::shut_down(engine, options).map_err(|error| error.to_string())
}];

const SERVICES: Services = Services {
    read_file: mooli_config::read_file,
    replace_file: mooli_config::replace_file,
    rewrite_config: Config::rewrite,
    fill_random: |bytes| Ok(getrandom::fill(bytes)?),
};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the system gave no random bytes: {0}")]
    Entropy(getrandom::Error),
    #[error("could not get a port, a directory or a thread: {0}")]
    Setup(std::io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    #[error(transparent)]
    Config(#[from] mooli_config::LoadError),
    #[error(transparent)]
    Data(#[from] mooli_persist::Error),
    #[error("could not start replication: {0}")]
    Replication(std::io::Error),
    #[error(transparent)]
    Cluster(#[from] mooli_cluster::StartError),
    #[error(transparent)]
    Server(#[from] mooli_server::StartError),
}

/// A running server.
pub struct Instance {
    pub engine: Arc<Engine>,
    serving: Serving,
    _cluster: Option<mooli_cluster::Running>,
}

impl Instance {
    /// Starts serving. Until the data has been loaded, which may take longer, clients get LOADING.
    pub fn start(config: Config) -> Result<(Self, Loading), StartError> {
        Self::start_with(config, |_| {})
    }

    /// Like [`start`](Self::start), with `install` adding to the engine before anyone uses it.
    pub fn start_with(
        config: Config,
        install: impl FnOnce(&mut Engine),
    ) -> Result<(Self, Loading), StartError> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(StartError::Entropy)?;
        KeyHash::seed(secret);
        let seed = getrandom::u64().map_err(StartError::Entropy)?;

        let mut engine = Engine::new(config, Arc::new(SystemClock::default()), seed);
        let bound = Bound::new(&mut engine)?;
        mooli_persist::install(&mut engine);
        mooli_replication::install(&mut engine);
        mooli_cluster::install(&mut engine);
        mooli_script::install(&mut engine);
        mooli_migrate::install(&mut engine, mooli_migrate::dial);
        install(&mut engine);
        engine.set_up_access(SERVICES)?;

        let engine = Arc::new(engine);
        mooli_script::enable_debugger(&engine);
        mooli_migrate::start(&engine).map_err(StartError::Thread)?;
        mooli_replication::start(&engine).map_err(StartError::Replication)?;
        let cluster = mooli_cluster::start(&engine)?;
        let loading = mooli_persist::start(&engine, mooli_replication::resume)?;
        let serving = bound.serve(&engine)?;
        Ok((Self { engine, serving, _cluster: cluster }, loading))
    }

    pub fn stopper(&self) -> Stopper {
        self.serving.stopper()
    }

    /// Serves until SHUTDOWN, or the stopper, has ended the server cleanly.
    pub fn wait(self) {
        self.serving.wait(SHUTDOWN_HOOKS);
    }
}
