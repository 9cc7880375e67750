//! Whole snapshots: a magic string, a series of items, and a checksum.

mod item;
mod reader;
mod writer;

pub use reader::{Batch, Entry, Metadata, Reader};
pub use writer::Writer;

/// An auxiliary field that belongs to the next key: when its cached value turns stale.
/// Redis passes over fields that it does not know.
const STALE_AT: &str = "mooli-stale-at";

pub(crate) mod opcode {
    /// Redis: module data attached to the next key. Valkey: a slot import under way.
    pub const KEY_META_OR_SLOT_IMPORT: u8 = 243;
    pub const SLOT_INFO: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const FUNCTION_PRE_RELEASE: u8 = 246;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const RESIZE: u8 = 251;
    pub const DEADLINE_MS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}
