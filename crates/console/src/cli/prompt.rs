//! The interactive prompt, with history, completion, hints and help.

use std::borrow::Cow;
use std::env;
use std::path::PathBuf;

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use super::session::Session;
use crate::catalog::{self, Entry};
use crate::client::{Words, keyword, words};

const HISTORY_LINES: usize = 1000;

pub fn interact(session: &mut Session) -> Result<()> {
    let config = Config::builder().completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.max_history_size(HISTORY_LINES)?.build())?;
    editor.set_helper(Some(Guide::load(session)?));
    let history = env::var_os("MOOLI_HISTORY").map(PathBuf::from);
    let history = history.or_else(|| Some(env::home_dir()?.join(".mooli_history")));
    // The prompt is still of use where history cannot be kept.
    let _ = history.as_ref().map(|path| editor.load_history(path));
    loop {
        let line = match editor.readline(&session.prompt()) {
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(()),
            outcome => outcome?,
        };
        let Some(command) = mooli_resp::split_words(line.as_bytes()) else {
            eprintln!("Invalid argument(s)");
            continue;
        };
        if !holds_secret(&command) && editor.add_history_entry(line)? {
            let _ = history.as_ref().map(|path| editor.append_history(path));
        }
        match keyword(&command, 0).as_str() {
            _ if command.is_empty() => {}
            "quit" | "exit" => return Ok(()),
            "clear" => editor.clear_screen()?,
            "help" | "?" => editor.helper().into_iter().for_each(|guide| guide.help(&command[1..])),
            name => match session.run(&command) {
                Ok(true) if name == "auth" => editor.set_helper(Guide::load(session).ok()),
                Ok(_) => {}
                Err(error) => eprintln!("Error: {error:#}"),
            },
        }
    }
}

fn holds_secret(command: &Words) -> bool {
    let word = |index| keyword(command, index);
    let mentions = |parts: &[&str]| {
        (1..command.len()).any(|index| parts.iter().any(|part| word(index).contains(part)))
    };
    match word(0).as_str() {
        "auth" => true,
        "acl" => word(1) == "setuser",
        "hello" | "migrate" => mentions(&["auth"]),
        "config" | "sentinel" => mentions(&["pass", "auth"]),
        _ => false,
    }
}

struct Guide(Vec<Entry>);

impl Guide {
    fn load(session: &mut Session) -> Result<Self> {
        Ok(Self(catalog::entries(&session.call(&words!["COMMAND", "DOCS"])?)))
    }

    /// The command that `line` begins with, and how many arguments follow it.
    fn command_in(&self, line: &str) -> Option<(&Entry, usize)> {
        let typed = mooli_resp::split_words(line.as_bytes())?;
        (1..=typed.len().min(2)).rev().find_map(|length| {
            let name = typed[..length].join(&b' ');
            let entry =
                self.0.iter().find(|entry| name.eq_ignore_ascii_case(entry.name.as_bytes()));
            Some((entry?, typed.len() - length))
        })
    }

    fn help(&self, topic: &[Vec<u8>]) {
        let topic = String::from_utf8_lossy(&topic.join(&b' ')).to_uppercase();
        let matches = |entry: &&Entry| match topic.strip_prefix('@') {
            Some(group) => entry.group.eq_ignore_ascii_case(group),
            None => entry.name == topic || entry.name.starts_with(&format!("{topic} ")),
        };
        let found: Vec<_> = self.0.iter().filter(matches).collect();
        if found.is_empty() {
            println!("Type `help COMMAND` or `help @GROUP`. Tab completes, and `quit` leaves.");
        }
        for Entry { name, summary, group, arguments } in found {
            println!("\n  {name} {}\n  summary: {summary}\n  group: {group}", arguments.join(" "));
        }
    }
}

impl Completer for Guide {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        end: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let before = &line[..end];
        let start = before.rfind(' ').map_or(0, |space| space + 1);
        let (earlier, word) = (before[..start].to_ascii_uppercase(), &before[start..]);
        let earlier = earlier.strip_prefix("HELP ").unwrap_or(&earlier);
        let names = self.0.iter().filter_map(|entry| entry.name.strip_prefix(earlier));
        let syntax = self.command_in(earlier).into_iter().flat_map(|(entry, _)| &entry.arguments);
        let tokens = syntax.flat_map(|text| text.split([' ', '[', ']', '<', '>']));
        let tokens = tokens.filter(|token| token.starts_with(char::is_uppercase));
        let lower = word.contains(char::is_lowercase);
        let mut found: Vec<_> = (names.filter(|name| !name.contains(' ')).chain(tokens))
            .filter(|name| name.starts_with(&word.to_ascii_uppercase()))
            .map(|name| if lower { name.to_lowercase() } else { name.to_owned() })
            .collect();
        found.sort();
        found.dedup();
        Ok((start, found))
    }
}

/// Shown after the cursor, but never inserted.
struct Syntax(String);

impl Hint for Syntax {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Guide {
    type Hint = Syntax;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<Syntax> {
        let (entry, given) = self.command_in(line).filter(|_| cursor == line.len())?;
        let plain = entry.arguments.iter().take_while(|text| !text.contains([' ', '['])).count();
        let gap = if line.ends_with(' ') { "" } else { " " };
        Some(Syntax(format!("{gap}{}", entry.arguments[given.min(plain)..].join(" "))))
    }
}

impl Highlighter for Guide {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        format!("\x1b[2m{hint}\x1b[0m").into()
    }
}

impl Validator for Guide {}
impl Helper for Guide {}

#[cfg(test)]
mod tests {
    use rustyline::history::DefaultHistory;

    use super::*;

    #[test]
    fn completion_and_hints_follow_the_catalog() {
        let entry = |name: &str, arguments: &[&str]| Entry {
            name: name.into(),
            summary: String::new(),
            group: String::new(),
            arguments: arguments.iter().map(|text| text.to_string()).collect(),
        };
        let set = entry("SET", &["key", "value", "[NX | XX]"]);
        let guide = Guide(vec![entry("CONFIG", &[]), entry("CONFIG GET", &["name"]), set]);
        let history = DefaultHistory::new();
        let context = Context::new(&history);
        let complete = |line: &str| guide.complete(line, line.len(), &context).unwrap().1;
        assert_eq!(complete("co"), ["config"]);
        assert_eq!(complete("config G"), ["GET"]);
        assert_eq!(complete("set ключ b n"), ["nx"]);
        let hint = |line: &str| guide.hint(line, line.len(), &context).unwrap().0;
        assert_eq!(hint("set a"), " value [NX | XX]");
        assert_eq!(hint("config get "), "name");
    }

    #[test]
    fn passwords_stay_out_of_history() {
        let secret = |line: &str| holds_secret(&mooli_resp::split_words(line.as_bytes()).unwrap());
        let lines = ["AUTH a", "hello 3 AUTH a b", "config set requirepass a", "ACL SETUSER a >b"];
        assert!(lines.into_iter().all(secret));
        assert!(!secret("get author"));
    }
}
