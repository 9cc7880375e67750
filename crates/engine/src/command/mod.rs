//! The declaration of a command. Dispatch, COMMAND, access control and the command
//! reference all read it, so nothing about a command is said twice.

mod args;
mod keys;
mod registry;
mod syntax;

pub use args::Args;
pub use keys::{Access, Keys, Search};
pub use registry::{Registered, Registry};
pub use syntax::{Argument, Term};

use crate::{Context, Result};

pub type Handler = fn(&mut Context, Args) -> Result<()>;

/// How many words a call has, counting the command's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    Exactly(usize),
    AtLeast(usize),
}

impl Arity {
    #[inline]
    pub fn allows(self, words: usize) -> bool {
        match self {
            Self::Exactly(count) => words == count,
            Self::AtLeast(count) => words >= count,
        }
    }
}

bitflags::bitflags! {
    /// Those up to `ALLOW_BUSY` are Redis' flags, in the order that COMMAND shows them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        /// May need more memory, so it is refused when there is none.
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        /// Allowed while the data is loading.
        const LOADING = 1 << 7;
        /// Allowed on a replica that has lost its primary.
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const ASKING = 1 << 11;
        const FAST = 1 << 12;
        const NO_AUTH = 1 << 13;
        const NO_MANDATORY_KEYS = 1 << 14;
        const NO_ASYNC_LOADING = 1 << 15;
        const NO_MULTI = 1 << 16;
        const ALLOW_BUSY = 1 << 17;
        /// Not a write, but may add to the effect stream.
        const MAY_REPLICATE = 1 << 18;
        /// Touches keys that it does not declare, so it takes the roaming lock.
        const ROAMS = 1 << 19;
        /// Runs at once inside MULTI instead of being queued.
        const UNQUEUED = 1 << 20;
        /// Runs the queued transaction, and so locks what that needs.
        const RUNS_QUEUE = 1 << 21;
        /// Allowed on a RESP2 connection that has subscriptions.
        const WHILE_SUBSCRIBED = 1 << 22;
        /// In the ACL category of that name, though not an administrative command.
        const DANGEROUS = 1 << 23;
        /// The word after the key is a member or field, worth prefetching.
        const MEMBER_FOLLOWS = 1 << 24;
        /// The last word is a member or field, worth prefetching.
        const MEMBER_LAST = 1 << 25;
        /// In the ACL category of that name, though in another group.
        const KEYSPACE = 1 << 26;
    }
}

/// The family of a command, which is also its ACL category.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    String,
    Generic,
    Hash,
    List,
    Set,
    SortedSet,
    Stream,
    Bitmap,
    HyperLogLog,
    Geo,
    /// Rate limits, locks and caching, which keep their state in strings.
    Patterns,
    PubSub,
    Transactions,
    Scripting,
    Connection,
    Server,
    Cluster,
}

#[derive(Clone, Copy)]
pub struct Command {
    /// In lower case. A subcommand has only its own word.
    pub name: &'static str,
    pub handler: Handler,
    pub summary: &'static str,
    /// The words after the name, as a manual shows them: `key [NX | XX] member [member ...]`.
    pub syntax: &'static str,
    pub arity: Arity,
    pub flags: Flags,
    pub keys: &'static [Keys],
    pub subcommands: &'static [Command],
    /// For a deprecated name, what to use instead.
    pub replaced_by: Option<&'static str>,
}

impl Command {
    pub const fn new(name: &'static str, handler: Handler) -> Self {
        Self {
            name,
            handler,
            summary: "",
            syntax: "",
            arity: Arity::AtLeast(1),
            flags: Flags::empty(),
            keys: &[],
            subcommands: &[],
            replaced_by: None,
        }
    }

    /// A command that only holds subcommands.
    pub const fn container(name: &'static str, subcommands: &'static [Command]) -> Self {
        Self::new(name, |_, _| Err(crate::Error::WrongArity))
            .arity(Arity::AtLeast(2))
            .subcommands(subcommands)
    }

    /// The HELP subcommand of a container, written from its siblings' declarations.
    pub const HELP: Self = Self::new("help", registry::help)
        .summary("Lists the subcommands.")
        .arity(Arity::Exactly(2))
        .flags(&[Flags::LOADING, Flags::STALE]);

    pub const fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub const fn syntax(self, syntax: &'static str) -> Self {
        Self { syntax, ..self }
    }

    pub const fn arity(self, arity: Arity) -> Self {
        Self { arity, ..self }
    }

    pub const fn keys(self, keys: &'static [Keys]) -> Self {
        Self { keys, ..self }
    }

    pub const fn subcommands(self, subcommands: &'static [Command]) -> Self {
        Self { subcommands, ..self }
    }

    pub const fn replaced_by(self, instead: &'static str) -> Self {
        Self { replaced_by: Some(instead), ..self }
    }

    /// Adds flags.
    pub const fn flags(mut self, mut flags: &[Flags]) -> Self {
        while let [flag, rest @ ..] = flags {
            (self.flags, flags) = (self.flags.union(*flag), rest);
        }
        self
    }

    /// Whether this call reaches keys besides those that it names, as SORT does with a pattern.
    pub fn reaches_unnamed_keys(&self, words: &[&[u8]]) -> bool {
        self.keys
            .iter()
            .any(|keys| matches!(keys.search, Search::Unnamed(reaches) if reaches(words)))
    }

    /// Calls `found` with the position of each key in `words`. Returns false if there may be
    /// others, because the call is malformed or reaches keys that it does not name.
    #[inline(always)]
    pub fn find_keys(&self, words: &[&[u8]], mut found: impl FnMut(usize, &Keys)) -> bool {
        let mut known = true;
        for keys in self.keys {
            known &= keys.find(
                words,
                #[inline(always)]
                |position| found(position, keys),
            );
        }
        known
    }
}
