//! The life of a cluster, managed by an unmodified `valkey-cli --cluster`.

use std::process::Command;

use mooli_testkit::{Cluster, Program, wait_until};

use crate::mooli;

const KEYS: usize = 2000;

fn attempt(arguments: &str) -> (bool, String) {
    let output = Command::new("timeout")
        .arg("120")
        .arg(Program::peer("valkey", "cli").path())
        .args(["--cluster-yes", "--cluster"])
        .args(arguments.split(' '))
        .output()
        .expect("coreutils' timeout is installed");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.success(), text)
}

#[track_caller]
fn manage(arguments: &str) -> String {
    let (succeeded, output) = attempt(arguments);
    // It exits with 0 even after an atomic migration has failed.
    assert!(succeeded && !output.contains("failed"), "{arguments}:\n{output}");
    output
}

fn slots_of(cluster: &Cluster, node: usize) -> i64 {
    let ranges = cluster.nodes[node].client().run("CLUSTER SLOTS");
    let ranges = ranges.items().iter().map(|range| range.items());
    let own = ranges.filter(|range| range[2].items()[2] == cluster.ids[node].as_str());
    own.map(|range| range[1].integer() - range[0].integer() + 1).sum()
}

#[test]
#[ignore = "needs valkey-cli: run scripts/test-peers"]
fn valkey_cli_grows_repairs_and_shrinks_a_cluster() {
    let node = || Cluster::node(&mooli(), Cluster::STEADY);
    let mut cluster = Cluster::lone([(); 6].map(|()| node()));
    let addresses: Vec<_> = cluster.addresses().iter().map(ToString::to_string).collect();
    let seed = &addresses[0];
    manage(&format!("create {} --cluster-replicas 1", addresses.join(" ")));
    cluster.wait_until_whole();
    let mut router = super::router(&cluster);
    (0..KEYS).for_each(|key| assert!(router.try_run(&format!("SET {key} {key}")).is_some()));
    let check = || {
        let report = manage(&format!("check {seed} --cluster-search-multiple-owners"));
        assert!(report.contains(&format!("[OK] {KEYS} keys")), "{report}");
    };
    check();

    cluster.adopt(node());
    let (first, new) = (cluster.ids[0].clone(), cluster.ids[6].clone());
    manage(&format!("add-node {} {seed}", cluster.nodes[6].address()));
    wait_until("all know the new node", || {
        cluster.nodes.iter().all(|node| node.client().run("CLUSTER NODES").text().contains(&new))
    });
    let reshard = |from: &str, to: &str, slots: i64, how: &str| {
        let ends = format!("--cluster-from {from} --cluster-to {to}");
        manage(&format!("reshard {seed} {ends} --cluster-slots {slots}{how}"));
    };
    let atomically = " --cluster-use-atomic-slot-migration";
    reshard(&first, &new, 20, "");
    cluster.wait_until_whole();
    assert_eq!(slots_of(&cluster, 6), 20);
    manage(&format!("rebalance {seed}{atomically}"));
    cluster.wait_until_whole();
    reshard(&first, &new, 20, atomically);
    cluster.wait_until_whole();
    manage(&format!("rebalance {seed} --cluster-threshold 0.1"));
    cluster.wait_until_whole();
    assert_eq!(slots_of(&cluster, 6), 4096);

    // A reshard that was interrupted.
    let slot = cluster.slot_of("0");
    let owner = cluster.primary_of(slot);
    let other = if owner == 0 { 1 } else { 0 };
    for (node, state, peer) in [(other, "IMPORTING", owner), (owner, "MIGRATING", other)] {
        let mark = format!("CLUSTER SETSLOT {slot} {state} {}", cluster.ids[peer]);
        assert_eq!(cluster.nodes[node].client().run(&mark), "OK");
    }
    assert!(!attempt(&format!("check {seed}")).0);
    manage(&format!("fix {seed}"));
    cluster.wait_until_whole();
    assert_eq!(cluster.primary_of(slot), other);

    reshard(&new, &first, slots_of(&cluster, 6), atomically);
    wait_until("the emptied node has no slots", || slots_of(&cluster, 6) == 0);
    manage(&format!("del-node {seed} {new}"));
    cluster.nodes.pop();
    cluster.wait_until_whole();
    wait_until("all have forgotten it", || {
        cluster.nodes.iter().all(|node| !node.client().run("CLUSTER NODES").text().contains(&new))
    });
    check();
    for key in 0..KEYS {
        assert_eq!(router.try_run(&format!("GET {key}")).unwrap().text(), key.to_string());
    }
}
