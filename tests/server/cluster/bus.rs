//! The links between nodes: who is let in, and what a bad or slow peer costs.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use mooli_testkit::{Cluster, wait_until};

use super::{await_known, bus_port, cluster, field, lone, meet, settings};
use crate::program;

#[test]
fn the_bus_admits_only_nodes_that_share_the_secret() {
    let [right, wrong] = [["--cluster-secret", "right"], ["--cluster-secret", "wrong"]];
    let Cluster { nodes, .. } = lone(&[&right, &right, &wrong, &[], &[]]);
    let (first, locked) = (meet(&nodes[0]), meet(&nodes[4]));
    assert_eq!(nodes[4].client().run("ACL SETUSER default >password"), "OK");
    assert_eq!(nodes[1].client().run(&first), "OK");
    await_known(&nodes[0], 2);
    thread::scope(|scope| {
        for (from, meeting) in [(&nodes[2], &first), (&nodes[3], &first), (&nodes[3], &locked)] {
            scope.spawn(move || {
                from.client().run(meeting);
                assert_eq!(field(from, "cluster_known_nodes"), "1");
            });
        }
    });
    wait_until("the refusals are logged", || {
        nodes[0].output().contains("do not share a secret")
            && nodes[4].output().contains("nodes need cluster-secret")
    });
    assert_eq!(field(&nodes[0], "cluster_known_nodes"), "2");
}

#[test]
fn nonsense_on_the_bus_closes_that_link_only() {
    let cluster = cluster(2, 0);
    let bus = ("127.0.0.1", bus_port(&mut cluster.nodes[0].client()));
    let frames: [&[u8]; 4] =
        [b"\xff\xff\xff\xffj", b"\0\0\0\0?", b"\0\0\0\x02j{]", b"\0\0\0\x01p!"];
    for frame in frames {
        let (mut link, mut greeting) = (TcpStream::connect(bus).unwrap(), [0; 44]);
        link.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        link.read_exact(&mut greeting).unwrap();
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, b"");
        let proof = ring::hmac::sign(&key, &[&[1], &greeting[12..], &greeting[12..]].concat());
        link.write_all(&[&greeting, proof.as_ref()].concat()).unwrap();
        link.read_exact(&mut [0; 32]).unwrap();
        link.write_all(frame).unwrap();
        assert_eq!(link.read_to_end(&mut Vec::new()).unwrap(), 0);
    }
    assert_eq!(cluster.nodes[1].client().run("CLUSTER SETSLOT 1 STABLE"), "OK");
}

#[test]
fn a_stalled_node_costs_a_publisher_bounded_memory() {
    let cluster =
        Cluster::start(&program(), 2, 0, &settings(&["--cluster-link-sendbuf-limit", "1mb"]));
    let leader = usize::from(field(&cluster.nodes[0], "cluster_raft_leader") == cluster.ids[1]);
    cluster.nodes[1 - leader].signal(libc::SIGSTOP);
    let (mut publisher, message) = (cluster.nodes[leader].client(), "x".repeat(1 << 20));
    (0..64).for_each(|_| _ = publisher.call(&["PUBLISH", "news", &message]));
    assert!(
        field(&cluster.nodes[leader], "cluster_stats_messages_dropped").parse::<u32>().unwrap()
            > 32
    );
}

#[test]
fn a_burst_of_messages_of_any_sizes_crosses_whole_and_in_order() {
    let cluster = cluster(2, 0);
    let mut listener = cluster.nodes[1].client();
    listener.run("SUBSCRIBE news");
    let mut rng = fastrand::Rng::with_seed(1);
    let message = |number| format!("{number}{}", "x".repeat(1 << rng.u32(..17)));
    let messages: Vec<_> = (0..500).map(message).collect();
    cluster.nodes[0].client().pipeline(messages.iter().map(|text| ["PUBLISH", "news", text]));
    assert!(messages.iter().all(|text| listener.read().items() == ["message", "news", text]));
}
