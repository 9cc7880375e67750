//! What the real binary keeps across kills, restarts, damage and a full disk.
//! Power cuts are simulated in `mooli-persist`'s own tests.

mod damage;
mod fixtures;
mod full_disk;
mod kills;
mod one_instant;
#[path = "../support/sample.rs"]
mod sample;
mod settings;

use std::fs;

use mooli_testkit::{Client, Program, Server, wait_until};

fn mooli() -> Program {
    Program::mooli(env!("CARGO_BIN_EXE_mooli"))
}

fn files(server: &Server) -> Vec<String> {
    let name =
        |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(server.dir()).unwrap().map(name).collect();
    names.sort();
    names
}

fn wait_for_saves(client: &mut Client) {
    let fields = ["rdb_bgsave_in_progress", "aof_rewrite_in_progress"];
    wait_until("saving has ended", || fields.iter().all(|field| client.info(field) == "0"));
}

fn crash_and_restart(server: &mut Server) -> Client {
    server.kill();
    server.restart();
    server.client()
}

/// Adds `count` keys, so that a save takes a while.
fn pad(client: &mut Client, count: usize) {
    let keys = (0..count).flat_map(|index| [format!("padding:{index}"), format!("{index:>50}")]);
    assert_eq!(client.call(&["MSET".into()].into_iter().chain(keys).collect::<Vec<_>>()), "OK");
}
