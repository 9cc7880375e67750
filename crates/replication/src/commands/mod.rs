//! The commands of replication, and its section of INFO.

mod link;
mod report;
mod role;
mod wait;

use mooli_engine::info::Section;
use mooli_engine::{Engine, Group};
pub use wait::Waiter;

pub fn install(engine: &mut Engine) {
    engine.register(Group::Server, role::COMMANDS);
    engine.register(Group::Server, link::COMMANDS);
    engine.register(Group::Server, &[report::ROLE]);
    engine.register(Group::Connection, wait::COMMANDS);
    engine.info.add(Section::Replication, report::info);
    engine.info.add(Section::Memory, report::memory);
}
