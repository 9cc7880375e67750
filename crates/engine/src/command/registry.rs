//! The commands that a server knows, found by name in any letter case.

use std::ops::Deref;

use super::{Args, Command, Group};
use crate::{Context, Error, Origin, Result};

const BUCKETS: usize = 1024;

/// A declaration, with what it learns from its place in the registry.
pub struct Registered {
    command: &'static Command,
    /// Dense over commands and subcommands, for tables of counters and permissions.
    pub id: usize,
    /// As errors and statistics give it: `get`, `client|list`.
    pub full_name: String,
    pub group: Group,
    /// The container's ID, for a subcommand.
    pub parent: Option<usize>,
    /// Whether `rename-command` has changed or removed its name, or its container's.
    pub is_renamed: bool,
}

impl Deref for Registered {
    type Target = Command;

    #[inline]
    fn deref(&self) -> &Command {
        self.command
    }
}

/// The names in lower case that share a hash, each with its command's ID.
type Bucket = Vec<(Box<[u8]>, usize)>;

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
#[inline]
fn bucket(name: &[u8]) -> usize {
    let mix = |hash: usize, byte: &u8| hash.wrapping_mul(33) ^ usize::from(byte | 0x20);
    name.iter().take(32).fold(0, mix) % BUCKETS
}

impl Registry {
    pub(crate) fn add(&mut self, group: Group, command: &'static Command) {
        let (id, name) = (self.all.len(), command.name);
        assert!(self.named(name.as_bytes()).is_none(), "{name} is declared once");
        self.by_name[bucket(name.as_bytes())].push((name.as_bytes().into(), id));
        self.all.push(Registered {
            command,
            id,
            full_name: name.into(),
            group,
            parent: None,
            is_renamed: false,
        });
        for command in command.subcommands {
            let (full_name, parent) = (format!("{name}|{}", command.name), Some(id));
            self.all.push(Registered {
                command,
                id: self.all.len(),
                full_name,
                group,
                parent,
                is_renamed: false,
            });
        }
    }

    /// Makes clients call the command that they know as `from` by `to`, or not at all if that
    /// is empty.
    pub(crate) fn rename(&mut self, from: &[u8], to: &[u8]) -> Result<(), &'static str> {
        let command = self.named(from).ok_or("No such command in rename-command")?;
        let (id, subcommands) = (command.id, command.subcommands.len());
        self.by_name[bucket(from)].retain(|(_, other)| *other != id);
        if self.named(to).is_some() {
            return Err("Target command name already exists");
        }
        if !to.is_empty() {
            self.by_name[bucket(to)].push((to.to_ascii_lowercase().into(), id));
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
    #[inline]
    pub fn named(&self, name: &[u8]) -> Option<&Registered> {
        let same = |known: &[u8]| {
            known.len() == name.len()
                && known.iter().zip(name).all(|(known, byte)| *known == byte.to_ascii_lowercase())
        };
        let (_, id) = self.by_name[bucket(name)].iter().find(|(known, _)| same(known))?;
        Some(&self.all[*id])
    }

    pub fn subcommands(&self, container: &Registered) -> &[Registered] {
        &self.all[container.id + 1..][..container.subcommands.len()]
    }

    /// The command or subcommand that `words` call, whatever their number.
    #[inline]
    pub fn find(&self, words: &[&[u8]]) -> Option<&Registered> {
        self.within(self.named(words.first()?)?, words)
    }

    /// Like [`find`](Self::find), but a replayed stream goes by the declared names.
    #[inline]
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

    #[inline]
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
