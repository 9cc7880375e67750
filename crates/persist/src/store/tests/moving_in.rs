//! Directories that hold Redis' append-only files.

use super::*;

const INCREMENT: &str = "appendonlydir/appendonly.aof.2.incr.aof";

/// A snapshot of the first `count` numbers, as another program would save it.
fn foreign_snapshot(count: u64) -> Vec<u8> {
    let mut writer = mooli_rdb::Writer::new(Vec::new(), mooli_rdb::Version::PORTABLE);
    (0..count).for_each(|n| writer.record(0, &string::record(n.to_string().as_bytes(), b"", None)));
    writer.finish(mooli_rdb::Version::PORTABLE).unwrap()
}

fn folder(tail: &[u8]) -> SimulatedDisk {
    let disk = SimulatedDisk::default();
    let manifest = "file gone seq 1 type h\nfile \"base 1\" seq 2 type b\n\
                    file appendonly.aof.2.incr.aof seq 2 type i startoffset 9\n";
    disk.write("appendonlydir/appendonly.aof.manifest", manifest.as_bytes());
    disk.write("appendonlydir/base 1", &foreign_snapshot(2));
    disk.write(INCREMENT, &[b"#TS:1\r\n", &transaction(2)[..], tail].concat());
    disk
}

#[test]
fn an_unfinished_transaction_at_the_end_is_left_out() {
    let next = transaction(4);
    for len in (0..next.len()).step_by(7) {
        assert_eq!(found(&folder(&[&next[..len], &[0; 600]].concat())).unwrap(), 4);
    }
    assert!(refusal(&folder(b"nonsense\r\n")).contains("a command was expected"));
}

#[test]
fn a_single_file_loads_with_or_without_a_preamble() {
    for start in [foreign_snapshot(2), transaction(0)] {
        let disk = SimulatedDisk::default();
        disk.write("appendonly.aof", &[start, transaction(2)].concat());
        assert_eq!(found(&disk).unwrap(), 4);
    }
}

#[test]
fn the_files_are_imported_once_unless_redis_writes_to_them_again() {
    let disk = folder(b"");
    let mut node = Node::start(&disk, true).unwrap();
    node.save(0).unwrap();
    node.write(1);
    assert_eq!(found(&disk).unwrap(), 6);
    disk.write(INCREMENT, &[transaction(2), transaction(4)].concat());
    assert!(refusal(&disk).contains("does not include appendonlydir/base 1"));
}

#[test]
fn appendonly_chooses_between_them_and_a_snapshot_as_in_redis() {
    for (append_only, expected) in [(None, 4), (Some(true), 4), (Some(false), 2)] {
        let disk = folder(b"");
        disk.write("dump.rdb", &foreign_snapshot(2));
        let node = Node::start_at(Location { append_only, ..location(&disk) }, false).unwrap();
        assert_eq!(node.memory.count, expected);
    }
}
