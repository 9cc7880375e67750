//! What INFO says about the process.

use mooli_engine::info::{Fields, Section};
use mooli_engine::{Context, Engine};

use crate::Shared;

pub fn install(engine: &mut Engine) {
    engine.info.add(Section::Server, process);
}

fn process(cx: &mut Context, fields: &mut Fields) {
    let (config, uptime) =
        (cx.keyspace.config(), Shared::of(cx.engine).started.elapsed().as_secs());
    fields.add("process_id", std::process::id());
    fields.add("process_supervised", config.supervised.name());
    fields.add("tcp_port", config.port);
    fields.add("uptime_in_seconds", uptime);
    fields.add("uptime_in_days", uptime / 86_400);
    fields.add("executable", std::env::current_exe().unwrap_or_default().display());
    fields.add("io_threads_active", config.io_threads);
}
