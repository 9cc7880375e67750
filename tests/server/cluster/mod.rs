//! Cluster mode, with real nodes.

mod bus;
mod failover;
mod forming;
mod resharding;
mod routing;

use mooli_testkit::{Client, Cluster, Server, Value, wait_until};

use crate::program;

/// The settings of a small node that never fails by itself, unless `args` say otherwise.
fn settings<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [Cluster::STEADY, &["--io-threads", "1"], args].concat()
}

fn cluster(shards: usize, replicas: usize) -> Cluster {
    Cluster::start(&program(), shards, replicas, &settings(&[]))
}

fn node(args: &[&str]) -> Server {
    Cluster::node(&program(), &settings(args))
}

fn lone(args: &[&[&str]]) -> Cluster {
    Cluster::lone(args.iter().map(|args| node(args)))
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

/// MEET answers OK after three seconds even if it has yet to succeed or fail.
#[track_caller]
fn await_known(node: &Server, count: usize) {
    wait_until("the nodes have met", || field(node, "cluster_known_nodes") == count.to_string());
}

#[track_caller]
fn fails(reply: Value, start: &str) {
    assert!(reply.error().starts_with(start), "{reply:?}");
}
