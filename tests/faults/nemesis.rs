//! The faults, one after another. The next often begins before the cluster has recovered.
//!
//! With a node timeout this short, a busy machine adds failovers of its own at any time.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mooli_testkit::{Client, Cluster, SLOTS, wait_until};

use crate::network::Network;
use crate::registers::{TAGS, tag};
use crate::{NODE_TIMEOUT, NODES, SHARDS};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillPrimary,
    /// Any two, which may be a whole shard.
    KillTwo,
    RestartAtOnce,
    Pause,
    /// Cuts a primary off until a replica has taken its place.
    DeposePrimary,
    /// Two random groups, possibly with nodes that still reach both.
    Partition,
    MoveSlotByKeys,
    MoveSlotAtomically,
    /// One end of an atomic migration is killed, paused or cut off within milliseconds of its start.
    InterruptMigration,
}

impl Fault {
    pub const ALL: [Self; 9] = [
        Self::KillPrimary,
        Self::KillTwo,
        Self::RestartAtOnce,
        Self::Pause,
        Self::DeposePrimary,
        Self::Partition,
        Self::MoveSlotByKeys,
        Self::MoveSlotAtomically,
        Self::InterruptMigration,
    ];
}

pub struct Nemesis<'a> {
    cluster: &'a mut Cluster,
    network: &'a Network,
    rng: Rng,
    /// The slots that clients use.
    busy_slots: Vec<usize>,
}

impl<'a> Nemesis<'a> {
    pub fn new(cluster: &'a mut Cluster, network: &'a Network, rng: Rng) -> Self {
        let busy_slots = (0..TAGS).map(|number| cluster.slot_of(&tag(number))).collect();
        Self { cluster, network, rng, busy_slots }
    }

    pub fn inflict(&mut self, faults: &[Fault]) {
        let started = Instant::now();
        for (number, &fault) in faults.iter().enumerate() {
            thread::sleep(NODE_TIMEOUT.mul_f64(self.rng.f64() / 2.0));
            println!("{:7.2} s: fault {}, {fault:?}", started.elapsed().as_secs_f64(), number + 1);
            self.one(fault);
            if self.rng.bool() {
                self.cluster.wait_until_whole();
            }
        }
        self.cluster.wait_until_whole();
    }

    fn one(&mut self, fault: Fault) {
        let slot = self.busy_slots[self.rng.usize(..self.busy_slots.len())];
        let mut nodes: Vec<_> = (0..NODES).collect();
        self.rng.shuffle(&mut nodes);
        match fault {
            Fault::KillPrimary => self.kill(&[self.cluster.primary_of(slot)]),
            Fault::KillTwo => self.kill(&nodes[..2]),
            Fault::RestartAtOnce => {
                let primary = self.cluster.primary_of(slot);
                self.cluster.nodes[primary].kill();
                self.cluster.nodes[primary].restart();
            }
            Fault::Pause => self.pause(nodes[0]),
            Fault::DeposePrimary => self.depose(slot),
            Fault::Partition => {
                let (one, rest) = nodes.split_at(self.rng.usize(1..=NODES / 2));
                let other = &rest[self.rng.usize(..rest.len() - 1)..];
                self.partition(one, other);
            }
            Fault::MoveSlotByKeys => self.move_by_keys(slot),
            Fault::MoveSlotAtomically => {
                let (source, _) = self.start_migration(slot);
                println!("{:>11}{}", "", self.cluster.await_migrations(source).join(", "));
            }
            Fault::InterruptMigration => {
                let ends = self.start_migration(slot);
                let victim = if self.rng.bool() { ends.0 } else { ends.1 };
                thread::sleep(Duration::from_micros(self.rng.u64(..20_000)));
                match self.rng.u8(..3) {
                    0 => self.kill(&[victim]),
                    1 => self.pause(victim),
                    _ => self.partition(&[victim], &all_but(victim)),
                }
            }
        }
    }

    /// Sometimes too short for a failover, and sometimes just long enough.
    fn linger(&mut self) {
        thread::sleep(NODE_TIMEOUT.mul_f64(0.25 + 2.25 * self.rng.f64()));
    }

    fn kill(&mut self, victims: &[usize]) {
        victims.iter().for_each(|&node| self.cluster.nodes[node].kill());
        self.linger();
        victims.iter().for_each(|&node| self.cluster.nodes[node].restart());
    }

    fn pause(&mut self, node: usize) {
        self.cluster.nodes[node].signal(libc::SIGSTOP);
        self.linger();
        self.cluster.nodes[node].signal(libc::SIGCONT);
    }

    fn partition(&mut self, one: &[usize], other: &[usize]) {
        self.network.cut(one, other, || self.linger());
    }

    fn depose(&mut self, slot: usize) {
        self.cluster.wait_until_whole();
        let primary = self.cluster.primary_of(slot);
        let others = all_but(primary);
        let (witness, id) =
            (self.cluster.nodes[others[0]].address(), self.cluster.ids[primary].clone());
        self.network.cut(&[primary], &others, || {
            // None takes over if it was delisted an instant before the cut.
            let started = Instant::now();
            wait_until("a replica has taken over", || {
                let Ok(ranges) =
                    Client::at(witness).and_then(|mut it| it.try_call(&["CLUSTER", "SLOTS"]))
                else {
                    return false;
                };
                let mut owners = ranges.items().iter().map(|range| &range.items()[2].items()[2]);
                thread::sleep(NODE_TIMEOUT / 10);
                owners.all(|owner| *owner != id.as_str()) || started.elapsed() > 10 * NODE_TIMEOUT
            });
            self.linger();
        });
    }

    /// A slot that never moves, of a shard that lacks `slot`, once nothing else is going on.
    fn destination(&mut self, slot: usize) -> usize {
        (0..NODES).for_each(|node| _ = self.cluster.await_migrations(node));
        let mut others = Vec::new();
        wait_until("the primaries hold still", || {
            self.cluster.wait_until_whole();
            let source = self.cluster.primary_of(slot);
            others = (0..SHARDS).map(|shard| shard * SLOTS / SHARDS).collect();
            others.retain(|&fixed| self.cluster.primary_of(fixed) != source);
            others.len() < SHARDS
        });
        others[self.rng.usize(..others.len())]
    }

    /// After a failover, the move goes on between the new primaries.
    fn move_by_keys(&mut self, slot: usize) {
        let destination = self.destination(slot);
        wait_until("the slot has moved", || {
            self.cluster.wait_until_whole();
            let [source, target] = [slot, destination].map(|slot| self.cluster.primary_of(slot));
            let attempt = || self.cluster.try_move_slot(slot, source, target);
            source == target || attempt().inspect_err(|error| println!("{error}")).is_ok()
        });
    }

    fn start_migration(&mut self, slot: usize) -> (usize, usize) {
        let mut ends = [0; 2];
        wait_until("a migration has started", || {
            ends = [slot, self.destination(slot)].map(|slot| self.cluster.primary_of(slot));
            let reply = self.cluster.try_start_migration(slot..=slot, ends[0], ends[1]);
            reply.is_ok_and(|reply| reply == "OK")
        });
        ends.into()
    }
}

fn all_but(node: usize) -> Vec<usize> {
    (0..NODES).filter(|&other| other != node).collect()
}
