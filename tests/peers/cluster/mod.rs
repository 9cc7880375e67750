//! A cluster as stock tools and client libraries meet it.

mod libraries;
mod tools;

use std::time::{Duration, Instant};

use mooli_testkit::{Cluster, Router, wait_until};

use crate::mooli;

const NODE_TIMEOUT: Duration = Duration::from_secs(1);
const SETTINGS: &[&str] = &["--cluster-node-timeout", "1000"];

pub fn start(shards: usize, replicas: usize) -> Cluster {
    Cluster::start(&mooli(), shards, replicas, SETTINGS)
}

#[test]
#[ignore = "measures time: run scripts/test-peers"]
fn writes_resume_within_the_node_timeout_and_a_second() {
    let mut cluster = start(1, 2);
    let mut router = Router::new(cluster.addresses(), NODE_TIMEOUT);
    for round in 1..=4 {
        wait_until("a write succeeds", || router.try_run(&format!("SET key {round}")).is_some());
        let (primary, killed) = (cluster.primary_of(0), Instant::now());
        cluster.nodes[primary].kill();
        wait_until("writes resume", || router.try_run("SET other 1").is_some());
        let outage = killed.elapsed();
        println!("writes resumed after {outage:.2?}");
        assert!(outage < NODE_TIMEOUT + Duration::from_secs(1), "{outage:?}");
        let heir = &cluster.nodes[cluster.primary_of(0)];
        assert_eq!(heir.client().run("GET key").text(), round.to_string());
        cluster.nodes[primary].restart();
        cluster.wait_until_whole();
    }
}
