//! What the fuzz targets share.

mod choices;
pub mod engine;
#[path = "../../crates/console/src/client/value.rs"]
mod value;

use std::time::Duration;

pub use choices::{Choices, mutate_steps};
use rustix::time::{ClockId, clock_gettime};
pub use value::Value;

const MAX_TIME_PER_INPUT: Duration = Duration::from_secs(5);

/// Panics if `work` is slow. Unlike libFuzzer's timeout, this holds on a busy machine too.
pub fn promptly(work: impl FnOnce()) {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let before = used();
    work();
    let spent = used() - before;
    assert!(spent < MAX_TIME_PER_INPUT, "one input took {spent:?} of processor time");
}
