//! A few seconds of what `scripts/soak` runs for half an hour.

#![cfg(target_os = "linux")]

use std::time::Duration;

use mooli_soak::Plan;
use mooli_testkit::Program;

#[test]
fn every_use_case_keeps_its_invariant_beside_the_others() {
    let program = Program::mooli(env!("CARGO_BIN_EXE_mooli"));
    mooli_soak::run(&Plan { program, duration: Duration::from_secs(5), scale: 0.25 });
}
