//! Keeps passwords out of MONITOR and the slow log.

use std::borrow::Cow;

use mooli_config::Config;

use crate::command::Registered;

/// A call's words, with `(redacted)` for each that may be a password. It does not depend on the
/// call being well formed, because a mistyped call holds the same passwords.
pub fn redacted<'a, 'w>(command: &Registered, words: &'a [&'w [u8]]) -> Cow<'a, [&'w [u8]]> {
    let is = |at: usize, keyword: &str| words[at].eq_ignore_ascii_case(keyword.as_bytes());
    let is_secret: &dyn Fn(usize) -> bool = match command.full_name.as_str() {
        "auth" => &|at| at > 0,
        "acl|setuser" | "acl|getuser" | "acl|deluser" => &|at| at > 1,
        "acl|dryrun" => &|at| at > 3,
        "hello" => &|at| {
            let follows_auth = (at.saturating_sub(2)..at).any(|before| is(before, "auth"));
            let is_plain = at < 2 || is(at, "auth") || is(at, "setname") || is(at - 1, "setname");
            follows_auth || !is_plain
        },
        "migrate" => {
            &|at| at > 1 && (is(at - 1, "auth") || is(at - 1, "auth2") || is(at - 2, "auth2"))
        }
        "config|set" => &|at| {
            let is_value = at % 2 == 1;
            let follows_secret_name = at > 2 && Config::is_sensitive(words[at - 1]);
            follows_secret_name && (is_value || !words.len().is_multiple_of(2))
        },
        _ => return words.into(),
    };
    (0..words.len()).map(|at| if is_secret(at) { b"(redacted)" } else { words[at] }).collect()
}
