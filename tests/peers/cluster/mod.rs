//! A cluster as stock tools and client libraries meet it.

mod libraries;
mod tools;

use std::time::Duration;

use mooli_testkit::{Cluster, Router};

use crate::mooli;

fn router(cluster: &Cluster) -> Router {
    Router::new(cluster.addresses(), Duration::from_secs(60))
}

/// How soon they do is for `scripts/bench cluster` to say.
#[test]
#[ignore = "waits for several failovers: run scripts/test-peers"]
fn writes_resume_after_each_loss_of_the_primary() {
    let mut cluster = Cluster::start(&mooli(), 1, 2, Cluster::WATCHFUL);
    let mut router = router(&cluster);
    for round in 1..=4 {
        router.insist(&format!("SET key {round}"));
        let primary = cluster.primary_of(0);
        cluster.nodes[primary].kill();
        router.insist("SET other 1");
        assert_eq!(router.insist("GET key").text(), round.to_string());
        cluster.nodes[primary].restart();
        cluster.wait_until_whole();
    }
}
