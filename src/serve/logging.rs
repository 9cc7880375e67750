//! The server's log, on standard output or in `logfile`.

use anyhow::Result;
use mooli::Config;

pub fn start(_config: &Config) -> Result<()> {
    tracing_subscriber::fmt().with_target(false).init();
    Ok(())
}
