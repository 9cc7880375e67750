//! A sandboxed Lua state that compiles code and runs it.

use std::ffi::{CStr, c_int};

use mooli_resp::Reply;

use crate::convert::{is_counted_error, until_nul, write_result};
use crate::host::{Host, Loading};
use crate::limits::COMPILE_TIME;
use crate::lua::{GLOBALS, Index, Lua, Outcome, State, Stop, Value};
use crate::session::Session;
use crate::stdlib;

// What stays at the bottom of the main stack.
const ERROR_HANDLER: Index = 1;
const KEYS_NAME: Index = 2;
const ARGV_NAME: Index = 3;
const RESIDENTS: Index = 3;

/// A run that leaves this much more than twice the heap it found is cleaned up after at once.
const LITTER_BYTES: usize = 1 << 20;
/// What a value takes in a Lua array.
const ELEMENT_BYTES: usize = 16;

const OUT_OF_MEMORY: &str = "ERR Script exceeded its memory limit";

/// A compiled function, which its machine keeps until it is released.
#[derive(Clone, Copy, Debug)]
pub struct Code(pub c_int);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Finds its arguments in the globals `KEYS` and `ARGV`.
    Script,
    /// Takes them as two parameters.
    Function,
}

pub struct Invocation<'a> {
    pub kind: Kind,
    pub code: Code,
    /// The script's digest or the function's name.
    pub name: &'a [u8],
    pub keys: &'a [&'a [u8]],
    pub args: &'a [&'a [u8]],
    pub memory_bytes: usize,
}

/// The error that a script raised or returned.
#[derive(Debug)]
pub struct Failure {
    /// Begins with the error's code.
    pub text: Vec<u8>,
    /// Whether it came from a command, and so is in the server's statistics already.
    pub counted: bool,
}

pub struct Machine {
    pub state: State,
}

impl Default for Machine {
    fn default() -> Self {
        Self::new(Session::default())
    }
}

impl Machine {
    pub fn new(session: Session) -> Self {
        let state = State::new(session);
        let lua = state.lua();
        stdlib::install(lua);
        lua.push_native(note_failure);
        lua.push_bytes(b"KEYS");
        lua.push_bytes(b"ARGV");
        assert!(lua.top() == RESIDENTS && lua.reserve(40));
        Self { state }
    }

    pub fn used_bytes(&self) -> usize {
        self.state.lua().used_bytes()
    }

    pub fn compile(
        &mut self,
        source: &[u8],
        chunk_name: &CStr,
        memory_bytes: usize,
    ) -> Result<Code, String> {
        let mut host = Loading::new(Some(COMPILE_TIME), "the compiler ran out of time");
        self.metered(&mut host, |lua| {
            lua.start_meter(memory_bytes);
            match lua.compile(source, chunk_name) {
                true => Ok(Code(lua.retain())),
                false => Err(match lua.stopped() {
                    Some(Stop::Ordered(reason)) => reason.into(),
                    _ => String::from_utf8_lossy(lua.to_bytes(-1).unwrap_or_default()).into_owned(),
                }),
            }
        })
    }

    pub fn release(&mut self, code: Code) {
        self.state.lua().release(code.0);
    }

    /// Runs `work`, then removes every trace of it.
    #[inline]
    pub fn metered<T>(&mut self, host: &mut dyn Host, work: impl FnOnce(Lua<'_>) -> T) -> T {
        self.state.enter(host, |lua| {
            let found_bytes = lua.used_bytes();
            let result = work(lua);
            lua.set_top(RESIDENTS);
            lua.session().reset();
            if lua.used_bytes() > 2 * found_bytes + LITTER_BYTES {
                clean_up(lua);
            }
            result
        })
    }

    /// Runs a script or function, and appends its result to `reply` unless that is an error.
    pub fn run(
        &mut self,
        host: &mut dyn Host,
        invocation: &Invocation<'_>,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        // Beyond 2^26 elements Lua could fail to build the tables, with nothing to catch that.
        if invocation.keys.len() + invocation.args.len() > invocation.memory_bytes / ELEMENT_BYTES {
            return Err(Failure { text: OUT_OF_MEMORY.into(), counted: false });
        }
        self.metered(host, |lua| {
            lua.push_retained(invocation.code.0);
            for (name, strings) in [(KEYS_NAME, invocation.keys), (ARGV_NAME, invocation.args)] {
                match invocation.kind {
                    // A script cannot keep a table past its end, so the last one's can serve again.
                    Kind::Script => lua.push_global_array(name, strings.len()),
                    Kind::Function => lua.push_table(strings.len(), 0),
                }
                for (string, position) in strings.iter().zip(1..) {
                    lua.push_bytes(string);
                    lua.set_element(-2, position);
                }
            }
            lua.session().reply.borrow_mut().limit_bytes = invocation.memory_bytes;
            lua.start_meter(invocation.memory_bytes);
            let parameters = if invocation.kind == Kind::Script { 0 } else { 2 };
            lua.pop(2 - parameters);
            let start = reply.bytes.len();
            if lua.call(parameters, Some(1), Some(ERROR_HANDLER))
                && lua.stopped().is_none()
                && write_result(lua, reply).is_ok()
            {
                return match reply.bytes.get(start) {
                    Some(b'-') => Err(returned_error(lua, reply, start)),
                    _ => Ok(()),
                };
            }
            reply.truncate(start);
            Err(raised_error(lua, invocation.name))
        })
    }
}

#[cold]
fn clean_up(lua: Lua<'_>) {
    // Functions have no such globals, and must not get them here.
    if lua.push_field(GLOBALS, "KEYS") == Value::Table {
        lua.push_global_array(KEYS_NAME, 0);
        lua.push_global_array(ARGV_NAME, 0);
    }
    lua.set_top(RESIDENTS);
    lua.collect();
}

fn note_failure(lua: Lua<'_>) -> Outcome {
    lua.session().note_failure_site(lua);
    Ok(1)
}

#[cold]
fn returned_error(lua: Lua<'_>, reply: &mut Reply, start: usize) -> Failure {
    let text = reply.bytes[start + 1..reply.bytes.len() - 2].to_vec();
    reply.truncate(start);
    Failure { text, counted: is_counted_error(lua) }
}

#[cold]
fn raised_error(lua: Lua<'_>, name: &[u8]) -> Failure {
    let mut failure = describe_error(lua);
    if let Some(site) = lua.session().failure_site.take() {
        let position = format!(", on {}:{}.", site.source, site.line);
        failure.text.extend([b" script: ", name, position.as_bytes()].concat());
    }
    failure
}

/// Why a call failed: a stop, or else the value on top of the stack.
pub fn describe_error(lua: Lua<'_>) -> Failure {
    let coded = |message: &[u8]| [b"ERR ", until_nul(message)].concat();
    let mut counted = false;
    let text = match (lua.stopped(), lua.value(-1)) {
        (Some(Stop::Memory), _) => OUT_OF_MEMORY.into(),
        (Some(Stop::Ordered(reason)), _) => reason.into(),
        (None, Value::Table) => {
            counted = is_counted_error(lua);
            lua.push_field(-1, "err");
            lua.to_bytes(-1).map_or_else(|| coded(b"unknown error"), |text| until_nul(text).into())
        }
        (None, Value::Boolean(truth)) => coded(truth.to_string().as_bytes()),
        (None, _) => coded(lua.to_bytes(-1).unwrap_or(lua.type_name(-1).as_bytes())),
    };
    Failure { text, counted }
}
