//! Replays RESP commands from a file, each transaction whole or not at all.

use std::ops::Range;

use mooli_resp::{Limits, Parsed, Parser};

use crate::disk::File;
use crate::error::Result;

/// Commands are applied once about this many are waiting.
const BATCH_COMMANDS: usize = 512;

/// Commands that stand together in a file, without MULTI and EXEC.
pub(crate) struct Run<'a> {
    pub bytes: &'a [u8],
    words: &'a [&'a [u8]],
    commands: &'a [Command],
}

impl Run<'_> {
    pub fn commands(&self) -> impl Iterator<Item = &[&[u8]]> {
        self.commands.iter().map(|command| &self.words[command.words.clone()])
    }
}

/// The command of a run that failed.
pub(crate) struct Failure {
    /// Where it ends in the run.
    pub consumed: usize,
    pub problem: String,
}

pub(crate) type Apply<'a> = &'a mut dyn FnMut(&Run) -> Result<(), Failure>;

struct Command {
    bytes: Range<usize>,
    words: Range<usize>,
}

/// Applies the whole transactions that open `bytes`, and returns their length.
/// `bytes` stands at `offset` in `file`.
pub(crate) fn replay(file: &File, offset: u64, bytes: &[u8], apply: Apply) -> Result<usize> {
    let mut flush = |words: &[&[u8]], commands: &[Command]| {
        commands.chunk_by(|a, b| a.bytes.end == b.bytes.start).try_for_each(|commands| {
            let bytes = &bytes[commands[0].bytes.start..commands[commands.len() - 1].bytes.end];
            apply(&Run { bytes, words, commands }).map_err(|Failure { consumed, problem }| {
                let end = commands[0].bytes.start + consumed;
                let index = commands.partition_point(|command| command.bytes.end < end);
                let command = &commands[index.min(commands.len() - 1)];
                let problem = format!("{}: {problem}", describe(&words[command.words.clone()]));
                file.unusable(offset + command.bytes.start as u64, problem)
            })
        })
    };
    let (mut words, mut commands) = (Vec::new(), Vec::new());
    // How many of the bytes, and of the waiting commands, are in whole transactions.
    let (mut whole_bytes, mut whole_commands) = (0, 0);
    let (mut at, mut in_transaction) = (0, false);
    while let Some(&first) = bytes.get(at) {
        let (start, first_word) = (at, words.len());
        let damaged = |problem: &str| file.damaged(offset + start as u64, problem);
        match first {
            // Redis' annotations, such as timestamps.
            b'#' => match bytes[at..].iter().position(|&byte| byte == b'\n') {
                Some(len) => at += len + 1,
                None => break,
            },
            b'*' => {
                let parsed = Parser::default().parse(&bytes[at..], Limits::TRUSTED, &mut words);
                let parsed = parsed.map_err(|error| damaged(&error.to_string()))?;
                let Parsed::Command(len) = parsed else { break };
                at += len;
                match words[first_word..] {
                    _ if !bytes[..at].ends_with(b"\r\n") => {
                        return Err(damaged("a command does not end where it should"));
                    }
                    [] => return Err(damaged("a command is empty")),
                    [name] if name.eq_ignore_ascii_case(b"multi") => in_transaction = true,
                    [name] if name.eq_ignore_ascii_case(b"exec") => in_transaction = false,
                    _ => {
                        commands.push(Command { bytes: start..at, words: first_word..words.len() })
                    }
                }
            }
            _ => return Err(damaged("a command was expected")),
        }
        if !in_transaction {
            if commands.len() >= BATCH_COMMANDS {
                flush(&words, &commands)?;
                words.clear();
                commands.clear();
            }
            (whole_bytes, whole_commands) = (at, commands.len());
        }
    }
    flush(&words, &commands[..whole_commands])?;
    Ok(whole_bytes)
}

/// The command's name and its first argument, which is usually the key.
fn describe(command: &[&[u8]]) -> String {
    let words = command.iter().take(2).map(|word| word[..word.len().min(200)].escape_ascii());
    words.map(|word| format!("\"{word}\"")).collect::<Vec<_>>().join(" ")
}
