//! Every row of the speed and memory tables, as data.

mod limiters;
pub mod memory;
mod speed;
mod use_cases;

use crate::deployment::Layout;
use crate::load::{Fill, Traffic};
pub use speed::SPEED;
pub use use_cases::{GROUP as USE_CASE_GROUP, USE_CASES};

const M: u64 = 1_000_000;
const K: u64 = 1_000;

const UNLOCK: &str = "
if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return 0";

/// Rows that share servers and a data set. They run in order, and see earlier rows' writes.
pub struct Group {
    pub name: &'static str,
    /// The range of `{key}`.
    pub keys: u64,
    pub data: &'static [Fill],
    pub mooli_settings: &'static str,
    pub peer_settings: &'static str,
    pub layout: Layout,
    pub rows: &'static [Row],
}

impl Group {
    const fn new(
        name: &'static str,
        keys: u64,
        data: &'static [Fill],
        rows: &'static [Row],
    ) -> Self {
        Self {
            name,
            keys,
            data,
            rows,
            mooli_settings: "",
            peer_settings: "",
            layout: Layout::Single,
        }
    }

    const fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    const fn settings(self, mooli_settings: &'static str, peer_settings: &'static str) -> Self {
        Self { mooli_settings, peer_settings, ..self }
    }
}

pub struct Row {
    pub name: &'static str,
    pub traffic: Traffic<'static>,
    /// What the peers are sent instead, if they lack the command.
    pub on_peers: Option<Traffic<'static>>,
    /// The least ratio to the better peer that mooli aims for.
    pub target: Option<f64>,
    /// Otherwise null replies fail the row: it would be timing lookups of missing data.
    pub may_miss: bool,
    /// Sent before each round, so that a faster server does not end up with more data.
    pub reset: Option<Fill>,
    /// Spends the row's time in one round, long enough to include background work.
    pub unbroken: bool,
}

const fn shaped(name: &'static str, traffic: Traffic<'static>) -> Row {
    Row {
        name,
        traffic,
        on_peers: None,
        target: None,
        may_miss: false,
        reset: None,
        unbroken: false,
    }
}

const fn row(name: &'static str, commands: &'static str) -> Row {
    shaped(name, Traffic::new(commands))
}

impl Row {
    const fn target(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }

    const fn against(self, commands: &'static str, script: &'static str) -> Self {
        Self { on_peers: Some(Traffic::new(commands).script(script)), ..self }
    }

    const fn may_miss(self) -> Self {
        Self { may_miss: true, ..self }
    }

    const fn reset(self, count: u64, commands: &'static str) -> Self {
        Self { reset: Some(fill(count, commands)), ..self }
    }

    const fn unbroken(self) -> Self {
        Self { unbroken: true, ..self }
    }
}

const fn fill(count: u64, commands: &'static str) -> Fill {
    Fill { count, commands }
}
