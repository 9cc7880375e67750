//! The server's settings.
//!
//! Each setting is declared once, in `table`. That declaration gives [`Config`] its typed field and
//! serves the configuration file, the flags, `CONFIG GET`, `SET` and `REWRITE`, and the manual.
//!
//! Every setting of Redis 8.8 and Valkey 9.1 is known, as one of three kinds: it acts; it tunes an
//! internal that mooli lacks and is only stored; or it asks for a feature that mooli lacks and is
//! refused. Ignoring unknown names would be simpler, but would silently drop a protection.

mod access;
mod files;
mod flags;
mod load;
mod manual;
mod rewrite;
mod setting;
pub mod slips;
mod syntax;
mod table;
mod values;
mod words;

pub use access::SetError;
pub use files::{read_file, replace_file};
pub use load::{ConfigFile, LoadError, Origin, RenamedCommand, UserLine};
pub use manual::manual;
pub use table::Config;
pub use values::*;
pub use words::lines;
