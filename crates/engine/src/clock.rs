//! Time, supplied from outside so that tests can drive it.

use std::time::Duration;

pub trait Clock: Send + Sync {
    /// The time since the Unix epoch.
    fn now(&self) -> Duration;

    /// A counter that is cheap to read, for timing commands.
    fn ticks(&self) -> u64;

    /// How long this many ticks last.
    fn span(&self, ticks: u64) -> Duration;

    /// The Unix time in milliseconds, in which deadlines are kept.
    fn now_ms(&self) -> u64 {
        let now = self.now();
        now.as_secs() * 1000 + u64::from(now.subsec_millis())
    }
}
