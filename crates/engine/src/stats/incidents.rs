//! The slow log, and the latency monitor's record of spikes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use mooli_config::Config;
use parking_lot::Mutex;

use crate::{Client, Engine};

/// How many seconds with a spike are remembered for each event.
const MAX_SPIKES: usize = 160;

pub struct SlowCall {
    pub id: u64,
    pub unix_seconds: u64,
    pub took: Duration,
    pub words: Vec<Vec<u8>>,
    pub peer: Box<str>,
    pub client_name: Box<str>,
}

impl SlowCall {
    /// Keeps the start of a long call, and of each long word.
    pub(crate) fn new(
        config: &Config,
        client: &Client,
        words: &[&[u8]],
        took: Duration,
        now_ms: u64,
    ) -> Self {
        let (max_words, max_bytes) =
            (config.slowlog_entry_max_argc, config.slowlog_entry_max_string_len);
        let shown = if words.len() > max_words { max_words - 1 } else { words.len() };
        let shorten = |word: &&[u8]| match word.split_at_checked(max_bytes) {
            Some((start, rest @ [_, ..])) => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => word.to_vec(),
        };
        let more = (shown < words.len())
            .then(|| format!("... ({} more arguments)", words.len() - shown).into());
        let words = words[..shown].iter().map(shorten).chain(more).collect();
        let (peer, client_name) = (client.endpoints.peer.clone(), client.name());
        Self { id: 0, unix_seconds: now_ms / 1000, took, words, peer, client_name }
    }
}

#[derive(Default)]
pub struct SlowLog {
    /// Newest first.
    pub calls: VecDeque<SlowCall>,
    next_id: u64,
}

#[derive(Default)]
pub struct Spikes {
    /// The worst milliseconds of each Unix second that had a spike, oldest first.
    pub recent: VecDeque<(u64, u64)>,
    pub worst_ms: u64,
}

#[derive(Default)]
pub struct Incidents {
    pub slow_log: Mutex<SlowLog>,
    pub spikes: Mutex<BTreeMap<&'static str, Spikes>>,
}

impl Engine {
    pub(crate) fn log_slow_call(&self, call: SlowCall) {
        let (max_len, mut log) =
            (self.settings.get().slowlog_max_len, self.stats.incidents.slow_log.lock());
        let id = log.next_id;
        log.next_id += 1;
        log.calls.push_front(SlowCall { id, ..call });
        log.calls.truncate(max_len);
    }

    /// Tells the latency monitor how long `event` took, if that reaches its threshold.
    pub fn note_latency(&self, event: &'static str, took: Duration) {
        let threshold = self.settings.get().latency_monitor_threshold;
        if threshold.is_zero() || took < threshold {
            return;
        }
        let (second, ms) = (self.clock.now().as_secs(), took.as_millis() as u64);
        let mut events = self.stats.incidents.spikes.lock();
        let Spikes { recent, worst_ms } = events.entry(event).or_default();
        *worst_ms = ms.max(*worst_ms);
        let earlier = recent.pop_back_if(|(at, _)| *at == second).map_or(0, |(_, ms)| ms);
        recent.push_back((second, ms.max(earlier)));
        recent.drain(..recent.len().saturating_sub(MAX_SPIKES));
    }
}
