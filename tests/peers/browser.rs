//! Runs `tests/browser/` in headless Chromium. `scripts/install-browser` installs what it needs.

use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "needs Node.js and Chromium: run scripts/test-peers"]
fn the_console_works_in_a_browser() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let output = Command::new("node")
        .arg(root.join("tests/browser/console.js"))
        .env("NODE_PATH", root.join("target/browser/node_modules"))
        .env("MOOLI", env!("CARGO_BIN_EXE_mooli"))
        .env("PORT", mooli_testkit::free_port().to_string())
        .output()
        .expect("Node.js is installed");
    let report = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&report));
}
