//! WAIT and WAITAOF.

use std::time::Duration;

use mooli_engine::effects::Position;
use mooli_engine::state::Conditions;
use mooli_engine::{Args, Arity, Command, Context, Engine, Error, Flags, Refusal, Result, Ticket};
use mooli_resp::Reply;

use crate::Replication;
use crate::hub::Hub;

pub const COMMANDS: &[Command] = &[
    Command::new("wait", wait)
        .summary("Waits until replicas have this connection's writes, and counts those that do.")
        .syntax("numreplicas timeout")
        .arity(Arity::Exactly(3))
        .flags(&[Flags::BLOCKING]),
    Command::new("waitaof", waitaof)
        .summary("Waits until this connection's writes are synced to the log, here or on replicas.")
        .syntax("numlocal numreplicas timeout")
        .arity(Arity::Exactly(4))
        .flags(&[Flags::BLOCKING]),
];

#[derive(Debug, thiserror::Error)]
enum WaitError {
    #[error(
        "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if \
         a replica is configured to be writable (which is not the default) writes to replicas are \
         just local and are not propagated."
    )]
    WaitOnReplica,
    #[error(
        "ERR WAITAOF cannot be used with replica instances. Please also note that writes to \
         replicas are just local and are not propagated."
    )]
    WaitaofOnReplica,
    #[error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")]
    LogIsOff,
}

impl Refusal for WaitError {}

#[derive(Clone, Copy)]
struct Goal {
    position: Position,
    replicas: usize,
    /// For WAITAOF, whether the local log is waited for too.
    local: Option<bool>,
}

/// How far a goal has been reached.
#[derive(Clone, Copy)]
struct Tally {
    replicas: usize,
    local: Option<bool>,
}

pub struct Waiter {
    goal: Goal,
    ticket: Ticket,
}

impl Goal {
    fn tally(self, engine: &Engine, hub: &Hub) -> Tally {
        let reached = hub.online_feeds().map(|feed| match self.local {
            Some(_) => feed.positions.synced,
            None => Some(feed.positions.received),
        });
        Tally {
            replicas: reached.filter(|&reached| reached >= Some(self.position)).count(),
            local: self.local.map(|_| mooli_persist::has_synced(engine, self.position)),
        }
    }

    fn is_met(self, tally: Tally) -> bool {
        tally.replicas >= self.replicas && tally.local >= self.local
    }
}

impl Tally {
    fn write(self, reply: &mut Reply) {
        if let Some(local) = self.local {
            reply.array(2);
            reply.flag(local);
        }
        reply.count(self.replicas);
    }
}

impl Hub {
    /// Takes the waiters whose goals are met. They are answered once the hub has been let go.
    pub fn take_satisfied(&mut self, engine: &Engine) -> impl FnOnce() + use<> {
        let (mut waiters, mut met) = (std::mem::take(&mut self.waiters), Vec::new());
        waiters.retain(|Waiter { goal, ticket }| {
            let tally = Some(goal.tally(engine, self)).filter(|&tally| goal.is_met(tally));
            met.extend(tally.map(|tally| (ticket.clone(), tally)));
            tally.is_none() && ticket.is_open()
        });
        self.waiters = waiters;
        move || met.iter().for_each(|(ticket, tally)| _ = ticket.finish(|reply| tally.write(reply)))
    }
}

fn wait(cx: &mut Context, mut args: Args) -> Result<()> {
    if cx.engine.state.is(Conditions::REPLICA) {
        return Err(WaitError::WaitOnReplica.into());
    }
    let replicas = args.integer()?.try_into().unwrap_or(0);
    let timeout = args.timeout_ms(cx.keyspace.now_ms())?;
    pursue(cx, Goal { position: cx.needs(), replicas, local: None }, timeout);
    Ok(())
}

fn waitaof(cx: &mut Context, mut args: Args) -> Result<()> {
    let local = args.integer_in(0..=1)? == 1;
    let replicas = args.count(0, Error::NotPositive)?;
    let timeout = args.timeout_ms(cx.keyspace.now_ms())?;
    if cx.engine.state.is(Conditions::REPLICA) {
        return Err(WaitError::WaitaofOnReplica.into());
    } else if local && !cx.keyspace.config().appendonly {
        return Err(WaitError::LogIsOff.into());
    }
    pursue(cx, Goal { position: cx.needs(), replicas, local: Some(local) }, timeout);
    Ok(())
}

fn pursue(cx: &mut Context, goal: Goal, timeout: Option<Duration>) {
    let replication = Replication::of(cx.engine);
    let mut hub = replication.hub.lock();
    let tally = goal.tally(cx.engine, &hub);
    if goal.is_met(tally) || !cx.can_block() {
        return tally.write(cx.reply);
    }
    let engine = replication.engine();
    let ticket = cx.park_for(timeout, move |reply| {
        goal.tally(&engine, &Replication::of(&engine).hub.lock()).write(reply);
    });
    hub.waiters.push(Waiter { goal, ticket: ticket.clone() });
    if tally.replicas < goal.replicas
        && !cx.engine.state.is(Conditions::CHANGING_ROLE | Conditions::REPLICA)
    {
        hub.ask_for(goal.position);
    }
    drop(hub);
    if tally.local < goal.local {
        mooli_persist::sync_until(cx.engine, move |engine| {
            let is_synced = mooli_persist::has_synced(engine, goal.position);
            let answer = Replication::of(engine).hub.lock().take_satisfied(engine);
            answer();
            is_synced || !ticket.is_open()
        });
    }
}
