//! A cluster client that learns where keys are from redirections alone.
//!
//! It never refreshes a route by itself, so it keeps asking a deposed primary for as long as
//! that answers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use crate::{Client, Value, wait_until};

const MAX_REDIRECTIONS: usize = 5;

/// What became of a command.
#[derive(Debug)]
pub enum Outcome {
    /// The reply, which may be an error.
    Answered(Value),
    /// It reached no node that would take it.
    Unsent,
    /// The connection failed or timed out, so it may take effect at any time.
    Unknown,
}

pub struct Router {
    nodes: Vec<SocketAddr>,
    timeout: Duration,
    clients: HashMap<SocketAddr, Client>,
    routes: HashMap<String, SocketAddr>,
    guesses: usize,
}

impl Router {
    pub fn new(nodes: Vec<SocketAddr>, timeout: Duration) -> Self {
        Self { nodes, timeout, clients: HashMap::new(), routes: HashMap::new(), guesses: 0 }
    }

    fn client(&mut self, address: SocketAddr) -> io::Result<&mut Client> {
        let client = match self.clients.entry(address) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Client::at(address)?),
        };
        client.set_timeout(self.timeout);
        Ok(client)
    }

    /// Sends a command whose words are separated by spaces, and whose second is its key.
    pub fn run(&mut self, line: &str) -> Outcome {
        let words: Vec<_> = line.split(' ').collect();
        let key = words[1];
        self.guesses += 1;
        let guess = self.nodes[self.guesses % self.nodes.len()];
        let (mut address, mut asking) = (self.routes.remove(key).unwrap_or(guess), false);
        for _ in 0..MAX_REDIRECTIONS {
            let Ok(client) = self.client(address) else { break };
            let commands = [&["ASKING"][..], &words];
            let replies = client.try_pipeline(&commands[usize::from(!asking)..]);
            let Some(reply) = replies.ok().and_then(|mut replies| replies.pop()) else {
                self.clients.remove(&address);
                return Outcome::Unknown;
            };
            let error = if reply.is_error() { reply.error() } else { "" };
            if let [kind @ ("MOVED" | "ASK"), _, target] = error.split(' ').collect::<Vec<_>>()[..]
            {
                let known = self.nodes.iter().find(|node| node.to_string() == target);
                (address, asking) = (*known.expect("a redirection names a node"), kind == "ASK");
                continue;
            }
            if !reply.is_error() && !asking {
                self.routes.insert(key.into(), address);
            }
            return Outcome::Answered(reply);
        }
        Outcome::Unsent
    }

    /// Repeats a command until it succeeds, as after a failover.
    #[track_caller]
    pub fn insist(&mut self, line: &str) -> Value {
        let mut reply = None;
        wait_until(&format!("{line} succeeds"), || {
            reply = self.try_run(line);
            reply.is_some()
        });
        reply.expect("the wait ended")
    }

    /// The reply, unless it is an error or there is none.
    pub fn try_run(&mut self, line: &str) -> Option<Value> {
        match self.run(line) {
            Outcome::Answered(reply) if !reply.is_error() => Some(reply),
            _ => None,
        }
    }
}
