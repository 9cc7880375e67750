//! Lua scripting: EVAL, SCRIPT, FUNCTION, FCALL and the debugger.
//!
//! Scripts roam, so they run one at a time and need only one Lua state (libraries have another).
//! What they write is logged as effects; no script is ever run again from the log.
//!
//! From the bottom up: `lua` is the boundary with the interpreter, `stdlib` the sandbox, `convert`
//! the translation of replies, and `machine` one run. `cache` and `library` keep compiled code, and
//! `commands` joins all that to the engine, which the rest knows only as a `Host`.

mod cache;
mod commands;
mod convert;
mod debugger;
mod host;
mod library;
mod limits;
mod lua;
mod machine;
mod session;
mod shebang;
mod stdlib;

pub use commands::{enable_debugger, install};
