//! The categories that rules such as `+@read` name. They follow from a command's declaration.

use crate::command::Registered;
use crate::{Flags, Group};

bitflags::bitflags! {
    /// A set of categories, in the order that COMMAND shows them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Category: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const BITMAP = 1 << 8;
        const HYPERLOGLOG = 1 << 9;
        const GEO = 1 << 10;
        const STREAM = 1 << 11;
        const PUBSUB = 1 << 12;
        const ADMIN = 1 << 13;
        const FAST = 1 << 14;
        const SLOW = 1 << 15;
        const BLOCKING = 1 << 16;
        const DANGEROUS = 1 << 17;
        const CONNECTION = 1 << 18;
        const TRANSACTION = 1 << 19;
        const SCRIPTING = 1 << 20;
    }
}

impl Category {
    /// The category of this name, in any letter case.
    pub fn named(name: &[u8]) -> Option<Self> {
        Self::from_name(str::from_utf8(&name.to_ascii_uppercase()).ok()?)
    }

    /// The name of each category in the set, without its `@`.
    pub fn names(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_lowercase())
    }

    pub fn of(command: &Registered) -> Self {
        let has = |flag| command.flags.contains(flag);
        let mut categories = Self::of_family(command);
        categories.set(Self::READ, has(Flags::READONLY) && command.group != Group::Scripting);
        categories.set(Self::WRITE, has(Flags::WRITE));
        let only_reports = matches!(command.full_name.as_str(), "lastsave" | "role");
        categories.set(Self::ADMIN, has(Flags::ADMIN) || only_reports);
        categories.set(Self::DANGEROUS, has(Flags::ADMIN) || has(Flags::DANGEROUS));
        categories.set(Self::PUBSUB, has(Flags::PUBSUB));
        categories.set(Self::BLOCKING, has(Flags::BLOCKING));
        categories | if has(Flags::FAST) { Self::FAST } else { Self::SLOW }
    }

    /// The category of the command's group, but for the few that Redis files elsewhere.
    fn of_family(command: &Registered) -> Self {
        if command.parent.is_none() && !command.subcommands.is_empty() && !command.arity.allows(1) {
            return Self::empty();
        }
        match (command.full_name.split('|').next(), command.group) {
            (Some("sort" | "sort_ro"), _) => Self::SET | Self::SORTEDSET | Self::LIST,
            (Some("command" | "wait" | "waitaof"), _) => Self::CONNECTION,
            _ if command.flags.contains(Flags::KEYSPACE) => Self::KEYSPACE,
            (_, Group::Generic) => Self::KEYSPACE,
            (_, Group::String | Group::Patterns) => Self::STRING,
            (_, Group::Hash) => Self::HASH,
            (_, Group::List) => Self::LIST,
            (_, Group::Set) => Self::SET,
            (_, Group::SortedSet) => Self::SORTEDSET,
            (_, Group::Stream) => Self::STREAM,
            (_, Group::Bitmap) => Self::BITMAP,
            (_, Group::HyperLogLog) => Self::HYPERLOGLOG,
            (_, Group::Geo) => Self::GEO,
            (_, Group::Transactions) => Self::TRANSACTION,
            (_, Group::Scripting) => Self::SCRIPTING,
            (_, Group::Connection) => Self::CONNECTION,
            (_, Group::PubSub | Group::Server | Group::Cluster) => Self::empty(),
        }
    }
}
