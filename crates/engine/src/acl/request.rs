//! What a call needs permission for, and why it may be denied.

use crate::command::{Access, Registered};

bitflags::bitflags! {
    /// What a key pattern grants, or a key needs. A key that needs neither, as for EXISTS, must
    /// still match some pattern.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Rights: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
    }
}

/// A channel that is published or subscribed to.
#[derive(Clone, Copy)]
pub enum Channel<'a> {
    Named(&'a [u8]),
    /// It is allowed only by a rule that spells the same pattern.
    Pattern(&'a [u8]),
}

impl<'a> Channel<'a> {
    pub fn text(self) -> &'a [u8] {
        let (Self::Named(text) | Self::Pattern(text)) = self;
        text
    }
}

/// From the least telling reason to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Command,
    Key,
    Channel,
    Auth,
}

/// Of several selectors' denials, the greatest is the one reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial<'a> {
    pub reason: Reason,
    /// How far into the call the selector got.
    pub position: usize,
    /// The name of the command, key or channel.
    pub object: &'a [u8],
}

#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// A whole call.
    Call(&'a [&'a [u8]]),
    /// A blocked call that is about to be served, of which only the keys were kept.
    Resumed { sources: &'a [Box<[u8]>], destination: Option<&'a [u8]> },
}

impl<'a> Request<'a> {
    pub fn first_argument(self) -> Option<&'a [u8]> {
        match self {
            Self::Call(words) => words.get(1).copied(),
            Self::Resumed { sources, .. } => sources.first().map(|key| &**key),
        }
    }

    /// Calls `found` with each key's position, name and needs.
    pub fn keys(self, command: &Registered, mut found: impl FnMut(usize, &'a [u8], Rights)) {
        let mut found = |position, key, access: Access| {
            let mut needs = Rights::empty();
            needs.set(Rights::READ, access.contains(Access::ACCESS));
            needs.set(
                Rights::WRITE,
                access.intersects(Access::INSERT | Access::UPDATE | Access::DELETE),
            );
            if !access.contains(Access::NOT_KEY) {
                found(position, key, needs);
            }
        };
        match self {
            Self::Call(words) => {
                command.find_keys(words, |at, keys| found(at, words[at], keys.access_in(words)));
            }
            Self::Resumed { sources, destination } => {
                let (Some(first), Some(last)) = (command.keys.first(), command.keys.last()) else {
                    return;
                };
                sources.iter().enumerate().for_each(|(at, key)| found(at, key, first.access));
                destination.into_iter().for_each(|key| found(sources.len(), key, last.access));
            }
        }
    }

    /// The channels that the call would publish or subscribe to. Leaving one needs no permission.
    pub fn channels(self, command: &Registered) -> impl Iterator<Item = Channel<'a>> {
        let names = match (self, command.full_name.as_str()) {
            (Self::Call(words), "publish" | "spublish") => &words[1..2],
            (Self::Call(words), "subscribe" | "ssubscribe" | "psubscribe") => &words[1..],
            _ => &[],
        };
        let kind = if command.name == "psubscribe" { Channel::Pattern } else { Channel::Named };
        names.iter().copied().map(kind)
    }
}
