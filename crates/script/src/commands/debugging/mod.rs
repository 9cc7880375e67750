//! Debugging sessions, each on a thread of its own, to which the connection relays its commands.
//!
//! That thread sends the same EVAL again through an executor: under `SCRIPT DEBUG SYNC` to the
//! server's engine, and otherwise to an empty one that copies keys as the script touches them.
//! Redis forks instead, which a process with many threads cannot safely do.

mod mirror;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use mooli_engine::state::Conditions;
use mooli_engine::{Args, Client, Context, Engine, Error, Executor, Origin, Result, Session, Stop};
use mooli_resp::{Reply, encode_command};

use self::mirror::Mirror;
use super::busy::Watch;
use super::caller::{Caller, Reach, Rules};
use super::eval::Request;
use super::{Scripting, memory_limit};
use crate::debugger::{Console, Debuggee, END_OF_SESSION};
use crate::host::Host;
use crate::machine::Kind;

const MAX_SESSIONS: usize = 16;
/// Commands that a client may send ahead of their answers.
const MAX_QUEUED_COMMANDS: usize = 256;
const MAX_UNSENT_BYTES: usize = 64 << 20;
/// As much as a worker has, since scripts nest deeply.
const STACK_BYTES: usize = 8 << 20;
/// How soon a session notices that its client has gone or the server is stopping.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Debuggers {
    engine: OnceLock<Weak<Engine>>,
    /// Each session holds a clone.
    seats: Arc<()>,
}

/// Lets SCRIPT DEBUG work, by giving its threads a way to share the engine.
pub fn enable_debugger(engine: &Arc<Engine>) {
    Scripting::of(engine).debuggers.engine.get_or_init(|| Arc::downgrade(engine));
}

/// What is kept in `Session::debugging`.
enum Stage {
    /// On the client's session: the next EVAL is to be debugged.
    Armed { keeps_changes: bool },
    /// On the debugging thread's session: this EVAL is that one.
    Run { link: Link, commands: Receiver<Vec<Vec<u8>>>, keeps_changes: bool },
}

/// The debugging thread's hold on its client.
#[derive(Clone)]
struct Link {
    engine: Arc<Engine>,
    client: Arc<Client>,
}

impl Link {
    fn is_broken(&self) -> bool {
        self.engine.state.is(Conditions::STOPPING)
            || self.engine.clients.get(self.client.id).is_none()
    }
}

/// SCRIPT DEBUG.
pub fn set_mode(cx: &mut Context, mut args: Args) -> Result<()> {
    let modes = [("YES", Some(false)), ("SYNC", Some(true)), ("NO", None)];
    let mode = args.choice(&modes);
    // valkey-cli names the engine, and if that is refused goes on to run the script in earnest.
    args.eat("LUA");
    let mode = mode
        .filter(|_| args.is_empty())
        .ok_or_else(|| Error::other("ERR Use SCRIPT DEBUG YES/SYNC/NO"))?;
    cx.session.debugging = mode.map(|keeps_changes| Box::new(Stage::Armed { keeps_changes }) as _);
    cx.reply.ok();
    Ok(())
}

/// EVAL on a session that has a [`Stage`].
pub fn eval(cx: &mut Context, source: &[u8], request: &Request) -> Result<()> {
    let stage = cx.session.debugging.take().and_then(|stage| stage.downcast::<Stage>().ok());
    match *stage.expect("only this module sets the stage") {
        // The mode stays on, so that a second try after a refusal is not run in earnest.
        armed @ Stage::Armed { keeps_changes } => {
            cx.session.debugging = Some(Box::new(armed));
            start(cx, request.words, keeps_changes)
        }
        Stage::Run { link, commands, keeps_changes } => {
            let console = Box::new(Remote { link: link.clone(), commands });
            let patience = cx.keyspace.config().busy_reply_threshold;
            let debuggee = Debuggee::compile(source, console, patience, memory_limit(cx));
            step_through(cx, debuggee.map_err(Error::other)?, request, &link, keeps_changes)
        }
    }
}

fn start(cx: &mut Context, words: &[&[u8]], keeps_changes: bool) -> Result<()> {
    let Debuggers { engine, seats } = &Scripting::of(cx.engine).debuggers;
    let engine = engine.get().and_then(Weak::upgrade);
    let engine = engine.ok_or_else(|| Error::other("ERR This server has no script debugger"))?;
    if !cx.can_block() {
        return Err(Error::other("ERR Scripts cannot be debugged inside a transaction"));
    }
    if Arc::strong_count(seats) > MAX_SESSIONS {
        return Err(Error::other("ERR Too many debugging sessions"));
    }
    let (relay, commands) = mpsc::sync_channel(MAX_QUEUED_COMMANDS);
    let link = Link { engine, client: cx.session.client.clone() };
    let mut session = Session::internal(cx.engine, Origin::Client);
    session.db = cx.keyspace.db();
    // The scratch engine knows no users, so there the mirror checks permissions.
    if keeps_changes {
        session.act_for(&link.client);
    }
    session.debugging = Some(Box::new(Stage::Run { link: link.clone(), commands, keeps_changes }));
    let (mut input, reply, seat) = (Vec::new(), Reply::new(cx.reply.protocol), seats.clone());
    encode_command(&mut input, words);
    let work = move || {
        let scratch = (!keeps_changes).then(|| mirror::scratch_engine(&link.engine));
        serve(scratch.as_ref().unwrap_or(&link.engine), &link, session, &input, reply);
        drop(seat);
    };
    thread::Builder::new()
        .name("debugger".into())
        .stack_size(STACK_BYTES)
        .spawn(work)
        .map_err(|error| Error::other(format_args!("ERR Cannot start the debugger: {error}")))?;
    cx.session.relay = Some(relay);
    Ok(())
}

/// The debugging thread's whole life.
fn serve(engine: &Engine, link: &Link, mut session: Session, input: &[u8], mut reply: Reply) {
    let mut executor = Executor::new(engine);
    while executor.run(&mut session, input, &mut reply, &mut ()).stop == Stop::Stalled
        && !link.is_broken()
    {
        thread::sleep(CHECK_INTERVAL);
    }
    // A script that never started has not said that the session is over.
    if !session.closing {
        link.client.mailbox.send(
            &format!("*1\r\n+{END_OF_SESSION}\r\n").into_bytes().into(),
            0,
            MAX_UNSENT_BYTES,
        );
    }
    link.engine.effects.pump();
    link.client.mailbox.send_last(&reply.bytes, session.needs);
}

fn step_through(
    cx: &mut Context,
    debuggee: Debuggee,
    request: &Request,
    link: &Link,
    keeps_changes: bool,
) -> Result<()> {
    let rules = Rules::admit(cx, debuggee.script.flags)?;
    let mirror =
        (!keeps_changes).then(|| Mirror::new(&link.engine, &link.client, memory_limit(cx)));
    // This tells `serve` that the debuggee will announce the end.
    cx.session.closing = true;
    Caller::host(
        cx,
        rules,
        Reach::AnyLocal,
        Watch::new(Kind::Script, b"", request.words),
        |caller, reply| {
            let mut host = Stepping { caller, mirror, link, checked: Instant::now() };
            debuggee.run(&mut host, request.keys, request.args, reply)
        },
    )
}

struct Remote {
    link: Link,
    commands: Receiver<Vec<Vec<u8>>>,
}

impl Console for Remote {
    fn send(&mut self, reply: &[u8]) {
        self.link.client.mailbox.send(&reply.to_vec().into(), 0, MAX_UNSENT_BYTES);
    }

    fn receive(&mut self) -> Option<Vec<Vec<u8>>> {
        loop {
            match self.commands.recv_timeout(CHECK_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !self.link.is_broken() => {}
                received => return received.ok(),
            }
        }
    }
}

/// The host of a script being debugged, which is never BUSY and ends with its client.
struct Stepping<'s, 'm, 'c, 'a, 'e> {
    caller: &'s mut Caller<'c, 'a, 'e>,
    mirror: Option<Mirror<'m>>,
    link: &'s Link,
    checked: Instant,
}

impl Host for Stepping<'_, '_, '_, '_, '_> {
    fn call(&mut self, args: &[&[u8]], reply: &mut Reply) {
        let keyspace = &mut *self.caller.cx.keyspace;
        match self.mirror.as_mut().map_or(Ok(()), |mirror| mirror.prepare(keyspace, args)) {
            Ok(()) => self.caller.call(args, reply),
            Err(error) => reply.error(error.message("")),
        }
    }

    fn permits(&mut self, args: &[&[u8]]) -> Result<bool, &'static str> {
        let permitted = self.caller.permits(args)?;
        Ok(self.mirror.as_mut().map_or(permitted, |mirror| mirror.permits(args)))
    }

    fn poll(&mut self) -> Result<(), &'static str> {
        if self.checked.elapsed() < CHECK_INTERVAL {
            return Ok(());
        }
        self.checked = Instant::now();
        if self.link.is_broken() { Err(crate::debugger::CLIENT_GONE) } else { Ok(()) }
    }
}
