//! Starting a cluster, joining and leaving it, and the file in which a node keeps its place.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use mooli_testkit::{Client, Cluster, reserve_port, wait_until};

use super::{await_known, fails, field, lone, meet, node, settings};
use crate::{program, refusal};

#[test]
fn nodes_leave_and_come_back_but_two_clusters_never_merge() {
    let Cluster { nodes, ids } = lone(&[&[], &[], &[], &[]]);
    for (from, to) in [(0, 1), (2, 3)] {
        assert_eq!(nodes[from].client().run(&meet(&nodes[to])), "OK");
        [from, to].iter().for_each(|&at| await_known(&nodes[at], 2));
    }
    fails(nodes[0].client().run(&meet(&nodes[2])), "ERR The nodes belong to different clusters");

    let leaving = 2 + usize::from(field(&nodes[2], "cluster_raft_leader") == ids[3]);
    let staying = &nodes[5 - leaving];
    assert_eq!(staying.client().run(&format!("CLUSTER FORGET {}", ids[leaving])), "OK");
    assert_eq!(nodes[leaving].client().run("CLUSTER RESET"), "OK");
    wait_until("the other has been elected", || {
        field(staying, "cluster_raft_leader") == ids[5 - leaving]
    });
    assert_eq!(staying.client().run("CLUSTER ADDSLOTS 7"), "OK");

    let mut mover = nodes[leaving].client();
    assert_eq!(
        [mover.run("CLUSTER ADDSLOTS 7"), nodes[0].client().run("CLUSTER ADDSLOTS 7")],
        ["OK", "OK"]
    );
    fails(mover.run(&meet(&nodes[0])), "ERR Slot 7 is already busy");
    assert_eq!([mover.run("CLUSTER FLUSHSLOTS"), mover.run(&meet(&nodes[0]))], ["OK", "OK"]);
    await_known(&nodes[1], 3);
}

#[test]
fn a_file_of_version_1_is_read_and_others_are_refused() {
    let mut node = node(&[]);
    let (path, fixture) = (node.dir().join("nodes.conf"), include_str!("nodes-v1.conf"));
    let redis = "07c37dfeb235213a872192d90877d0cd55635b91 :0@0 myself,master - 0 0 0 connected\n";
    let newer = fixture.replace("\"version\":1", "\"version\":2");
    for (text, complaint) in
        [(redis, "perhaps Redis'"), (&newer, "version 2"), (&fixture[..200], "damaged")]
    {
        fs::write(&path, text).unwrap();
        assert!(
            node.try_restart().is_err() && node.output().contains(complaint),
            "{}",
            node.output()
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    fs::write(&path, fixture).unwrap();
    node.restart();
    wait_until("it serves its slots", || node.client().run("SET foo 1") == "OK");
    assert!(node.client().run("CLUSTER NODES").text().contains(" connected 0-16383"));

    let shared = [
        "--cluster-enabled",
        "yes",
        "--cluster-port",
        "1",
        "--cluster-config-file",
        path.to_str().unwrap(),
    ];
    assert!(refusal(&shared).contains("another node is using it"));
}

#[test]
fn one_command_starts_a_cluster_and_later_resumes_it() {
    // The system never hands out ports as low as these and the bus's by itself.
    let reserve =
        |port: &u16| [0, 1, 10_000, 10_001].iter().all(|step| reserve_port(port + step).is_ok());
    let port = std::iter::repeat_with(|| fastrand::u16(10_000..20_000)).find(reserve).unwrap();
    let dir = tempfile::tempdir().unwrap();
    for count in 1..=2 {
        let mut up = Command::new(program().path());
        up.args(["cluster", "up", "--shards", "2", "--replicas", "0", "--port", &port.to_string()])
            .args(settings(&[]));
        let mut up = up.current_dir(&dir).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(up.stdout.take().unwrap()).lines();
        let is_up = lines.any(|line| line.unwrap().starts_with("The cluster is up"));
        let reply = Client::tcp(port).and_then(|mut client| client.try_call(&["INCR", "bar"]));
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&up),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        assert!(up.wait().unwrap().success() && is_up);
        assert_eq!(reply.unwrap().integer(), count);
        assert!(Client::tcp(port).is_err());
    }
}
