//! The debugger behind `redis-cli --ldb`.
//!
//! Lua tells us of each line before it runs. When there is a reason to stop, we answer the client's
//! commands from inside that hook, until one of them lets the script go on. Each answer is an array
//! of status lines, which also carries whatever has been logged since the last one.

mod commands;
mod render;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use mooli_resp::Reply;

use crate::cache::{CHUNK_NAME, Script};
use crate::host::Host;
use crate::lua::{Lua, Stop};
use crate::machine::{Failure, Invocation, Kind, Machine};
use crate::session::Session;

pub const END_OF_SESSION: &str = "<endsession>";
pub const CLIENT_GONE: &str = "ERR The debugging session was cut off";

/// Output beyond this, between two stops, is dropped.
const MAX_PENDING_BYTES: usize = 4 << 20;
const DEFAULT_MAX_LINE_BYTES: usize = 256;

/// The client's end of a debugging session.
pub trait Console: Send {
    fn send(&mut self, reply: &[u8]);

    /// Waits for the next command; `None` once the client has gone.
    fn receive(&mut self) -> Option<Vec<Vec<u8>>>;
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// Stop at the next line, and log commands.
    Step,
    Continue,
    /// Stop at the next line, because of `redis.breakpoint()`.
    Break,
}

pub struct Debugger {
    console: RefCell<Box<dyn Console>>,
    source: Vec<Vec<u8>>,
    /// A script that runs this long without a stop is stopped; zero for never.
    patience: Duration,
    resumed: Cell<Instant>,
    pace: Cell<Pace>,
    line: Cell<usize>,
    breakpoints: RefCell<BTreeSet<usize>>,
    /// 0 for no limit.
    max_line_bytes: Cell<usize>,
    knows_of_maxlen: Cell<bool>,
    /// Encoded status lines, and their number.
    pending: RefCell<(Reply, usize)>,
}

/// A script that is compiled on a machine of its own, ready to be stepped through.
pub struct Debuggee {
    machine: Machine,
    pub script: Script,
    memory_bytes: usize,
}

impl Debuggee {
    pub fn compile(
        source: &[u8],
        console: Box<dyn Console>,
        patience: Duration,
        memory_bytes: usize,
    ) -> Result<Self, String> {
        let lines = source.trim_ascii_end().split(|&byte| byte == b'\n');
        let debugger = Debugger {
            console: RefCell::new(console),
            source: lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line).to_vec()).collect(),
            patience,
            resumed: Cell::new(Instant::now()),
            pace: Cell::new(Pace::Step),
            line: Cell::new(0),
            breakpoints: RefCell::default(),
            max_line_bytes: Cell::new(DEFAULT_MAX_LINE_BYTES),
            knows_of_maxlen: Cell::new(false),
            pending: RefCell::default(),
        };
        let mut machine = Machine::new(Session { debugger: Some(debugger), ..Session::default() });
        let script = Script::compile(&mut machine, source, memory_bytes)?;
        Ok(Self { machine, script, memory_bytes })
    }

    /// Holds the whole session, up to `<endsession>`. The result is the caller's to send.
    pub fn run(
        mut self,
        host: &mut dyn Host,
        keys: &[&[u8]],
        args: &[&[u8]],
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let Self { script: Script { digest, code, .. }, memory_bytes, .. } = self;
        let invocation =
            Invocation { kind: Kind::Script, code, name: &digest, keys, args, memory_bytes };
        self.machine.state.lua().trace_lines();
        let outcome = self.machine.run(host, &invocation, reply);
        let debugger = self.machine.state.lua().session().debugger.as_ref();
        let debugger = debugger.expect("this machine was made with a debugger");
        debugger.say(END_OF_SESSION);
        debugger.flush();
        outcome
    }
}

impl Debugger {
    fn say(&self, line: impl AsRef<[u8]>) {
        let (lines, count) = &mut *self.pending.borrow_mut();
        lines.simple(line);
        *count += 1;
    }

    /// For what a script may produce without end.
    fn log(&self, line: impl AsRef<[u8]>) {
        if self.pending.borrow().0.bytes.len() < MAX_PENDING_BYTES {
            self.say(line);
        }
    }

    fn log_trimmed(&self, mut line: Vec<u8>) {
        let limit = self.max_line_bytes.get();
        if limit == 0 || line.len() <= limit {
            return self.log(line);
        }
        line.splice(limit.., *b" ...");
        self.log(line);
        if !self.knows_of_maxlen.replace(true) {
            self.log("<hint> The above reply was trimmed. Use 'maxlen 0' to disable trimming.");
        }
    }

    fn flush(&self) {
        let (lines, count) = self.pending.take();
        let mut answer = Reply::default();
        answer.array(count);
        answer.raw(&lines.bytes);
        self.console.borrow_mut().send(&answer.bytes);
    }

    fn show_line(&self, number: usize) {
        let arrow = if number == self.line.get() { "->" } else { "  " };
        let mark = if self.breakpoints.borrow().contains(&number) { '#' } else { ' ' };
        let text = self.source.get(number.wrapping_sub(1));
        let text = text.map_or(&b"<out of range source code line>"[..], Vec::as_slice);
        self.say([format!("{arrow}{mark}{number:<3} ").as_bytes(), text].concat());
    }

    pub fn request_break(&self) {
        self.pace.set(Pace::Break);
    }

    /// `redis.debug(...)`.
    pub fn log_arguments(&self, lua: Lua<'_>) {
        let mut line = format!("<debug> line {}: ", self.line.get()).into_bytes();
        for position in 1..=lua.top() {
            line.extend(if position > 1 { ", " } else { "" }.bytes());
            render::value(lua, position, &mut line);
        }
        self.log(line);
    }

    pub fn log_command(&self, args: &[&[u8]], reply: &[u8]) {
        const SHOWN_ARGS: usize = 10;
        if self.pace.get() != Pace::Step {
            return;
        }
        let mut line =
            [&[&b"<redis>"[..]], &args[..args.len().min(SHOWN_ARGS)]].concat().join(&b' ');
        if args.len() > SHOWN_ARGS {
            line.extend(format!(" ... ({} more)", args.len() - SHOWN_ARGS).bytes());
        }
        self.log(line);
        if reply.starts_with(b"-") {
            self.log([b"<error> ", reply.trim_ascii_end()].concat());
        }
        let mut line = b"<reply> ".to_vec();
        render::reply(reply, &mut line);
        self.log_trimmed(line);
    }

    pub fn reached_line(&self, lua: Lua<'_>, line: i32) {
        let chunk = lua.frames().next().map(|frame| frame.source).unwrap_or_default();
        if chunk.as_bytes() != CHUNK_NAME.to_bytes() || lua.stopped().is_some() {
            return;
        }
        self.line.set(line as usize);
        let reason = match self.pace.get() {
            Pace::Break => "redis.breakpoint() called",
            _ if self.breakpoints.borrow().contains(&self.line.get()) => "break point",
            Pace::Step => "step over",
            _ if self.has_run_too_long() => "timeout reached, infinite loop?",
            Pace::Continue => return,
        };
        self.pace.set(Pace::Continue);
        self.say(format!("* Stopped at {line}, stop reason = {reason}"));
        self.show_line(self.line.get());
        if let Err(reason) = self.converse(lua) {
            lua.stop(Stop::Ordered(reason));
        }
        self.resumed.set(Instant::now());
    }

    fn has_run_too_long(&self) -> bool {
        !self.patience.is_zero() && self.resumed.get().elapsed() >= self.patience
    }

    /// Answers commands until one resumes the script or ends it.
    fn converse(&self, lua: Lua<'_>) -> Result<(), &'static str> {
        while lua.stopped().is_none() {
            self.flush();
            let command = self.console.borrow_mut().receive();
            let command = command.ok_or(CLIENT_GONE)?;
            if let Some(pace) = self.answer(lua, &command)? {
                self.pace.set(pace);
                break;
            }
        }
        Ok(())
    }
}
