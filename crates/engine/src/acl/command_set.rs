//! The commands that a selector allows.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::Category;
use super::rule::{RuleError, is_word};
use crate::command::{Registered, Registry};

/// Commands and categories of Redis that mooli lacks, wholly or in part. Rules may name them, so
/// that existing ACL files load.
const ABSENT: &[&str] = &[
    "@array",
    "cluster",
    "hotkeys",
    "module",
    "pfdebug",
    "pfselftest",
    "trimslots",
    "xcfgset",
    "xidmprecord",
    "xnack",
];

#[derive(Clone, Default)]
pub struct CommandSet {
    /// Whether the rules start from `+@all`.
    starts_full: bool,
    /// By command ID. A command past the end is as the rules start.
    allowed: Vec<bool>,
    /// For commands that are otherwise denied, first arguments that are allowed, in lower case.
    first_arguments: HashMap<usize, HashSet<Vec<u8>>>,
    /// The rules since the start, kept so that they are reported as they were written.
    rules: IndexMap<Vec<u8>, bool>,
}

impl CommandSet {
    pub fn all(allowed: bool) -> Self {
        Self { starts_full: allowed, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.starts_full && self.allowed.iter().all(|&allowed| allowed)
    }

    #[inline]
    pub fn allows(&self, command: &Registered, first_argument: Option<&[u8]>) -> bool {
        *self.allowed.get(command.id).unwrap_or(&self.starts_full)
            || (self.first_arguments.get(&command.id).zip(first_argument))
                .is_some_and(|(allowed, given)| allowed.contains(&given.to_ascii_lowercase()))
    }

    /// Applies `+subject` or `-subject`.
    pub fn apply(
        &mut self,
        allow: bool,
        subject: &[u8],
        registry: &Registry,
    ) -> Result<(), RuleError> {
        let subject = subject.to_ascii_lowercase();
        self.allowed.resize(registry.all().len(), self.starts_full);
        if subject == b"@all" {
            *self = Self::all(allow);
            return Ok(());
        } else if let Some(category) = subject.strip_prefix(b"@").and_then(Category::named) {
            let members = registry.all().iter().filter(|c| Category::of(c).contains(category));
            members.for_each(|command| self.set(command, allow, registry));
        } else if let Some(command) = find(registry, &subject) {
            self.set(command, allow, registry);
        } else if !is_absent(&subject) {
            self.allow_first_argument(allow, &subject, registry)?;
        }
        if !subject.contains(&b'|') {
            let prefix = [&subject[..], b"|"].concat();
            self.rules.retain(|earlier, _| !earlier.starts_with(&prefix));
        }
        self.rules.shift_remove(&subject);
        self.rules.insert(subject, allow);
        Ok(())
    }

    fn set(&mut self, command: &Registered, allow: bool, registry: &Registry) {
        for command in [command].into_iter().chain(registry.subcommands(command)) {
            self.allowed[command.id] = allow;
            self.first_arguments.remove(&command.id);
        }
    }

    fn allow_first_argument(
        &mut self,
        allow: bool,
        subject: &[u8],
        registry: &Registry,
    ) -> Result<(), RuleError> {
        let bar =
            memchr::memrchr(b'|', subject).filter(|_| allow).ok_or(RuleError::UnknownCommand)?;
        let command = find(registry, &subject[..bar]).ok_or(RuleError::UnknownCommand)?;
        let argument = &subject[bar + 1..];
        if command.parent.is_some() {
            return Err(RuleError::ArgumentOfSubcommand);
        }
        if argument.is_empty() || !is_word(argument) {
            return Err(RuleError::Syntax);
        }
        if !command.subcommands.is_empty() {
            return Err(RuleError::UnknownCommand);
        }
        self.first_arguments.entry(command.id).or_default().insert(argument.into());
        Ok(())
    }

    pub fn rules(&self) -> Vec<Vec<u8>> {
        let rules = self.rules.iter().map(|(subject, allow)| (subject.as_slice(), *allow));
        let rules = [(b"@all".as_slice(), self.starts_full)].into_iter().chain(rules);
        rules.map(|(subject, allow)| [if allow { b"+" } else { b"-" }, subject].concat()).collect()
    }
}

/// Rules name a command as it was declared, whatever `rename-command` made of it.
fn find<'r>(registry: &'r Registry, full_name: &[u8]) -> Option<&'r Registered> {
    registry.all().iter().find(|command| command.full_name.as_bytes() == full_name)
}

fn is_absent(subject: &[u8]) -> bool {
    let name = subject.split(|&byte| byte == b'|').next().unwrap_or_default();
    is_word(subject) && ABSENT.iter().any(|absent| absent.as_bytes() == name)
}
