//! What can be wrong with the rules that describe a user, in Redis' words.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownCommand,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not \
         have any effect. Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does \
         not have any effect. Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal \
         characters"
    )]
    BadHash,
    #[error("Unmatched parenthesis in acl selector")]
    OpenSelector,
}

/// A rule that could not be applied. It may hold a password.
pub struct BadRule {
    pub rule: Vec<u8>,
    /// Its place among the user's rules, counted from 1.
    pub number: usize,
    pub error: RuleError,
}

impl BadRule {
    /// A message that is fit for a log: it quotes the rule only if that names a command.
    pub fn without_secrets(&self) -> String {
        let Self { rule, number, error } = self;
        let advice = match (error, rule.first()) {
            (RuleError::UnknownCommand | RuleError::ArgumentOfSubcommand, Some(b'+' | b'-')) => {
                return format!("Error in applying operation '{}': {error}", rule.escape_ascii());
            }
            (RuleError::Syntax, Some(b'%')) => ". Key rights are written %R~, %W~ or %RW~",
            (RuleError::Syntax, Some(b'~' | b'&')) => ". A pattern cannot hold a space",
            (RuleError::Syntax, Some(b'(')) => {
                ". A selector holds only commands, keys and channels"
            }
            (RuleError::Syntax, _) => {
                ". It is not a keyword such as 'on', and does not start with > for a password, \
                 ~ for keys, & for channels, or + or - for commands"
            }
            _ => "",
        };
        format!("Error in rule {number} after the name: {error}{advice}")
    }
}

/// Whether `text` can be one word of an ACL file.
pub fn is_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, 0 | b' ' | b'\t'..=b'\r'))
}

/// Joins the words from each `(` to its `)` into one rule.
pub fn join_selectors<'a>(words: &[&'a [u8]]) -> Result<Vec<Cow<'a, [u8]>>, BadRule> {
    let mut rules = Vec::new();
    let mut rest = words;
    while let [first, after @ ..] = rest {
        if !first.starts_with(b"(") {
            rules.push(Cow::Borrowed(*first));
            rest = after;
            continue;
        }
        let Some(last) = rest.iter().position(|word| word.ends_with(b")")) else {
            let number = rules.len() + 1;
            return Err(BadRule { rule: first.to_vec(), number, error: RuleError::OpenSelector });
        };
        rules.push(rest[..=last].join(&b' ').into());
        rest = &rest[last + 1..];
    }
    Ok(rules)
}
