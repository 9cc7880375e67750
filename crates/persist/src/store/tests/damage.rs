//! Torn tails, changed bytes, and files that do not belong together.

use super::*;

const SEGMENT: &str = "dump.rdb.000001.log";

/// A disk with one open segment, and that segment without its reserved space.
fn logged(transactions: usize, synced: bool) -> (SimulatedDisk, Vec<u8>) {
    let disk = SimulatedDisk::default();
    let mut node = Node::start(&disk, true).unwrap();
    for _ in 0..transactions {
        node.write(1);
        if synced {
            node.sync().unwrap();
        }
    }
    let mut bytes = disk.read(SEGMENT);
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1);
    (disk, bytes)
}

fn with_segment(disk: &SimulatedDisk, bytes: &[u8]) -> SimulatedDisk {
    let disk = disk.after_kill();
    disk.write(SEGMENT, bytes);
    disk
}

#[test]
fn a_tail_cut_or_zeroed_anywhere_loses_only_the_unfinished_write() {
    let (disk, bytes) = logged(2, true);
    let first_end = 52 + 24 + transaction(0).len();
    for len in 52..bytes.len() {
        let expected = if len < first_end { 0 } else { 2 };
        let zeroed = [&bytes[..len], &[0; 900]].concat();
        for tail in [&bytes[..len], &zeroed] {
            assert_eq!(found(&with_segment(&disk, tail)).unwrap(), expected, "at {len}");
        }
    }
}

#[test]
fn noise_after_the_last_write_is_dropped() {
    let (disk, bytes) = logged(2, true);
    assert_eq!(found(&with_segment(&disk, &[&bytes[..], &[0xab; 100]].concat())).unwrap(), 4);
}

#[test]
fn any_changed_byte_stops_the_start_even_in_the_last_unsynced_write() {
    let (disk, bytes) = logged(2, false);
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x40;
        let error = found(&with_segment(&disk, &changed)).unwrap_err();
        assert!(matches!(error, Error::Damaged { offset, .. } if offset <= at as u64), "{error}");
    }
}

#[test]
fn a_blank_sector_is_damage_only_if_it_had_been_synced() {
    let outcome = |synced| {
        let (disk, mut bytes) = logged(6, synced);
        bytes[512..1024].fill(0);
        found(&with_segment(&disk, &bytes))
    };
    assert_eq!(outcome(false).unwrap(), 2);
    assert!(
        outcome(true).unwrap_err().to_string().starts_with("dump.rdb.000001.log is damaged at")
    );
}

#[test]
fn a_torn_tail_is_refused_on_request() {
    let (disk, bytes) = logged(2, true);
    let torn = with_segment(&disk, &bytes[..bytes.len() - 1]);
    let strict = Location { load_truncated: false, ..location(&torn) };
    assert!(matches!(Node::start_at(strict, true), Err(Error::Damaged { .. })));
}

#[test]
fn a_shortened_or_missing_segment_before_others_is_damage() {
    let (disk, _) = logged(2, true);
    (0..2).for_each(|_| Node::start(&disk, true).unwrap().write(1));
    assert_eq!(found(&disk).unwrap(), 8);
    assert!(refusal(&with_segment(&disk, &disk.read(SEGMENT)[..400])).contains("is missing"));
    disk.remove("dump.rdb.000002.log").unwrap();
    assert!(refusal(&disk).contains("does not follow dump.rdb.000001.log"));
}

#[test]
fn a_snapshot_never_takes_a_log_that_is_not_its_own() {
    let (disk, _) = logged(1, true);
    let twin = disk.after_kill();
    for disk in [&disk, &twin] {
        let mut node = Node::start(disk, true).unwrap();
        node.save(0).unwrap();
        node.write(1);
    }
    disk.write("dump.rdb", &twin.read("dump.rdb"));
    assert!(refusal(&disk).contains("dump.rdb is not the snapshot that the log"));
    twin.remove("dump.rdb").unwrap();
    assert!(refusal(&twin).contains("dump.rdb is missing"));

    disk.remove("dump.rdb.000003.log").unwrap();
    assert_eq!(found(&disk).unwrap(), 2);
}
