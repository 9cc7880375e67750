//! A user: how to log in, and what is then allowed. Passwords are kept only as SHA-256 digests.

use indexmap::IndexSet;
use mooli_config::Secret;
use subtle::{Choice, ConstantTimeEq};

use super::Grammar;
use super::request::{Channel, Denial, Request};
use super::rule::{BadRule, RuleError, join_selectors};
use super::selector::Selector;
use crate::command::Registered;

/// A digest in hexadecimal, as rules spell it.
type Digest = [u8; 64];

#[derive(Clone)]
pub struct User {
    pub enabled: bool,
    /// Any password is right.
    pub nopass: bool,
    /// Kept and reported only: every payload is checked.
    skips_sanitizing: bool,
    pub passwords: IndexSet<Digest>,
    pub root: Selector,
    pub selectors: Vec<Selector>,
}

impl User {
    /// Switched off, with no password and no command.
    pub fn new(all_channels: bool) -> Self {
        Self {
            enabled: false,
            nopass: false,
            skips_sanitizing: false,
            passwords: IndexSet::new(),
            root: Selector::new(all_channels),
            selectors: Vec::new(),
        }
    }

    /// The user `default`, until it is configured otherwise.
    pub fn unrestricted() -> Self {
        Self { enabled: true, nopass: true, root: Selector::unrestricted(), ..Self::new(true) }
    }

    pub fn with_rules(mut self, words: &[&[u8]], grammar: Grammar) -> Result<Self, BadRule> {
        for (rule, number) in join_selectors(words)?.into_iter().zip(1..) {
            self.apply(&rule, grammar).map_err(|error| BadRule {
                rule: rule.to_vec(),
                number,
                error,
            })?;
        }
        Ok(self)
    }

    fn apply(&mut self, rule: &[u8], grammar: Grammar) -> Result<(), RuleError> {
        match rule {
            [b'>', password @ ..] => self.add_password(digest(password)),
            [b'#', hash @ ..] => self.add_password(parse_digest(hash)?),
            [b'<', password @ ..] => self.remove_password(&digest(password))?,
            [b'!', hash @ ..] => self.remove_password(&parse_digest(hash)?)?,
            [b'(', rules @ .., b')'] => {
                let mut selector = Selector::new(grammar.all_channels);
                for rule in rules.split(u8::is_ascii_whitespace).filter(|rule| !rule.is_empty()) {
                    selector.apply(rule, grammar)?;
                }
                self.selectors.push(selector);
            }
            _ => match rule.to_ascii_lowercase().as_slice() {
                b"" => {}
                b"on" => self.enabled = true,
                b"off" => self.enabled = false,
                b"nopass" => self.set_only_password(None),
                b"resetpass" => (self.nopass, self.passwords) = (false, IndexSet::new()),
                b"sanitize-payload" => self.skips_sanitizing = false,
                b"skip-sanitize-payload" => self.skips_sanitizing = true,
                b"clearselectors" => self.selectors.clear(),
                b"reset" => *self = Self::new(grammar.all_channels),
                _ => self.root.apply(rule, grammar)?,
            },
        }
        Ok(())
    }

    fn add_password(&mut self, digest: Digest) {
        self.nopass = false;
        self.passwords.insert(digest);
    }

    fn remove_password(&mut self, digest: &Digest) -> Result<(), RuleError> {
        self.passwords.shift_remove(digest).then_some(()).ok_or(RuleError::NoSuchPassword)
    }

    /// What `requirepass` does to the default user.
    pub fn set_only_password(&mut self, password: Option<&Secret>) {
        self.nopass = password.is_none();
        self.passwords = password.map(|password| digest(&password.0)).into_iter().collect();
    }

    /// Whether a password with this digest logs in. How nearly it matches does not show in the time.
    pub fn accepts(&self, digest: &Digest) -> bool {
        let known = self.passwords.iter().fold(Choice::from(0), |any, own| any | own.ct_eq(digest));
        self.enabled && (self.nopass || known.into())
    }

    fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        [&self.root].into_iter().chain(&self.selectors)
    }

    pub fn is_unrestricted(&self) -> bool {
        self.all_selectors().any(Selector::is_unrestricted)
    }

    pub fn check<'a>(
        &self,
        command: &'a Registered,
        request: Request<'a>,
    ) -> Result<(), Denial<'a>> {
        self.selectors.iter().fold(self.root.check(command, request), |so_far, selector| {
            so_far.or_else(|earlier| selector.check(command, request).map_err(|d| d.max(earlier)))
        })
    }

    pub fn allows_channel(&self, channel: Channel) -> bool {
        self.all_selectors().any(|selector| selector.allows_channel(channel))
    }

    /// Whether a selector that allows the call may also read every key.
    pub fn reads_any_key(&self, command: &Registered, request: Request) -> bool {
        self.all_selectors().any(|s| s.reads_any_key() && s.check(command, request).is_ok())
    }

    pub fn writes_all_matching(
        &self,
        command: &Registered,
        request: Request,
        pattern: &[u8],
    ) -> bool {
        self.all_selectors()
            .any(|s| s.writes_all_matching(pattern) && s.check(command, request).is_ok())
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let state = if self.enabled { "on" } else { "off" };
        let payload =
            if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" };
        [state].into_iter().chain(self.nopass.then_some("nopass")).chain([payload]).collect()
    }

    /// Rules that rebuild the user from a new one.
    pub fn rules(&self) -> Vec<Vec<u8>> {
        let flags = self.flags().into_iter().map(Vec::from);
        let passwords = self.passwords.iter().map(|digest| [b"#", &digest[..]].concat());
        let selectors =
            self.selectors.iter().map(|s| [b"(", &s.rules().join(&b' ')[..], b")"].concat());
        flags.chain(passwords).chain(self.root.rules()).chain(selectors).collect()
    }
}

/// The two hexadecimal digits of each byte.
pub fn hex_digits(bytes: &[u8]) -> impl Iterator<Item = u8> {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles.map(|nibble| b"0123456789abcdef"[usize::from(nibble)])
}

pub fn digest(password: &[u8]) -> Digest {
    let digits: Vec<u8> = hex_digits(&hmac_sha256::Hash::hash(password)).collect();
    digits.try_into().expect("SHA-256 gives 32 bytes")
}

fn parse_digest(text: &[u8]) -> Result<Digest, RuleError> {
    let is_hex = text.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    text.try_into().ok().filter(|_| is_hex).ok_or(RuleError::BadHash)
}
