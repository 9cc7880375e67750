//! One set of permissions: commands, key patterns and channel patterns. A call is allowed if a
//! single selector of its user allows all of it.

use indexmap::{IndexMap, IndexSet};

use super::Grammar;
use super::command_set::CommandSet;
use super::request::{Channel, Denial, Reason, Request, Rights};
use super::rule::{RuleError, is_word};
use crate::Flags;
use crate::command::Registered;

#[derive(Clone)]
pub struct Selector {
    commands: CommandSet,
    /// `None` is every key.
    keys: Option<IndexMap<Vec<u8>, Rights>>,
    /// `None` is every channel.
    channels: Option<IndexSet<Vec<u8>>>,
}

impl Selector {
    pub fn unrestricted() -> Self {
        Self { commands: CommandSet::all(true), keys: None, channels: None }
    }

    /// No commands and no keys.
    pub fn new(all_channels: bool) -> Self {
        let channels = (!all_channels).then(IndexSet::new);
        Self { commands: CommandSet::all(false), keys: Some(IndexMap::new()), channels }
    }

    pub fn is_unrestricted(&self) -> bool {
        self.keys.is_none() && self.channels.is_none() && self.commands.is_full()
    }

    pub fn apply(&mut self, rule: &[u8], grammar: Grammar) -> Result<(), RuleError> {
        match rule.to_ascii_lowercase().as_slice() {
            b"allkeys" | b"~*" => self.keys = None,
            b"resetkeys" => self.keys = Some(IndexMap::new()),
            b"allchannels" | b"&*" => self.channels = None,
            b"resetchannels" => self.channels = Some(IndexSet::new()),
            b"allcommands" => self.commands = CommandSet::all(true),
            b"nocommands" => self.commands = CommandSet::all(false),
            [b'~' | b'%', ..] => {
                let keys = self.keys.as_mut().ok_or(RuleError::AfterAllKeys)?;
                let (rights, pattern) = key_rule(rule).ok_or(RuleError::Syntax)?;
                *keys.entry(pattern.into()).or_default() |= rights;
            }
            [b'&', ..] => {
                let channels = self.channels.as_mut().ok_or(RuleError::AfterAllChannels)?;
                if !is_word(rule) {
                    return Err(RuleError::Syntax);
                }
                channels.insert(rule[1..].into());
            }
            [sign @ (b'+' | b'-'), subject @ ..] => {
                self.commands.apply(*sign == b'+', subject, grammar.commands)?;
            }
            _ => return Err(RuleError::Syntax),
        }
        Ok(())
    }

    pub fn check<'a>(
        &self,
        command: &'a Registered,
        request: Request<'a>,
    ) -> Result<(), Denial<'a>> {
        if !command.flags.contains(Flags::NO_AUTH)
            && !self.commands.allows(command, request.first_argument())
        {
            let object = command.full_name.as_bytes();
            return Err(Denial { reason: Reason::Command, position: 0, object });
        }
        let mut denial = None;
        if let Some(patterns) = &self.keys {
            request.keys(command, |position, key, needs| {
                let grants = |(pattern, rights): (&Vec<u8>, &Rights)| {
                    rights.contains(needs) && mooli_glob::matches(pattern, key)
                };
                if denial.is_none() && !patterns.iter().any(grants) {
                    denial = Some(Denial { reason: Reason::Key, position, object: key });
                }
            });
        }
        if denial.is_none() && self.channels.is_some() && command.flags.contains(Flags::PUBSUB) {
            let mut channels = request.channels(command).enumerate();
            denial = channels.find(|(_, channel)| !self.allows_channel(*channel)).map(
                |(position, channel)| Denial {
                    reason: Reason::Channel,
                    position,
                    object: channel.text(),
                },
            );
        }
        denial.map_or(Ok(()), Err)
    }

    pub fn allows_channel(&self, channel: Channel) -> bool {
        self.channels.as_ref().is_none_or(|patterns| match channel {
            Channel::Named(name) => {
                patterns.iter().any(|pattern| mooli_glob::matches(pattern, name))
            }
            Channel::Pattern(pattern) => patterns.contains(pattern),
        })
    }

    pub fn reads_any_key(&self) -> bool {
        self.keys.as_ref().is_none_or(|patterns| {
            patterns.get(b"*".as_slice()).is_some_and(|rights| rights.contains(Rights::READ))
        })
    }

    /// Whether every key that `pattern` could match may be written: a rule spells the same
    /// pattern, or is a plain prefix of it and a star.
    pub fn writes_all_matching(&self, pattern: &[u8]) -> bool {
        let is_plain = |prefix: &[u8]| !prefix.iter().any(|byte| br"*?[\".contains(byte));
        let covers = |rule: &[u8]| {
            let prefix = rule.strip_suffix(b"*").filter(|prefix| is_plain(prefix));
            rule == pattern || prefix.is_some_and(|prefix| pattern.starts_with(prefix))
        };
        self.keys.as_ref().is_none_or(|rules| {
            rules.iter().any(|(rule, rights)| rights.contains(Rights::WRITE) && covers(rule))
        })
    }

    pub fn command_rules(&self) -> Vec<Vec<u8>> {
        self.commands.rules()
    }

    pub fn key_rules(&self) -> Vec<Vec<u8>> {
        let Some(patterns) = &self.keys else { return vec![b"~*".into()] };
        let rule = |(pattern, rights): (&Vec<u8>, &Rights)| {
            let prefix: &[u8] = match *rights {
                Rights::READ => b"%R~",
                Rights::WRITE => b"%W~",
                // `~*` could not be followed by the other patterns.
                _ if pattern == b"*" && patterns.len() > 1 => b"%RW~",
                _ => b"~",
            };
            [prefix, pattern].concat()
        };
        patterns.iter().map(rule).collect()
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        let Some(patterns) = &self.channels else { return vec![b"&*".into()] };
        patterns.iter().map(|pattern| [b"&", &pattern[..]].concat()).collect()
    }

    /// Rules that rebuild the selector, whatever `acl-pubsub-default` is.
    pub fn rules(&self) -> Vec<Vec<u8>> {
        let reset = self.channels.iter().map(|_| b"resetchannels".to_vec()).collect();
        [self.key_rules(), reset, self.channel_rules(), self.command_rules()].concat()
    }
}

/// Reads `~pattern`, `%R~pattern`, `%W~pattern` or `%RW~pattern`.
fn key_rule(rule: &[u8]) -> Option<(Rights, &[u8])> {
    let tilde = memchr::memchr(b'~', rule).filter(|_| is_word(rule))?;
    let rights = match rule[..tilde].to_ascii_uppercase().as_slice() {
        b"" | b"%RW" | b"%WR" => Rights::all(),
        b"%R" => Rights::READ,
        b"%W" => Rights::WRITE,
        _ => return None,
    };
    Some((rights, &rule[tilde + 1..]))
}
