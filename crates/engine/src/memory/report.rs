//! The figures that INFO and MEMORY show.

use std::sync::atomic::Ordering;

use crate::client::Class;
use crate::info::Fields;
use crate::{Context, Engine};

/// One reading of the heap, in bytes.
pub(crate) struct Usage {
    pub used: usize,
    pub peak: usize,
    pub startup: usize,
    /// The pages that hold something, and those with the empty ones that the heap still has.
    pub active: usize,
    pub held: usize,
    /// The whole process, where the system tells.
    pub process: Option<usize>,
}

impl Usage {
    pub fn measure(engine: &Engine) -> Self {
        Self {
            used: mooli_heap::used_bytes(),
            peak: mooli_heap::peak_bytes(),
            startup: engine.memory.startup_bytes,
            active: mooli_heap::active_bytes(),
            held: mooli_heap::resident_bytes(),
            process: mooli_heap::process_resident_bytes(),
        }
    }

    /// Each layer of overhead: its names in INFO and in MEMORY STATS, the outer size and the inner.
    pub fn layers(&self) -> impl Iterator<Item = (&'static str, &'static str, usize, usize)> {
        [
            ("allocator_frag", "allocator-fragmentation", Some(self.active), self.used),
            ("allocator_rss", "allocator-rss", Some(self.held), self.active),
            ("rss_overhead", "rss-overhead", self.process, self.held),
            ("mem_fragmentation", "fragmentation", self.process, self.used),
        ]
        .into_iter()
        .filter_map(|(info, stats, outer, inner)| Some((info, stats, outer?, inner)))
    }
}

pub(crate) fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

pub(crate) fn percent(part: usize, whole: usize) -> f64 {
    100.0 * ratio(part, whole)
}

/// A size as Redis abbreviates it: `900B`, `1.50K`.
pub(crate) fn human(bytes: usize) -> String {
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    match ['K', 'M', 'G', 'T', 'P'].get((power as usize).wrapping_sub(1)) {
        Some(unit) => format!("{:.2}{unit}", ratio(bytes, 1 << (10 * power))),
        None => format!("{bytes}B"),
    }
}

pub(super) fn memory_section(cx: &mut Context, fields: &mut Fields) {
    let (engine, config) = (cx.engine, cx.engine.settings.get());
    let usage = Usage::measure(engine);
    let sizes = [
        ("used_memory", Some(usage.used)),
        ("used_memory_rss", usage.process),
        ("used_memory_peak", Some(usage.peak)),
        ("total_system_memory", mooli_heap::system_bytes()),
        ("maxmemory", Some(config.maxmemory)),
    ];
    for (name, bytes) in sizes.into_iter().filter_map(|(name, bytes)| Some((name, bytes?))) {
        fields.add(name, bytes);
        fields.add(format_args!("{name}_human"), human(bytes));
    }
    fields.add("maxmemory_policy", config.maxmemory_policy.name());
    fields.add("used_memory_peak_perc", format_args!("{:.2}%", percent(usage.used, usage.peak)));
    fields.add("used_memory_startup", usage.startup);
    fields.add("allocator_allocated", usage.used);
    fields.add("allocator_active", usage.active);
    fields.add("allocator_resident", usage.held);
    for (name, _, outer, inner) in usage.layers() {
        fields.add(format_args!("{name}_ratio"), format_args!("{:.2}", ratio(outer, inner)));
        fields.add(format_args!("{name}_bytes"), outer as i64 - inner as i64);
    }
    let clients = engine.clients.list().into_iter().filter(|one| one.class() != Class::Replica);
    fields.add("mem_clients_normal", clients.map(|one| one.memory_bytes()).sum::<usize>());
    fields.add("mem_not_counted_for_evict", engine.memory.exempt_bytes.load(Ordering::Relaxed));
    fields.add("mem_allocator", if usage.used > 0 { "mooli" } else { "libc" });
    fields.add("active_defrag_running", u8::from(engine.memory.compaction.is_running()));
    fields.add("lazyfree_pending_objects", engine.chores.pending_objects());
}

pub(super) fn stats_section(cx: &mut Context, fields: &mut Fields) {
    fields.add("total_active_defrag_time", cx.engine.memory.compaction.busy_ms());
}
