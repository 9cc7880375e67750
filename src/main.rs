//! The `mooli` program.

mod check;
mod local_cluster;
mod serve;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

#[global_allocator]
static HEAP: mooli::Heap = mooli::Heap;

const USAGE: &str = "\
Usage: mooli [file.conf | -] [--directive value ...]
       mooli cli [OPTIONS] [COMMAND ...]
       mooli console [OPTIONS] [redis://URL]
       mooli check [--salvage] PATH
       mooli cluster up [--shards 3] [--replicas 1] [--port 7000] [--dir PATH] [--directive value ...]
       mooli --help | --version

Starts a Redis-compatible server, by default on port 6379 of this machine only.
The directives are those of redis.conf, and flags override the file.
`cli` is a terminal client and `console` a web one. Each has a --help of its own.
`check` verifies a snapshot, a log or a data directory, and reports what is in it.
`cluster up` runs a whole cluster on this machine until it is interrupted.

Examples:
  mooli
  mooli --port 7777 --dir /var/lib/mooli
  mooli /etc/mooli/mooli.conf --maxmemory 1gb";

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let outcome = match args.first().and_then(|word| word.to_str()) {
        Some("-h" | "--help") => print(USAGE),
        Some("-v" | "--version") => print(concat!("mooli ", env!("CARGO_PKG_VERSION"))),
        Some("cluster") => local_cluster::run(&args[1..]).map(|()| ExitCode::SUCCESS),
        Some("check") => check::check(&args[1..]).and_then(|report| print(&report)),
        Some("cli") => mooli_console::cli::run(&args[1..]),
        Some("console") => mooli_console::web::run(&args[1..]).map(|()| ExitCode::SUCCESS),
        _ => serve::serve(args).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("mooli: {error:#}");
        ExitCode::FAILURE
    })
}

fn print(text: &str) -> anyhow::Result<ExitCode> {
    writeln!(io::stdout(), "{}", text.trim_end())?;
    Ok(ExitCode::SUCCESS)
}
