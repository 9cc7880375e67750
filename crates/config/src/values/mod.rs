//! The types of settings that are more than a number or a path, each with its syntax.

mod address;
mod choices;
mod events;
mod limits;
mod lists;
mod secret;

pub use address::Address;
pub use choices::{
    AppendFsync, ClientAuth, EndpointType, LogLevel, MaxmemoryPolicy, Permission, Supervised,
};
pub use events::EventClasses;
pub use limits::{MemoryShare, OutputBufferLimit, OutputBufferLimits};
pub use lists::{BindAddress, SaveRule, ShutdownOptions, TlsProtocols};
pub use secret::Secret;

pub(crate) use address::{Host, HostAndPort};
pub(crate) use events::EventLetters;
pub(crate) use limits::{LimitsByClass, SizeOrPercent};
pub(crate) use lists::{Addresses, Percentiles, ProtocolNames, SaveRules, ShutdownWords};
pub(crate) use secret::Password;
