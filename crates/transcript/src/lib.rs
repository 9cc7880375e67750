//! Tests that read like a session at the command line.
//!
//! ```text
//! > SET visits 41 PX 500      a command, split as an inline one is
//! OK                          all that the client then receives, a reply to a line
//! b> BLPOP jobs 1             a command from the client named b, with no reply yet
//! @ advance 200ms             moves the fake clock: ms or s
//! b<                          what b has received since: here nothing
//! @ effects                   what has been logged since this was last asked
//! SET visits 41 PXAT 1700000000500
//! ```
//!
//! `@ sweep` runs the housekeeper, `@ config NAME VALUE` changes a setting, `@ close b`
//! disconnects a client, and `#` starts a comment. In an expected line, `...` stands for any text.
//!
//! After each transcript its effects are replayed into a new engine, whose data must be equal.

mod data;
mod render;
mod rig;

pub use render::render;
pub use rig::{FakeClock, Rig, START_MS};

use mooli_engine::Engine;

/// Runs `text` against a new engine, and panics at the first difference.
#[track_caller]
pub fn transcript(text: &str) {
    transcript_with(|_| {}, text);
}

/// Like [`transcript`], with `install` adding an upper crate's commands to the engine.
#[track_caller]
pub fn transcript_with(install: impl Fn(&mut Engine), text: &str) {
    let mut rig = Rig::new(&install);
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut lines = lines.peekable();
    while let Some(line) = lines.next() {
        let actual = match step(line).unwrap_or_else(|| panic!("not a step: {line}")) {
            (client, '>', command) => rig.send(client, command),
            (client, '<', _) => rig.receive(client),
            (_, _, directive) => direct(&mut rig, directive),
        };
        let expected: Vec<_> =
            std::iter::from_fn(|| lines.next_if(|line| step(line).is_none())).collect();
        let alike =
            actual.len() == expected.len() && expected.iter().zip(&actual).all(|(a, b)| fits(a, b));
        assert!(
            alike,
            "{line}\nexpected: {}\n  actual: {}",
            expected.join("\n"),
            actual.join("\n")
        );
    }
    rig.check_replay(&install);
}

/// A line's client, its kind and the rest, unless it is expected output.
fn step(line: &str) -> Option<(&str, char, &str)> {
    let at = line.find(|letter: char| !letter.is_ascii_lowercase())?;
    let (kind, rest) = (line[at..].chars().next()?, line.get(at + 1..)?);
    ("><@".contains(kind) && (rest.is_empty() || rest.starts_with(' ')))
        .then(|| (&line[..at], kind, rest.trim()))
}

fn direct(rig: &mut Rig, directive: &str) -> Vec<String> {
    match directive.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["effects"] => return rig.effects(),
        ["sweep"] => rig.sweep(),
        ["close", client] => rig.close(client),
        ["config", name, value] => rig.configure(name, value),
        ["advance", span] => rig.advance(match span.strip_suffix("ms") {
            Some(ms) => ms.parse().expect("milliseconds"),
            None => span.trim_end_matches('s').parse::<u64>().expect("seconds") * 1000,
        }),
        _ => panic!("unknown directive: {directive}"),
    }
    Vec::new()
}

fn fits(expected: &str, actual: &str) -> bool {
    let Some((start, rest)) = expected.split_once("...") else {
        return expected == actual.trim_end();
    };
    actual.strip_prefix(start).is_some_and(|tail| {
        (0..=tail.len()).any(|at| tail.get(at..).is_some_and(|tail| fits(rest, tail)))
    })
}
