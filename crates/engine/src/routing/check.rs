//! Whether a command runs on this node, checked in Redis' order.

use mooli_collections::KeyHash;

use super::{Route, Routes, Service, Slot};
use crate::client::Modes;
use crate::command::Registered;
use crate::keyspace::slot_in;
use crate::state::Conditions;
use crate::{Context, Error, Flags, Key, Keyspace, Origin, Refusal, Result, Session};

#[derive(Debug, thiserror::Error)]
pub(super) enum Misroute<'r> {
    #[error("MOVED {0} {1}")]
    Moved(Slot, &'r str),
    #[error("ASK {0} {1}")]
    Ask(Slot, &'r str),
    #[error("CROSSSLOT Keys in request don't hash to the same slot")]
    CrossSlot,
    #[error("TRYAGAIN Multiple keys request during rehashing of slot")]
    Split,
    #[error("CLUSTERDOWN Hash slot not served")]
    Unassigned,
    #[error("CLUSTERDOWN The cluster is down")]
    Down,
    #[error("CLUSTERDOWN The cluster is down and only accepts read commands")]
    DownForWrites,
    #[error("NOREPLICAS Not enough good replicas to write.")]
    TooFewReplicas,
}

impl Refusal for Misroute<'_> {}

/// Whether an error is one that cluster clients act on, so that EXEC must not reword it.
pub(crate) fn is_redirection(message: &[u8]) -> bool {
    let codes = ["MOVED ", "ASK ", "CROSSSLOT ", "TRYAGAIN ", "CLUSTERDOWN "];
    codes.iter().any(|code| message.starts_with(code.as_bytes()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Routed {
    Here,
    /// The slot is on the move, so it depends on which of the keys are here.
    IfPresent(Slot),
    Later,
}

impl Routes {
    fn moved(&self, slot: Slot, owner: u16) -> Misroute<'_> {
        Misroute::Moved(slot, &self.endpoints[usize::from(owner)])
    }

    /// Why a blocked client can no longer wait here for a key of `slot`.
    pub(super) fn refusal_to_wait(&self, slot: Slot, reads_replica: bool) -> Option<Misroute<'_>> {
        match self.slots[usize::from(slot)] {
            _ if !self.is_up => Some(Misroute::Down),
            Route::Unassigned => Some(Misroute::Unassigned),
            Route::Mine | Route::Departing | Route::Migrating(_) | Route::Importing(_) => None,
            Route::Replicated(_) if reads_replica => None,
            Route::Replicated(owner) | Route::Arriving(owner) | Route::Elsewhere(owner) => {
                Some(self.moved(slot, owner))
            }
        }
    }
}

/// The slot of the keys among these words' hashes, if there are any.
#[inline]
fn common_slot(hashes: &[KeyHash]) -> Result<Option<Slot>> {
    let mut slots = hashes.iter().filter(|hash| hash.0 != 0).map(|&hash| slot_in(hash));
    let first = slots.next();
    if slots.any(|slot| Some(slot) != first) { Err(Misroute::CrossSlot.into()) } else { Ok(first) }
}

impl Keyspace<'_> {
    /// Catches up with the routes and the lease, after the input to be run has arrived.
    #[inline]
    pub(crate) fn refresh_routing(&mut self, routes_too: bool) {
        if let Some(routing) = &self.engine.routing {
            if routes_too {
                self.routes = Some(routing.routes());
            }
            self.leased = routing.is_leased();
        }
    }

    /// Routes a call in cluster mode. `flags` and `hashes` are its own, or for EXEC those of the
    /// whole transaction.
    #[inline]
    pub(crate) fn route(
        &self,
        session: &Session,
        command: &Registered,
        flags: Flags,
        hashes: &[KeyHash],
    ) -> Result<Routed> {
        let Some(routes) = self.routes.as_deref().filter(|_| session.origin == Origin::Client)
        else {
            return Ok(Routed::Here);
        };
        let Some(slot) = common_slot(hashes)? else {
            let waits = routes.service == Service::Held && flags.contains(Flags::WRITE);
            return if waits { self.put_off() } else { Ok(Routed::Here) };
        };
        if routes.slots[usize::from(slot)] == Route::Mine
            && routes.is_up
            && routes.service == Service::Full
            && self.leased
        {
            return Ok(Routed::Here);
        }
        if routes.endpoints.is_empty() {
            return self.put_off();
        }
        Ok(self.route_unusual(routes, session, command, flags, slot)?)
    }

    /// The fate of a command on a node that does not know its part yet.
    #[cold]
    fn put_off(&self) -> Result<Routed> {
        if self.engine.state.is(Conditions::LOADING) {
            Err(Error::Loading)
        } else {
            Ok(Routed::Later)
        }
    }

    #[inline(never)]
    fn route_unusual<'r>(
        &self,
        routes: &'r Routes,
        session: &Session,
        command: &Registered,
        flags: Flags,
        slot: Slot,
    ) -> Result<Routed, Misroute<'r>> {
        let (config, route) = (self.config(), routes.slots[usize::from(slot)]);
        let (writes, is_channel) = (flags.contains(Flags::WRITE), flags.contains(Flags::PUBSUB));
        let asking = session.modes.contains(Modes::ASKING) || flags.contains(Flags::ASKING);
        let moves_keys = command.name == "migrate";
        let while_down = || match (is_channel, config.cluster_allow_reads_when_down) {
            (true, _) if config.cluster_allow_pubsubshard_when_down => Ok(()),
            (false, true) if writes => Err(Misroute::DownForWrites),
            (false, true) => Ok(()),
            _ => Err(Misroute::Down),
        };
        let routed = match route {
            Route::Unassigned => return Err(Misroute::Unassigned),
            _ if !routes.is_up
                && let Err(down) = while_down() =>
            {
                return Err(down);
            }
            _ if is_channel && route.is_in_shard() => return Ok(Routed::Here),
            Route::Replicated(_) if session.reads_replica && !writes => return Ok(Routed::Here),
            Route::Migrating(_) | Route::Importing(_) if moves_keys => Routed::Here,
            Route::Mine => Routed::Here,
            Route::Departing => return Ok(Routed::Later),
            Route::Migrating(_) => Routed::IfPresent(slot),
            Route::Importing(_) if asking && !is_channel => Routed::IfPresent(slot),
            Route::Importing(owner)
            | Route::Arriving(owner)
            | Route::Replicated(owner)
            | Route::Elsewhere(owner) => {
                return Err(routes.moved(slot, owner));
            }
        };
        match routes.service {
            Service::Held => return Ok(Routed::Later),
            Service::ReadsOnly if writes => return Err(Misroute::TooFewReplicas),
            _ if !self.leased => while_down()?,
            _ => {}
        }
        Ok(routed)
    }

    /// Sends a woken client after its key, if that is missing because its slot is moving away.
    pub(crate) fn check_still_here(&mut self, key: Key) -> Result<()> {
        let Some(routing) = &self.engine.routing else { return Ok(()) };
        let (routes, slot) = (routing.routes(), slot_in(key.hash));
        match routes.slots[usize::from(slot)] {
            Route::Migrating(target) if !self.contains(key) => {
                Err(Misroute::Ask(slot, &routes.endpoints[usize::from(target)]).into())
            }
            _ => Ok(()),
        }
    }

    /// Finishes routing a call that was [`Routed::IfPresent`], with the slot's stripe held.
    #[cold]
    pub(crate) fn check_presence(&mut self, slot: Slot, keys: &[Key]) -> Result<()> {
        let routes = self.routes.clone().expect("the call was routed");
        let missing = keys.iter().filter(|&&key| !self.contains(key)).count();
        match routes.slots[usize::from(slot)] {
            _ if missing == 0 => Ok(()),
            Route::Migrating(target) if missing == keys.len() => {
                Err(Misroute::Ask(slot, &routes.endpoints[usize::from(target)]).into())
            }
            Route::Importing(_) if keys.iter().all(|key| *key == keys[0]) => Ok(()),
            _ => Err(Misroute::Split.into()),
        }
    }
}

impl Context<'_, '_> {
    /// Checks that a script's command may run on this node, and returns the slot of its keys.
    /// Outside cluster mode there is none.
    #[inline]
    pub fn route_in_script(&mut self, words: &[&[u8]]) -> Result<Option<Slot>> {
        if self.keyspace.routes.is_none() { Ok(None) } else { self.route_words(words) }
    }

    fn route_words(&mut self, words: &[&[u8]]) -> Result<Option<Slot>> {
        let mut keys = Vec::new();
        self.command.find_keys(words, |position, _| keys.push(self.keyspace.key(words[position])));
        let hashes: Vec<_> = keys.iter().map(|key| key.hash).collect();
        let outcome =
            match self.keyspace.route(self.session, self.command, self.command.flags, &hashes) {
                Ok(Routed::Here) => Ok(()),
                Ok(Routed::IfPresent(slot)) => match self.keyspace.check_presence(slot, &keys) {
                    // The script may itself have deleted keys that were here when it started.
                    Err(_) if self.keyspace.script_slot == Some(slot) => Ok(()),
                    outcome => outcome,
                },
                Ok(Routed::Later) => Err(Misroute::Down.into()),
                Err(error) => Err(error),
            };
        outcome.map_err(|error| in_a_scripts_words(error, &self.command.full_name))?;
        common_slot(&hashes)
    }
}

#[cold]
fn in_a_scripts_words(error: Error, command: &str) -> Error {
    let attempt = match error.to_string().split(' ').next() {
        Some("MOVED" | "ASK") => "access a non local key in a cluster node",
        Some("CLUSTERDOWN") => "access a key while the cluster is down",
        Some("CROSSSLOT") => {
            return Error::other(format_args!(
                "ERR Command '{command}' in script attempted to access keys that don't hash to the same slot"
            ));
        }
        _ => return error,
    };
    Error::other(format_args!("ERR Script attempted to {attempt}"))
}
