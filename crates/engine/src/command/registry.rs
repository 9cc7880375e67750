//! The commands that a server knows, found by name in any letter case.

use std::ops::Deref;

use super::{Args, Command, Flags, Group};
use crate::{Context, Error, Origin, Result};

const BUCKETS: usize = 1024;

/// A declaration, with what it learns from its place in the registry.
pub struct Registered {
    command: Command,
    /// Dense over commands and subcommands, for tables of counters and permissions.
    pub id: usize,
    /// As errors and statistics give it: `get`, `client|list`.
    pub full_name: String,
    pub group: Group,
    /// The container's ID, for a subcommand.
    pub parent: Option<usize>,
    /// Whether `rename-command` has changed or removed its name, or its container's.
    pub is_renamed: bool,
    /// Whether a small call of it takes a small, fixed time.
    pub is_quick: bool,
}

impl Deref for Registered {
    type Target = Command;

    #[inline]
    fn deref(&self) -> &Command {
        &self.command
    }
}

/// A name that clients use, in lower case.
struct Name {
    text: Box<[u8]>,
    /// Its [`ends`], and the bits in them that differ in upper case.
    ends: u64,
    case_bits: u64,
    id: usize,
}

/// The names that share a hash.
type Bucket = Vec<Name>;

/// The bytes at both ends of a name, which are all of one that has up to eight.
#[inline(always)]
fn ends(name: &[u8]) -> u64 {
    match (name.first_chunk(), name.last_chunk()) {
        (Some(&head), Some(&tail)) => {
            u64::from(u32::from_le_bytes(head)) << 32 | u64::from(u32::from_le_bytes(tail))
        }
        _ if name.is_empty() => 0,
        _ => {
            u64::from(name[0]) << 16
                | u64::from(name[name.len() / 2]) << 8
                | u64::from(name[name.len() - 1])
        }
    }
}

impl Name {
    fn new(name: &[u8], id: usize) -> Self {
        let text = name.to_ascii_lowercase();
        Self {
            ends: ends(&text),
            case_bits: ends(&text) ^ ends(&name.to_ascii_uppercase()),
            text: text.into(),
            id,
        }
    }
}

pub struct Registry {
    /// Each container is followed by its subcommands.
    all: Vec<Registered>,
    /// The names that clients use.
    by_name: Box<[Bucket; BUCKETS]>,
    /// The IDs of the commands whose declared names clients can no longer use.
    renamed: Vec<usize>,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            renamed: Vec::new(),
            by_name: Box::new(std::array::from_fn(|_| Vec::new())),
        }
    }
}

/// The names are ours, so the hash need only be quick and ignore letter case.
#[inline(always)]
fn bucket(ends: u64) -> usize {
    ((ends | 0x2020_2020_2020_2020).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % BUCKETS
}

/// Redis does not call SET and its like fast, only because it may free a large value there.
fn is_quick(group: Group, command: &Command) -> bool {
    command.flags.contains(Flags::FAST) && !command.flags.contains(Flags::ROAMS)
        || group == Group::String && command.flags.contains(Flags::WRITE)
}

impl Registry {
    pub(crate) fn add(&mut self, group: Group, command: &'static Command) {
        let (id, name) = (self.all.len(), command.name);
        assert!(self.named(name.as_bytes()).is_none(), "{name} is declared once");
        self.by_name[bucket(ends(name.as_bytes()))].push(Name::new(name.as_bytes(), id));
        self.all.push(Registered {
            command: *command,
            id,
            full_name: name.into(),
            group,
            parent: None,
            is_renamed: false,
            is_quick: is_quick(group, command),
        });
        for command in command.subcommands {
            let (full_name, parent) = (format!("{name}|{}", command.name), Some(id));
            self.all.push(Registered {
                command: *command,
                id: self.all.len(),
                full_name,
                group,
                parent,
                is_renamed: false,
                is_quick: is_quick(group, command),
            });
        }
    }

    /// Makes clients call the command that they know as `from` by `to`, or not at all if that
    /// is empty.
    pub(crate) fn rename(&mut self, from: &[u8], to: &[u8]) -> Result<(), &'static str> {
        let command = self.named(from).ok_or("No such command in rename-command")?;
        let (id, subcommands) = (command.id, command.subcommands.len());
        self.by_name[bucket(ends(from))].retain(|name| name.id != id);
        if self.named(to).is_some() {
            return Err("Target command name already exists");
        }
        if !to.is_empty() {
            self.by_name[bucket(ends(to))].push(Name::new(to, id));
        }
        self.all[id..=id + subcommands].iter_mut().for_each(|command| command.is_renamed = true);
        self.renamed.push(id);
        Ok(())
    }

    /// A call of `command`, under the name that it was declared with.
    #[cold]
    pub(crate) fn as_declared<'w>(
        &self,
        command: &Registered,
        words: &[&'w [u8]],
    ) -> Vec<&'w [u8]> {
        let name = self.all[command.parent.unwrap_or(command.id)].name;
        [&[name.as_bytes()], &words[1..]].concat()
    }

    /// Every command and subcommand, indexed by ID.
    pub fn all(&self) -> &[Registered] {
        &self.all
    }

    /// The top-level command of this name.
    #[inline(always)]
    pub fn named(&self, name: &[u8]) -> Option<&Registered> {
        let ends = ends(name);
        let same = |known: &Name| {
            ends | known.case_bits == known.ends
                && known.text.len() == name.len()
                && (name.len() <= 8 || known.text.eq_ignore_ascii_case(name))
        };
        for known in &self.by_name[bucket(ends)] {
            if same(known) {
                return Some(&self.all[known.id]);
            }
        }
        None
    }

    pub fn subcommands(&self, container: &Registered) -> &[Registered] {
        &self.all[container.id + 1..][..container.subcommands.len()]
    }

    /// The command or subcommand that `words` call, whatever their number.
    #[inline(always)]
    pub fn find(&self, words: &[&[u8]]) -> Option<&Registered> {
        self.within(self.named(words.first()?)?, words)
    }

    /// Like [`find`](Self::find), but a replayed stream goes by the declared names.
    #[inline(always)]
    pub fn find_for(&self, origin: Origin, words: &[&[u8]]) -> Option<&Registered> {
        let name = words.first()?;
        let mut renamed = self.renamed.iter().map(|&id| &self.all[id]);
        if origin == Origin::Replay
            && let Some(command) = renamed.find(|c| name.eq_ignore_ascii_case(c.name.as_bytes()))
        {
            return self.within(command, words);
        }
        self.find(words)
    }

    #[inline(always)]
    fn within<'r>(&'r self, command: &'r Registered, words: &[&[u8]]) -> Option<&'r Registered> {
        match words.get(1) {
            Some(word) if !command.subcommands.is_empty() => {
                let named = |sub: &&Registered| word.eq_ignore_ascii_case(sub.name.as_bytes());
                self.subcommands(command).iter().find(named)
            }
            _ => Some(command),
        }
    }

    /// The error for `words` that [`find`](Self::find) does not know.
    #[cold]
    pub fn unknown(&self, words: &[&[u8]]) -> Error {
        if let (Some(container), Some(word)) = (self.named(words[0]), words.get(1)) {
            let advice = format!("'. Try {} HELP.", container.name.to_uppercase());
            return Error::quoting("ERR unknown subcommand '", word, &advice);
        }
        let mut shown = Vec::new();
        for word in &words[1..] {
            let Some(room @ 1..) = 128usize.checked_sub(shown.len()) else { break };
            shown.extend(Error::quoting("'", &word[..word.len().min(room)], "' ").message(""));
        }
        let link = if shown.is_empty() { "'" } else { "', with args beginning with: " };
        let start = Error::quoting("ERR unknown command '", words[0], link).message("");
        Error::Other([start, shown].concat().into())
    }
}

pub(super) fn help(cx: &mut Context, _: Args) -> Result<()> {
    let container = &cx.engine.commands.all[cx.command.parent.expect("HELP is a subcommand")];
    let name = container.name.to_uppercase();
    let title = format!("{name} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
    let entries = container.subcommands.iter().flat_map(|sub| {
        let usage = format!("{} {}", sub.name.to_uppercase(), sub.syntax);
        [usage.trim_end().to_owned(), format!("    {}", sub.summary)]
    });
    cx.reply.help([title].into_iter().chain(entries));
    Ok(())
}
