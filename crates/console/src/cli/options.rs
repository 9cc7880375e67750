//! The command line of `mooli cli`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use lexopt::{Arg, Parser, ValueExt};

use crate::client::{Target, Words};

pub const USAGE: &str = "\
Usage: mooli cli [OPTIONS] [COMMAND [ARGUMENT ...]]

Runs one command, or those on standard input, or opens a prompt.

Options:
  -c                   Follow a cluster's redirections
  -2, -3               Speak RESP2 (the default) or RESP3
  -x                   Read the last argument from standard input
  -r COUNT             Repeat the command; -1 is for ever
  -i SECONDS           Wait between repeats, or between the steps of --scan
  -e                   Exit with a failing status when a reply is an error
  --raw, --no-raw      Print bare or annotated replies (default: bare when piped)
  --eval FILE          Run a Lua script: --eval FILE [KEY ...] [, ARGUMENT ...]
  --scan               List keys, with --pattern GLOB and --count PER_STEP
  --pipe               Send standard input in bulk, as RESP or as lines";

pub enum Mode {
    Commands,
    Eval(PathBuf),
    Scan,
    Pipe,
    Help,
}

pub struct Options {
    pub target: Target,
    pub mode: Mode,
    pub command: Words,
    pub cluster: bool,
    pub raw: bool,
    pub last_from_input: bool,
    pub fail_on_error: bool,
    pub repeats: u64,
    pub interval: Duration,
    pub pattern: Vec<u8>,
    pub count: u32,
}

impl Options {
    pub fn parse(args: &[OsString]) -> Result<Self> {
        let mut options = Self {
            target: Target::local(),
            mode: Mode::Commands,
            command: Vec::new(),
            cluster: false,
            raw: !io::stdout().is_terminal(),
            last_from_input: false,
            fail_on_error: false,
            repeats: 1,
            interval: Duration::ZERO,
            pattern: b"*".to_vec(),
            count: 1000,
        };
        let mut parser = Parser::from_args(args);
        while let Some(arg) = parser.next()? {
            match arg {
                Arg::Short(letter) => options.set_flag(&format!("-{letter}"), &mut parser)?,
                Arg::Long(name) => options.set_flag(&format!("--{name}"), &mut parser)?,
                Arg::Value(first) => {
                    let all = [first].into_iter().chain(parser.raw_args()?);
                    options.command = all.map(OsString::into_vec).collect();
                }
            }
        }
        Ok(options)
    }

    fn set_flag(&mut self, flag: &str, parser: &mut Parser) -> Result<()> {
        match flag {
            "-c" => self.cluster = true,
            "-2" | "-3" => self.target.resp3 = flag == "-3",
            "-x" => self.last_from_input = true,
            "-e" => self.fail_on_error = true,
            "-r" => {
                let count: i64 = parser.value()?.parse().context("-r needs a count")?;
                self.repeats = count.try_into().unwrap_or(u64::MAX);
            }
            "-i" => {
                let seconds = |text: &str| anyhow::Ok(Duration::try_from_secs_f64(text.parse()?)?);
                self.interval = parser.value()?.parse_with(seconds).context("-i needs seconds")?;
            }
            "--raw" | "--no-raw" => self.raw = flag == "--raw",
            "--eval" => self.mode = Mode::Eval(parser.value()?.into()),
            "--scan" => self.mode = Mode::Scan,
            "--pattern" => self.pattern = parser.value()?.into_vec(),
            "--count" => self.count = parser.value()?.parse().context("--count needs a count")?,
            "--pipe" => self.mode = Mode::Pipe,
            "--help" => self.mode = Mode::Help,
            // Scripts pass this to redis-cli. There is no warning here to silence.
            "--no-auth-warning" => {}
            _ => self.target.set_flag(flag, parser)?,
        }
        Ok(())
    }
}
