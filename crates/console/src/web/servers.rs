//! Connections to the server, or to the nodes of its cluster.

use std::collections::HashMap;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde::Deserialize;

use super::http::Refusal;
use crate::client::{
    Address, Connection, MAX_REDIRECTS, Redirect, Target, Value, Words, runs_script, words,
};

/// Where a request wants its commands to run.
#[derive(Clone, Default, Deserialize)]
pub struct Place {
    #[serde(default)]
    pub database: u32,
    /// A cluster node's address. Without one, the server that the console was started for.
    pub node: Option<String>,
}

pub struct Servers {
    pub seed: Target,
    /// The only other addresses that the page may name, since they are sent the password.
    pub nodes: Mutex<Vec<Address>>,
    /// One idle connection for each node, and its database.
    idle: Mutex<HashMap<Address, (u32, Connection)>>,
}

/// A connection in use.
pub struct Link {
    pub connection: Connection,
    /// Whether each command or transaction must follow ASKING.
    asking: bool,
}

impl Link {
    pub fn pipeline(&mut self, commands: &[Words]) -> Result<Vec<Value>> {
        if !self.asking {
            return Ok(self.connection.pipeline(commands)?);
        }
        let asked = commands.iter().flat_map(|command| [words!["ASKING"], command.clone()]);
        Ok(self
            .connection
            .pipeline(&Vec::from_iter(asked))?
            .into_iter()
            .skip(1)
            .step_by(2)
            .collect())
    }

    /// The replies to queueing the commands, and then to EXEC.
    pub fn transaction(&mut self, commands: &[Words]) -> Result<Vec<Value>> {
        self.pipeline(&[words!["MULTI"]])?.remove(0).ok()?;
        Ok(self.connection.pipeline(&[commands, &[words!["EXEC"]]].concat())?)
    }
}

impl Servers {
    pub fn new(seed: Target) -> Self {
        Self { seed, nodes: Mutex::default(), idle: Mutex::default() }
    }

    /// Runs commands that all concern one slot, or none.
    pub fn run(&self, place: &Place, commands: &[Words]) -> Result<Vec<Value>> {
        self.follow(place, commands, |link| link.pipeline(commands))
    }

    /// Does `work`, and does it again wherever a reply to its `commands` redirects to. A script
    /// can word its error as a redirection, so that is followed only to a known node.
    pub fn follow(
        &self,
        place: &Place,
        commands: &[Words],
        mut work: impl FnMut(&mut Link) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let (mut target, mut asking) = (self.target(place)?, false);
        let has_script = commands.iter().any(|command| runs_script(command));
        for _ in 0..MAX_REDIRECTS {
            let replies = self.lend(&target, asking, &mut work)?;
            let redirect = replies.iter().find_map(|reply| Redirect::of(reply, &target.address));
            match redirect.filter(|to| !has_script || self.nodes.lock().contains(&to.address)) {
                Some(redirect) => (target, asking) = (target.at(redirect.address), redirect.asking),
                None => return Ok(replies),
            }
        }
        bail!("the cluster's nodes disagree about who has the key")
    }

    /// Does `work` on exactly the node named.
    pub fn on<T>(&self, place: &Place, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        self.lend(&self.target(place)?, false, work)
    }

    fn target(&self, place: &Place) -> Result<Target, Refusal> {
        let seed = Target { database: place.database, ..self.seed.clone() };
        let Some(node) = &place.node else { return Ok(seed) };
        let known = Address::parse(node).filter(|address| self.nodes.lock().contains(address));
        let refusal = || Refusal::new(403, "That address is not a node of this cluster.");
        known.map(|address| seed.at(address)).ok_or_else(refusal)
    }

    /// After a failure the connection is dropped, so none is reused in an unknown state.
    fn lend<T>(
        &self,
        target: &Target,
        asking: bool,
        work: impl FnOnce(&mut Link) -> Result<T>,
    ) -> Result<T> {
        let idle = self.idle.lock().remove(&target.address);
        let idle = idle.filter(|(database, _)| *database == target.database);
        let alive = idle.and_then(|(_, mut idle)| idle.call(words!["PING"]).ok().map(|_| idle));
        let connection = alive.map_or_else(|| Connection::open(target), Ok)?;
        let mut link = Link { connection, asking };
        let outcome = work(&mut link)?;
        self.idle.lock().insert(target.address.clone(), (target.database, link.connection));
        Ok(outcome)
    }
}
