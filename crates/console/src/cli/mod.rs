//! `mooli cli`: a terminal client with the everyday flags and the output of redis-cli.

mod bulk;
mod options;
mod prompt;
mod session;

use std::ffi::OsString;
use std::io::{self, BufRead, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::thread;

use anyhow::Result;
use options::{Mode, Options, USAGE};
use session::Session;

use crate::client::{TARGET_USAGE, Words, words};
use crate::text;

/// Runs the client with the arguments that follow `cli`.
pub fn run(args: &[OsString]) -> Result<ExitCode> {
    let output_closed = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    };
    match run_mode(&Options::parse(args)?) {
        Ok(true) => Ok(ExitCode::SUCCESS),
        Err(error) if !output_closed(&error) || io::stdout().is_terminal() => Err(error),
        // A reader such as `head` has had enough, which needs no message.
        _ => Ok(ExitCode::FAILURE),
    }
}

fn run_mode(options: &Options) -> Result<bool> {
    let session = || Session::open(options);
    match &options.mode {
        Mode::Help => Ok(writeln!(io::stdout(), "{USAGE}\n\n{TARGET_USAGE}").map(|()| true)?),
        Mode::Scan => bulk::scan(&mut session()?, options).map(|()| true),
        Mode::Pipe => bulk::pipe(&mut session()?),
        Mode::Eval(path) => repeat(&mut session()?, eval(path, &options.command)?, options),
        _ if !options.command.is_empty() => {
            repeat(&mut session()?, options.command.clone(), options)
        }
        _ if io::stdin().is_terminal() => prompt::interact(&mut session()?).map(|()| true),
        _ => run_lines(&mut session()?, options),
    }
}

/// The EVAL for a script, whose keys stand before a lone comma and its arguments after it.
fn eval(path: &Path, given: &[Vec<u8>]) -> Result<Words> {
    let script = text::read_file(path)?;
    let mut parts = given.splitn(2, |word| word == b",");
    let (keys, arguments) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    Ok([&words!["EVAL", script, keys.len().to_string()][..], keys, arguments].concat())
}

fn repeat(session: &mut Session, mut command: Words, options: &Options) -> Result<bool> {
    if options.last_from_input {
        let mut last = Vec::new();
        io::stdin().read_to_end(&mut last)?;
        command.push(last);
    }
    for round in 0..options.repeats {
        if round > 0 {
            thread::sleep(options.interval);
        }
        if !session.run(&command)? && options.fail_on_error {
            return Ok(false);
        }
    }
    Ok(true)
}

fn run_lines(session: &mut Session, options: &Options) -> Result<bool> {
    for line in text::standard_input()?.split(b'\n') {
        let succeeded = match mooli_resp::split_words(&line?) {
            Some(command) => command.is_empty() || session.run(&command)?,
            None => {
                eprintln!("Invalid argument(s)");
                false
            }
        };
        if !succeeded && options.fail_on_error {
            return Ok(false);
        }
    }
    Ok(true)
}
