//! Counters. Each thread has its own, which only it writes, so counting costs an ordinary
//! add and shares no cache line. Readers sum them.

mod histogram;
mod incidents;
mod rates;
mod stopwatch;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use histogram::Histogram;
pub(crate) use incidents::SlowCall;
use parking_lot::Mutex;
pub(crate) use stopwatch::Stopwatch;

use crate::Engine;

/// Errors are counted under at most this many codes, as scripts can invent them.
const MAX_ERROR_CODES: usize = 128;

/// A count that one thread raises, and any may read or reset.
#[derive(Default)]
pub struct Counter {
    total: AtomicU64,
    at_reset: AtomicU64,
}

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.total
            .store(self.total.load(Ordering::Relaxed).wrapping_add(amount), Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.total.load(Ordering::Relaxed).saturating_sub(self.at_reset.load(Ordering::Relaxed))
    }

    fn reset(&self) {
        self.at_reset.store(self.total.load(Ordering::Relaxed), Ordering::Relaxed);
    }
}

macro_rules! counters {
    ($($name:ident),* $(,)?) => {
        /// One thread's counters. Those that INFO shows have the names that it gives them.
        #[repr(align(128))]
        #[derive(Default)]
        pub struct Counters {
            $(pub $name: Counter,)*
            pub(crate) changes: Counter,
            /// Indexed by command ID.
            pub commands: Box<[CommandCounters]>,
        }

        impl Counters {
            /// The counters of INFO's statistics section.
            pub const NAMED: &[(&str, fn(&Self) -> &Counter)] =
                &[$((stringify!($name), |counters| &counters.$name)),*];
        }
    };
}

counters!(
    total_connections_received,
    total_net_input_bytes,
    total_net_output_bytes,
    rejected_connections,
    sync_full,
    sync_partial_ok,
    sync_partial_err,
    expired_subkeys,
    expired_keys,
    evicted_keys,
    evicted_clients,
    evicted_scripts,
    lazyfreed_objects,
    active_defrag_key_hits,
    active_defrag_key_misses,
    keyspace_hits,
    keyspace_misses,
    total_error_replies,
    total_reads_processed,
    total_writes_processed,
    client_query_buffer_limit_disconnections,
    client_output_buffer_limit_disconnections,
);

#[derive(Default)]
pub struct CommandCounters {
    pub calls: Counter,
    /// Those of `calls` that were only a further slice of another, or that were refused after
    /// they had blocked.
    pub(crate) withdrawn: Counter,
    pub ticks: Counter,
    /// Calls that were refused before they ran, and calls that ran and gave an error.
    pub rejected: Counter,
    pub failed: Counter,
    timed: Counter,
    times: OnceLock<Box<Histogram>>,
}

impl CommandCounters {
    /// Takes `ticks` as the time of each call since the last that was timed.
    #[inline]
    pub(crate) fn record(&self, ticks: u64, in_histogram: bool) {
        let calls =
            self.calls.total.load(Ordering::Relaxed) - self.timed.total.load(Ordering::Relaxed);
        self.timed.add(calls);
        self.ticks.add(ticks * calls);
        if in_histogram {
            self.times.get_or_init(Box::default).record(ticks, calls);
        }
    }
}

impl Engine {
    /// The times that a command has taken, rising, each with the calls that took no longer.
    pub fn latencies(&self, command: usize) -> Vec<(Duration, u64)> {
        let threads = self.stats.threads.lock();
        let histograms: Vec<_> =
            threads.iter().filter_map(|own| own.commands.get(command)?.times.get()).collect();
        let mut so_far = 0;
        let buckets =
            (0..histogram::BUCKETS).take_while(|_| !histograms.is_empty()).filter_map(|bucket| {
                let calls: u64 = histograms.iter().map(|times| times.0[bucket].get()).sum();
                so_far += calls;
                (calls > 0).then(|| (self.clock.span(histogram::ceiling(bucket)), so_far))
            });
        buckets.collect()
    }
}

#[derive(Default)]
pub struct Stats {
    threads: Mutex<Vec<Arc<Counters>>>,
    errors: Mutex<BTreeMap<Box<[u8]>, u64>>,
    samples: Mutex<rates::Samples>,
    pub(crate) incidents: incidents::Incidents,
}

impl Stats {
    pub(crate) fn new_counters(&self, commands: usize) -> Arc<Counters> {
        let mut threads = self.threads.lock();
        let is_spare = |counters: &&Arc<Counters>| {
            Arc::strong_count(counters) == 1 && counters.commands.len() == commands
        };
        if let Some(spare) = threads.iter().find(is_spare) {
            return spare.clone();
        }
        let commands = (0..commands).map(|_| CommandCounters::default()).collect();
        threads.push_mut(Arc::new(Counters { commands, ..Counters::default() })).clone()
    }

    /// The sum over all threads.
    pub fn sum(&self, read: impl Fn(&Counters) -> u64) -> u64 {
        self.threads.lock().iter().map(|counters| read(counters)).sum()
    }

    pub fn commands_processed(&self) -> u64 {
        let total = |pick: fn(&CommandCounters) -> &Counter| {
            self.sum(|counters| counters.commands.iter().map(|command| pick(command).get()).sum())
        };
        total(|command| &command.calls).saturating_sub(total(|command| &command.withdrawn))
    }

    /// How many changes the data has had since the server started.
    pub fn changes(&self) -> u64 {
        self.sum(|counters| counters.changes.get())
    }

    /// Counts an error reply under its code.
    pub fn count_error(&self, counters: &Counters, message: &[u8]) {
        counters.total_error_replies.add(1);
        let code = memchr::memchr(b' ', message).filter(|&end| end < 32);
        let code = code.map_or(&b"ERR"[..], |end| &message[..end]);
        let mut errors = self.errors.lock();
        if let Some(count) = errors.get_mut(code) {
            *count += 1;
        } else if errors.len() < MAX_ERROR_CODES {
            errors.insert(code.into(), 1);
        }
    }

    pub fn errors(&self) -> BTreeMap<Box<[u8]>, u64> {
        self.errors.lock().clone()
    }

    /// CONFIG RESETSTAT.
    pub fn reset(&self) {
        for counters in self.threads.lock().iter() {
            Counters::NAMED.iter().for_each(|(_, counter)| counter(counters).reset());
            for CommandCounters { calls, withdrawn, ticks, rejected, failed, times, .. } in
                &counters.commands
            {
                [calls, withdrawn, ticks, rejected, failed].into_iter().for_each(Counter::reset);
                times.get().into_iter().flat_map(|times| &times.0).for_each(Counter::reset);
            }
        }
        self.errors.lock().clear();
    }
}
