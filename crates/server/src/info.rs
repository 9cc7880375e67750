//! What INFO says about the process.

use mooli_engine::info::{Fields, Section};
use mooli_engine::{Context, Engine};

use crate::Shared;
use nix::sys::resource::{UsageWho, getrusage};

pub fn install(engine: &mut Engine) {
    engine.info.add(Section::Server, process);
    engine.info.add(Section::Cpu, processor);
}

fn process(cx: &mut Context, fields: &mut Fields) {
    let (config, uptime) =
        (cx.keyspace.config(), Shared::of(cx.engine).started.elapsed().as_secs());
    let system = rustix::system::uname();
    let system =
        [system.sysname(), system.release(), system.machine()].map(|part| part.to_string_lossy());
    fields.add("os", system.join(" "));
    fields.add("process_id", std::process::id());
    fields.add("process_supervised", config.supervised.name());
    fields.add("tcp_port", config.port);
    fields.add("uptime_in_seconds", uptime);
    fields.add("uptime_in_days", uptime / 86_400);
    fields.add("executable", std::env::current_exe().unwrap_or_default().display());
    let file = config.file.as_ref().map(|file| file.path.display().to_string());
    fields.add("config_file", file.unwrap_or_default());
    fields.add("io_threads_active", config.io_threads);
}

fn processor(_: &mut Context, fields: &mut Fields) {
    let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) else { return };
    for (name, time) in
        [("used_cpu_sys", usage.system_time()), ("used_cpu_user", usage.user_time())]
    {
        fields.add(name, format_args!("{}.{:06}", time.tv_sec(), time.tv_usec()));
    }
}
