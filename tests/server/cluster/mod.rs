//! Cluster mode, with real nodes.

mod bus;
mod failover;
mod forming;
mod resharding;
mod routing;

use mooli_testkit::{Client, Cluster, Server, Value};

use crate::program;

const QUICK: &[&str] = &["--cluster-node-timeout", "2000", "--io-threads", "1"];

fn cluster(shards: usize, replicas: usize) -> Cluster {
    Cluster::start(&program(), shards, replicas, QUICK)
}

fn lone(args: &[&[&str]]) -> Cluster {
    Cluster::lone(args.iter().map(|args| Cluster::node(&program(), &[QUICK, args].concat())))
}

fn bus_port(client: &mut Client) -> u16 {
    client.config("cluster-port").parse().unwrap()
}

/// The MEET that names `node`.
fn meet(node: &Server) -> String {
    format!("CLUSTER MEET 127.0.0.1 {} {}", node.port(), bus_port(&mut node.client()))
}

fn field(node: &Server, name: &str) -> String {
    node.client().run("CLUSTER INFO").line(name).into()
}

#[track_caller]
fn fails(reply: Value, start: &str) {
    assert!(reply.error().starts_with(start), "{reply:?}");
}
