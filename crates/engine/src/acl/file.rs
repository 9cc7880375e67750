//! The ACL file: one `user NAME RULE ...` to a line, without quoting.

use std::path::Path;
use std::sync::Arc;

use mooli_config::{LoadError, Origin, slips};

use super::rule::is_word;
use super::user::User;
use super::{DEFAULT_USER, Grammar, Users};

const NO_QUOTING: &str = "The line has quotes, which are ordinary characters in an ACL file";

/// A user's line, which is also how ACL LIST shows it.
pub fn line(name: &[u8], user: &User) -> Vec<u8> {
    [b"user", name, &user.rules().join(&b' ')].join(&b' ')
}

pub fn write(users: &Users) -> Vec<u8> {
    users.iter().flat_map(|(name, user)| line(name, user).into_iter().chain([b'\n'])).collect()
}

/// All the users of the file at `path`. If it leaves out `default`, that user is `fallback`.
pub fn parse(
    path: &Path,
    text: &[u8],
    grammar: Grammar,
    fallback: User,
) -> Result<Users, LoadError> {
    let mut users = Users::new();
    for (line, number) in mooli_config::lines(text).zip(1..) {
        let origin = || Origin::line_of(path, number);
        let words: Vec<_> = line.split(u8::is_ascii_whitespace).filter(|w| !w.is_empty()).collect();
        let quoting = words.iter().any(|word| looks_quoted(word)).then_some(NO_QUOTING);
        let refuse = |cause: &str| match quoting {
            Some(remark) => origin().error(format_args!("{cause}. {remark}")),
            None => origin().error(slips::explain(line, cause)),
        };
        let (name, rules) = match words.as_slice() {
            [] | [[b'#', ..], ..] => continue,
            [keyword, name, rules @ ..] if keyword.eq_ignore_ascii_case(b"user") => (*name, rules),
            _ => return Err(refuse("should start with user keyword followed by the username")),
        };
        let user = define(name, rules, grammar).map_err(|cause| refuse(&cause))?;
        if users.insert(name.into(), user).is_some() {
            return Err(refuse(&format!("Duplicate user '{}' found", name.escape_ascii())));
        }
        if let Some(remark) = quoting.or_else(|| slips::lookalike(line)) {
            tracing::warn!("{}: {remark}", origin());
        }
    }
    users.entry(DEFAULT_USER.into()).or_insert_with(|| Arc::new(fallback));
    Ok(users)
}

fn looks_quoted(word: &[u8]) -> bool {
    matches!(word, [b'"' | b'\'', ..] | [b'>' | b'~' | b'&', b'"' | b'\'', ..])
}

/// The user that a line of a file describes, or what is wrong with it.
pub fn define(name: &[u8], rules: &[&[u8]], grammar: Grammar) -> Result<Arc<User>, String> {
    check_name(name)?;
    let user = User::new(grammar.all_channels).with_rules(rules, grammar);
    user.map(Arc::new).map_err(|bad| bad.without_secrets())
}

pub fn check_name(name: &[u8]) -> Result<(), &'static str> {
    match name {
        [] => Err("Usernames can't be empty"),
        _ if !is_word(name) => Err("Usernames can't contain spaces or null characters"),
        _ => Ok(()),
    }
}
