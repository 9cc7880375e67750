//! The thread that changes the server's role and, in between, follows the primary.
//!
//! One thread does both so that no change finds a batch of the stream half applied. A command
//! could not wait for that batch itself: it may hold stripes that the batch needs.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mooli_engine::Engine;
use mooli_engine::client::Class;
use mooli_engine::snapshot::Cut;
use mooli_engine::state::Conditions;

use crate::control::{Link, Order};
use crate::history::{BlankStart, History, random_id};
use crate::replica::{self, Broken};
use crate::{Replication, TICK, at_cut};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
const UNBLOCKED: &str =
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";

pub fn run(engine: &Engine) {
    let (replication, mut retry) = (Replication::of(engine), FIRST_RETRY);
    while !replication.has_ended(engine) {
        let mut control = replication.control.lock();
        let order = replication.order.load(Ordering::Acquire);
        let may_link = !control.fenced && !matches!(control.link, Link::Stopped(_));
        match control.primary.clone() {
            _ if control.is_loaded && control.done < order => {
                drop(control);
                at_cut(engine, |cut| replication.change_role(engine, cut));
                retry = FIRST_RETRY;
            }
            Some(primary) if control.is_loaded && may_link => {
                replication.set_link(engine, &mut control, Link::Connecting);
                drop(control);
                let Err(broken) = replica::follow(engine, &primary, order);
                retry = replication.recover(engine, broken, order, retry);
            }
            _ => _ = replication.control_changed.wait_for(&mut control, TICK),
        }
    }
}

impl Replication {
    /// Deals with the end of a link, and returns the pause after the next failure.
    fn recover(&self, engine: &Engine, broken: Broken, order: u64, retry: Duration) -> Duration {
        self.received.store(0, Ordering::Release);
        let mut control = self.control.lock();
        let mut pause = if control.is_linked() { FIRST_RETRY } else { retry };
        if self.order.load(Ordering::Acquire) != order || self.has_ended(engine) {
            self.set_link(engine, &mut control, Link::Down);
            return pause;
        }
        let message = broken.to_string();
        let is_news = control.link_error.replace(message.clone()).as_ref() != Some(&message);
        let link = match broken {
            // Nobody can repeat REPLICAOF here. A full sync follows, after the longest pause.
            Broken::Stopped(_) if control.managed => {
                tracing::error!("Replication has failed: {message}");
                pause = LONGEST_RETRY;
                Link::Down
            }
            Broken::Stopped(stop) => {
                tracing::error!("Replication has stopped: {message}");
                Link::Stopped(stop)
            }
            Broken::Io(_) => {
                if is_news {
                    tracing::warn!("No link with the primary: {message}");
                }
                Link::Down
            }
        };
        self.set_link(engine, &mut control, link);
        if control.failover.take().is_some() {
            tracing::warn!("FAILOVER was abandoned: {message}");
            self.give(engine, control, Order::Promote, None);
        } else {
            self.control_changed.wait_for(&mut control, pause);
        }
        LONGEST_RETRY.min(pause * 2)
    }

    fn change_role(self: &Arc<Self>, engine: &Engine, cut: &mut Cut) {
        let mut control = self.control.lock();
        match (&control.primary, &control.wanted) {
            (None, Some(_)) => self.step_down(engine),
            (Some(_), None) => self.record(engine, cut, control.managed),
            _ => {}
        }
        if control.primary.is_some() != control.wanted.is_some() {
            cut.void_leases();
        }
        match &control.wanted {
            _ if control.fenced => {}
            Some(primary) => tracing::info!("Now a replica of {primary}"),
            None => tracing::info!("Now a primary"),
        }
        control.primary = control.wanted.clone();
        control.done = self.order.load(Ordering::Acquire);
        control.link_error = None;
        self.set_link(engine, &mut control, Link::Down);
        for ticket in control.tickets.drain(..) {
            ticket.finish(|reply| reply.ok());
        }
        self.control_changed.notify_all();
    }

    /// Ends the waits that only a primary could satisfy. Replies that are held for a required
    /// replica may be about writes that will be lost, so they never leave.
    fn step_down(&self, engine: &Engine) {
        let unconfirmed = self.safe.load(Ordering::Acquire) < engine.effects.head();
        for client in engine.clients.list() {
            if unconfirmed && client.class() != Class::Replica {
                engine.clients.kill(&client);
            } else if let Some(ticket) = client.ticket().filter(|ticket| ticket.can_time_out()) {
                ticket.finish(|reply| reply.error(UNBLOCKED));
            }
        }
        self.stop_recording(engine);
    }

    /// Makes sure that a primary's writes go into the stream.
    pub(crate) fn keep_history(&self, engine: &Engine, cut: &mut Cut) {
        let control = self.control.lock();
        if control.primary.is_none() && !self.hub.lock().history.is_kept {
            Self::of(engine).record(engine, cut, control.managed);
        }
    }

    /// Starts a stream of this server's own, which continues the one so far.
    pub(crate) fn record(self: &Arc<Self>, engine: &Engine, cut: &mut Cut, managed: bool) {
        let mut hub = self.hub.lock();
        let id = hub.blank_start.as_ref().map_or_else(random_id, BlankStart::new_id);
        hub.branch(id);
        hub.mark(cut.position);
        cut.attach(self.clone());
        engine.effects.carry_messages(!managed);
    }

    fn stop_recording(&self, engine: &Engine) {
        engine.effects.carry_messages(false);
        engine.effects.detach(self);
    }

    /// Frees the backlog of a primary that has no replicas, unless a script is in the way.
    pub(crate) fn drop_history(&self, engine: &Engine) {
        let _ = engine.cut(|_| {
            let mut hub = self.hub.lock();
            let is_unused = hub.feeds.is_empty() && !hub.has_requirements();
            let offset = hub.backlog.end();
            if is_unused && !engine.state.is(Conditions::REPLICA) {
                hub.restart(History::unkept(), offset);
                drop(hub);
                self.stop_recording(engine);
            }
        });
    }
}
