//! Files that an earlier mooli wrote must go on loading. Never regenerate them:
//! a new format gets a new directory.

use std::fs;
use std::path::Path;

use mooli_testkit::{Server, dump};

use crate::{mooli, sample};

fn assert_loads(fixture: &str, field_deadlines: bool) {
    let mut old = Server::stopped(mooli(), &[]);
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/durability/fixtures").join(fixture);
    for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), old.dir().join(entry.file_name())).unwrap();
    }
    old.restart();

    let fresh = Server::start(mooli(), &[]);
    sample::basic(&mut fresh.client());
    if field_deadlines {
        sample::field_deadlines(&mut fresh.client());
    }
    dump(&mut old.client()).assert_same(&dump(&mut fresh.client()));
    sample::assert_library(&mut old.client());
}

#[test]
fn a_snapshot_of_version_11_loads() {
    assert_loads("rdb-11", false);
}

#[test]
fn a_snapshot_of_version_12_loads() {
    assert_loads("rdb-12", true);
}

#[test]
fn a_log_of_format_1_loads() {
    assert_loads("log-1", true);
}
