//! Forms a cluster of mooli, Redis or Valkey with the commands that all three share.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;
use std::{io, thread};

use crate::{Client, Program, Server, Value, free_port, wait_until};

pub const SLOTS: usize = 16_384;
/// Each look at the slots costs a round trip to the Raft leader.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_VOTERS: usize = 5;

/// The last two only make the peers' replicas ready sooner.
const SETTINGS: &str =
    "--cluster-enabled yes --repl-diskless-sync-delay 0 --repl-ping-replica-period 1";

pub struct Cluster {
    /// As it was formed: the primaries, and then a replica for each in turn.
    pub nodes: Vec<Server>,
    pub ids: Vec<String>,
}

/// A range of slots and the nodes that hold it, the primary first.
type Holding = (RangeInclusive<usize>, Vec<usize>);

/// The reply, unless it is an error or there is none. A primary that is deposed closes its clients.
fn ask(node: &Server, line: &str) -> Option<Value> {
    let words: Vec<_> = line.split(' ').collect();
    Client::at(node.address()).ok()?.try_call(&words).ok().filter(|reply| !reply.is_error())
}

impl Cluster {
    /// A node timeout that no stall of a busy machine reaches, so that no node fails by itself.
    pub const STEADY: &[&str] = &["--cluster-node-timeout", "120000"];
    /// One for tests that wait for a failover. A replica may stall for half of it and stay listed.
    pub const WATCHFUL: &[&str] = &["--cluster-node-timeout", "6000"];

    /// A stopped server in cluster mode.
    pub fn node(program: &Program, args: &[&str]) -> Server {
        let bus_port = free_port().to_string();
        let settings = SETTINGS.split(' ').chain(["--cluster-port", &bus_port]);
        Server::stopped(program.clone(), &settings.chain(args.iter().copied()).collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn start(program: &Program, shards: usize, replicas: usize, args: &[&str]) -> Self {
        let count = shards * (1 + replicas);
        Self::form(Self::lone((0..count).map(|_| Self::node(program, args))), shards)
    }

    /// Starts the nodes without introducing them to each other.
    #[track_caller]
    pub fn lone(nodes: impl IntoIterator<Item = Server>) -> Self {
        let mut cluster = Self { nodes: Vec::new(), ids: Vec::new() };
        nodes.into_iter().for_each(|node| cluster.adopt(node));
        cluster
    }

    /// Starts a further node, without introducing it.
    #[track_caller]
    pub fn adopt(&mut self, mut node: Server) {
        node.restart();
        self.ids.push(node.client().run("CLUSTER MYID").text().to_owned());
        self.nodes.push(node);
    }

    /// Joins lone nodes, and shares the slots equally among the first `shards` of them.
    #[track_caller]
    pub fn form(self, shards: usize) -> Self {
        let mut clients: Vec<_> = self.nodes.iter().map(Server::client).collect();
        for (shard, client) in clients.iter_mut().enumerate().take(shards) {
            let (first, end) = (SLOTS * shard / shards, SLOTS * (shard + 1) / shards);
            assert_eq!(client.run(&format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1)), "OK");
        }
        let (ip, port) = (self.nodes[0].address().ip(), self.nodes[0].port());
        let bus_port = clients[0].config("cluster-port");
        let meet = format!("CLUSTER MEET {ip} {port} {bus_port}");
        // A meeting is given up after the node timeout, which may be short.
        for client in &mut clients[1..] {
            wait_until("the node has joined", || {
                client.run(&meet);
                thread::sleep(POLL_INTERVAL);
                client.run("CLUSTER NODES").text().contains(&self.ids[0])
            });
        }
        for (index, client) in clients.iter_mut().enumerate().skip(shards) {
            let replicate = format!("CLUSTER REPLICATE {}", self.ids[index % shards]);
            wait_until("a replica knows its primary", || client.run(&replicate) == "OK");
        }
        self.wait_until_whole();
        self.await_voters();
        self
    }

    /// Until mooli's founder has shared out the votes, the cluster would not survive its loss.
    fn await_voters(&self) {
        let wanted = (self.nodes.len().min(MAX_VOTERS) - 1) | 1;
        for node in &self.nodes {
            wait_until("the voters are chosen", || {
                let Some(info) = ask(node, "CLUSTER INFO") else { return false };
                let mut lines = info.text().lines();
                let voters = lines.find_map(|line| line.strip_prefix("cluster_raft_voters:"));
                voters.is_none_or(|voters| voters.split(',').count() == wanted)
            });
        }
    }

    /// What one node says about the slots, if it answers and is up.
    fn view(&self, node: &Server) -> Option<Vec<Holding>> {
        let [info, slots] = ["CLUSTER INFO", "CLUSTER SLOTS"].map(|line| ask(node, line));
        let holding = |range: &Value| {
            let [first, last, holders @ ..] = range.items() else { return None };
            let index =
                |node: &Value| self.ids.iter().position(|id| node.items()[2] == id.as_str());
            let mut holders = holders.iter().map(index).collect::<Option<Vec<_>>>()?;
            holders[1..].sort_unstable();
            Some((first.integer() as usize..=last.integer() as usize, holders))
        };
        let view = slots?.items().iter().map(holding).collect();
        info?.text().contains("cluster_state:ok").then_some(view)?
    }

    /// Waits until all nodes are up, agree about the slots, and are listed as holding some.
    #[track_caller]
    pub fn wait_until_whole(&self) {
        wait_until("the cluster is whole", || {
            thread::sleep(POLL_INTERVAL);
            let Some(view) = self.view(&self.nodes[0]) else { return false };
            let listed: BTreeSet<_> = view.iter().flat_map(|(_, holders)| holders).collect();
            listed.len() == self.nodes.len()
                && self.nodes[1..].iter().all(|node| self.view(node).as_ref() == Some(&view))
        });
    }

    /// The node that serves `slot`, according to the first that is up.
    #[track_caller]
    pub fn primary_of(&self, slot: usize) -> usize {
        let mut view = None;
        wait_until("some node is up", || {
            view = self.nodes.iter().find_map(|node| self.view(node));
            view.is_some()
        });
        let holding = view.into_iter().flatten().find(|(slots, _)| slots.contains(&slot));
        holding.expect("the slot is assigned").1[0]
    }

    #[track_caller]
    pub fn slot_of(&self, key: &str) -> usize {
        self.nodes[0].client().call(&["CLUSTER", "KEYSLOT", key]).integer() as usize
    }

    /// Moves a slot key by key, as `valkey-cli --cluster reshard` does.
    #[track_caller]
    pub fn move_slot(&self, slot: usize, to: usize) {
        self.try_move_slot(slot, self.primary_of(slot), to).unwrap();
    }

    /// Like [`Self::move_slot`]. After a failure, a further call carries on.
    pub fn try_move_slot(&self, slot: usize, from: usize, to: usize) -> io::Result<()> {
        let call = |node: usize, line: String, keys: &[Value]| {
            let words = line.split(' ').map(str::as_bytes).chain(keys.iter().map(Value::bytes));
            match self.nodes[node].client().try_call(&words.collect::<Vec<_>>())? {
                Value::Error(error) => Err(io::Error::other(format!("{line}: {error}"))),
                reply => Ok(reply),
            }
        };
        let set = |node: usize, state: &str, other: usize| {
            call(node, format!("CLUSTER SETSLOT {slot} {state} {}", self.ids[other]), &[]).map(drop)
        };
        set(to, "IMPORTING", from)?;
        set(from, "MIGRATING", to)?;
        let (ip, port) = (self.nodes[to].address().ip(), self.nodes[to].port());
        while let keys @ [_, ..] =
            call(from, format!("CLUSTER GETKEYSINSLOT {slot} 10"), &[])?.items()
        {
            // The key's place, between two spaces, is left empty.
            call(from, format!("MIGRATE {ip} {port}  0 60000 REPLACE KEYS"), keys)?;
        }
        set(to, "NODE", to)?;
        set(from, "NODE", to)
    }

    /// Asks the owner of these slots to move them atomically, and returns its reply.
    #[track_caller]
    pub fn start_migration(&self, slots: RangeInclusive<usize>, to: usize) -> Value {
        let from = self.primary_of(*slots.start());
        self.try_start_migration(slots, from, to).expect("the owner answers")
    }

    pub fn try_start_migration(
        &self,
        slots: RangeInclusive<usize>,
        from: usize,
        to: usize,
    ) -> io::Result<Value> {
        let (first, last) = slots.into_inner();
        let line = format!("CLUSTER MIGRATESLOTS SLOTSRANGE {first} {last} NODE {}", self.ids[to]);
        self.nodes[from].client().try_call(&line.split(' ').collect::<Vec<_>>())
    }

    /// Waits for the atomic migrations of a node, and returns the state that each ended in,
    /// newest first.
    #[track_caller]
    pub fn await_migrations(&self, node: usize) -> Vec<String> {
        let mut states = Vec::new();
        wait_until("the migrations have ended", || {
            thread::sleep(POLL_INTERVAL);
            let Some(jobs) = ask(&self.nodes[node], "CLUSTER GETSLOTMIGRATIONS") else {
                return false;
            };
            states = jobs.items().iter().map(|job| job.field("state").text().to_owned()).collect();
            states.iter().all(|state| ["success", "failed", "cancelled"].contains(&state.as_str()))
        });
        states
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.nodes.iter().map(Server::address).collect()
    }
}
