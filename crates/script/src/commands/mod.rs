//! The scripting commands, and the state that they keep in the engine.

mod busy;
mod caller;
mod debugging;
mod eval;
mod function;
mod script;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use debugging::enable_debugger;
use mooli_engine::info::{Fields, Section};
use mooli_engine::{Args, Context, Engine, Error, Group, Result};
use parking_lot::Mutex;

use crate::cache::Cache;
use crate::library::Libraries;
use crate::limits;

/// Adds the scripting commands and their INFO fields.
pub fn install(engine: &mut Engine) {
    let scripting = Scripting::default();
    scripting.gauges.note_cache(&scripting.cache.lock());
    scripting.gauges.note_libraries(&scripting.libraries.lock());
    engine.attach(scripting);
    engine.is_read_only_script = eval::is_read_only;
    for commands in [eval::COMMANDS, script::COMMANDS, function::COMMANDS] {
        engine.register(Group::Scripting, commands);
    }
    engine.info.add(Section::Memory, report_memory);
}

#[derive(Default)]
struct Scripting {
    /// These two are waited for only while roaming, and so never for long.
    cache: Mutex<Cache>,
    libraries: Mutex<Libraries>,
    gauges: Gauges,
    running: Mutex<Option<busy::Running>>,
    debuggers: debugging::Debuggers,
}

impl Scripting {
    #[inline]
    fn of(engine: &Engine) -> &Self {
        engine.extension().expect("scripting is installed with its commands")
    }
}

/// Copies of the sizes that INFO and FUNCTION STATS show, which they may read while a script runs.
#[derive(Default)]
struct Gauges {
    scripts: AtomicUsize,
    script_source_bytes: AtomicUsize,
    script_heap_bytes: AtomicUsize,
    libraries: AtomicUsize,
    functions: AtomicUsize,
    library_source_bytes: AtomicUsize,
    library_heap_bytes: AtomicUsize,
}

impl Gauges {
    #[inline]
    fn note_cache(&self, cache: &Cache) {
        self.scripts.store(cache.len(), Relaxed);
        self.script_source_bytes.store(cache.source_bytes, Relaxed);
        self.script_heap_bytes.store(cache.machine.used_bytes(), Relaxed);
    }

    fn note_libraries(&self, Libraries { machine, catalog }: &Libraries) {
        self.libraries.store(catalog.libraries().len(), Relaxed);
        self.functions.store(catalog.function_count(), Relaxed);
        let source_bytes = catalog.libraries().map(|library| library.source.len()).sum();
        self.library_source_bytes.store(source_bytes, Relaxed);
        self.library_heap_bytes.store(machine.used_bytes(), Relaxed);
    }
}

fn report_memory(cx: &mut Context, fields: &mut Fields) {
    let gauges = &Scripting::of(cx.engine).gauges;
    let sum = |parts: &[&AtomicUsize]| parts.iter().map(|part| part.load(Relaxed)).sum::<usize>();
    let Gauges { script_heap_bytes, library_heap_bytes, .. } = gauges;
    let Gauges { script_source_bytes, library_source_bytes, .. } = gauges;
    fields.add("used_memory_lua", sum(&[script_heap_bytes]));
    fields.add("used_memory_vm_eval", sum(&[script_heap_bytes]));
    fields.add("used_memory_scripts_eval", sum(&[script_source_bytes]));
    fields.add("number_of_cached_scripts", sum(&[&gauges.scripts]));
    fields.add("number_of_functions", sum(&[&gauges.functions]));
    fields.add("number_of_libraries", sum(&[&gauges.libraries]));
    fields.add("used_memory_vm_functions", sum(&[library_heap_bytes]));
    fields.add("used_memory_vm_total", sum(&[script_heap_bytes, library_heap_bytes]));
    fields.add("used_memory_functions", sum(&[library_source_bytes]));
    fields.add("used_memory_scripts", sum(&[script_source_bytes, library_source_bytes]));
}

#[inline]
fn memory_limit(cx: &Context) -> usize {
    limits::memory_bytes(cx.keyspace.config().maxmemory)
}

/// Reads the optional `SYNC` or `ASYNC` of a flush. Both free the memory before the reply.
fn flush_mode(mut args: Args, complaint: &str) -> Result<()> {
    args.choice(&[("SYNC", ()), ("ASYNC", ())]);
    args.end().map_err(|_| Error::other(complaint))
}
