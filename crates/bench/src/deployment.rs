//! One contender's servers for a group of rows. They share a core, and the CPU time of all counts.

use std::time::{Duration, Instant};

use mooli_testkit::Server;

use crate::contender::{Contender, wait_for_saves};
use crate::workloads::Group;
use crate::{Result, system};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Single,
    /// One server, with a port for TLS.
    Tls,
    /// A primary and a replica.
    Standby,
    Cluster {
        shards: usize,
        replicas: usize,
    },
}

pub struct Deployment {
    /// The first takes the commands.
    pub nodes: Vec<Server>,
    layout: Layout,
}

impl Deployment {
    /// Starts the servers and loads the group's data.
    pub fn start(contender: &Contender, group: &Group) -> Result<Self> {
        let settings = if contender.is_peer { group.peer_settings } else { group.mooli_settings };
        let nodes = match group.layout {
            Layout::Single => vec![contender.start(settings)?],
            Layout::Tls => vec![contender.start_with_tls(settings)?],
            Layout::Standby => {
                let settings = format!("{settings} --repl-diskless-sync-delay 0");
                let (primary, replica) = (contender.start(&settings)?, contender.start(&settings)?);
                replica.follow(&primary);
                vec![primary, replica]
            }
            Layout::Cluster { shards, replicas } => {
                contender.start_cluster(shards, replicas, settings)?.nodes
            }
        };
        let deployment = Self { nodes, layout: group.layout };
        for fill in group.data {
            fill.load(&deployment.nodes[0])?;
        }
        deployment.catch_up();
        wait_for_saves(&deployment.nodes[0]);
        Ok(deployment)
    }

    /// Waits until a standby has applied every write, and returns how long that took.
    pub fn catch_up(&self) -> Duration {
        let started = Instant::now();
        if self.layout == Layout::Standby {
            self.nodes[1].catch_up(&self.nodes[0]);
        }
        started.elapsed()
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        system::cpu_time_of(&self.nodes)
    }
}
