//! What each setting writes, and the commands that save.

use std::{fs, thread, time::Duration};

use mooli_testkit::{Server, dump, wait_until};

use crate::{crash_and_restart, files, mooli, pad, sample, wait_for_saves};

#[test]
fn every_type_survives_a_kill_and_then_a_clean_stop() {
    let mut server = Server::start(mooli(), &[]);
    let mut client = server.client();
    sample::basic(&mut client);
    sample::library(&mut client);
    sample::field_deadlines(&mut client);
    let before = dump(&mut client);

    before.assert_same(&dump(&mut crash_and_restart(&mut server)));
    assert!(server.stop().success());
    assert_eq!(files(&server), ["dump.rdb", "dump.rdb.lock"]);
    server.restart();
    before.assert_same(&dump(&mut server.client()));
    sample::assert_library(&mut server.client());
}

#[test]
fn without_save_rules_nothing_is_written_until_asked() {
    let mut server = Server::start(mooli(), &["--save", ""]);
    server.client().run("SET a 1");
    assert!(server.stop().success() && files(&server).is_empty());

    server.restart();
    server.client().run_all(&["SET a 2", "SAVE", "SET a 3"]);
    assert_eq!(crash_and_restart(&mut server).run("GET a"), "2");
}

#[test]
fn switching_the_log_at_start_keeps_the_data() {
    let mut server = Server::start(mooli(), &[]);
    for (count, appendonly) in (1..).zip(["no", "yes", "no", "yes"]) {
        assert_eq!(server.client().run("INCR count"), count);
        if appendonly == "yes" {
            assert_eq!(server.client().run("SAVE"), "OK");
        }
        server.reconfigure(mooli(), &["--appendonly", appendonly]);
        assert_eq!(crash_and_restart(&mut server).run("GET count").integer(), count);
    }
}

#[test]
fn switching_the_log_while_running_keeps_the_data() {
    let mut server = Server::start(mooli(), &["--appendonly", "no"]);
    let mut client = server.client();
    client.run("SET before 1");
    client.run("CONFIG SET appendonly yes");
    client.run("SET during 1");
    wait_for_saves(&mut client);
    client.run("SET after 1");
    client.run("CONFIG SET appendonly no");
    assert_eq!(client.info("aof_enabled"), "0");
    assert_eq!(crash_and_restart(&mut server).run("EXISTS before during after"), 3);
}

#[test]
fn the_data_follows_a_change_of_file_name() {
    let mut server = Server::start(mooli(), &["--enable-protected-configs", "yes"]);
    let mut client = server.client();
    client.run("SET before 1");
    assert_eq!(client.run("CONFIG SET dbfilename other.rdb"), "OK");
    wait_for_saves(&mut client);
    client.run("SET after 1");
    server.reconfigure(mooli(), &["--dbfilename", "other.rdb"]);
    assert_eq!(crash_and_restart(&mut server).run("EXISTS before after"), 2);
}

#[test]
fn save_rules_and_flushall_save_by_themselves() {
    let mut server = Server::start(mooli(), &["--appendonly", "no", "--save", "1 2"]);
    let mut client = server.client();
    let saved = |client: &mut mooli_testkit::Client| {
        wait_until("it has saved", || client.info("rdb_changes_since_last_save") == "0");
    };
    let started = client.run("LASTSAVE").integer();
    client.run("MSET a 1 b 2");
    saved(&mut client);
    assert!(client.run("LASTSAVE").integer() > started);

    client = crash_and_restart(&mut server);
    assert_eq!(client.run("DBSIZE"), 2);
    client.call(&["CONFIG", "SET", "save", "3600 100"]);
    client.run("FLUSHALL");
    saved(&mut client);
    assert_eq!(crash_and_restart(&mut server).run("DBSIZE"), 0);
}

#[test]
fn bgsave_holds_the_instant_of_its_reply() {
    let mut server = Server::start(mooli(), &["--save", ""]);
    let mut client = server.client();
    pad(&mut client, 5000);
    let replies = client.pipeline([["BGSAVE"], ["FLUSHDB"]]);
    assert_eq!(replies, ["Background saving started", "OK"]);
    wait_for_saves(&mut client);
    assert_eq!(crash_and_restart(&mut server).run("DBSIZE"), 5000);
}

#[test]
fn the_log_compacts_by_itself() {
    let server = Server::start(mooli(), &["--auto-aof-rewrite-min-size", "10kb"]);
    let mut client = server.client();
    client.pipeline([["INCR", "counter"]; 2000]);
    wait_until("the log is small", || client.info_number("aof_current_size") < 11_000);
    wait_for_saves(&mut client);
    assert_ne!(client.info("aof_rewrites"), "0");
}

#[test]
fn a_deadline_that_passes_while_the_server_is_down_is_judged_as_it_was_then() {
    let mut server = Server::start(mooli(), &[]);
    let lines =
        ["MULTI", "SET kept 1 PX 50", "PERSIST kept", "SET gone 1 PX 50", "INCR gone", "EXEC"];
    server.client().run_all(&lines);
    server.kill();
    thread::sleep(Duration::from_millis(60));
    server.restart();
    assert_eq!(server.client().run("INCR gone"), 1);
    let mut client = crash_and_restart(&mut server);
    assert_eq!(client.run("MGET kept gone").items(), ["1", "1"]);
}

#[test]
fn waitaof_returns_once_the_log_is_synced() {
    let server = Server::start(mooli(), &["--appendfsync", "no"]);
    let mut client = server.client();
    client.run("SET a 1");
    assert_eq!(client.run("WAITAOF 0 0 0").items(), [0, 0]);
    assert_eq!(client.run("WAITAOF 1 0 0").items(), [1, 0]);
    assert_eq!(client.run("WAITAOF 1 1 10").items(), [1, 0]);
    client.run("CONFIG SET appendonly no");
    assert!(client.run("WAITAOF 1 0 0").error().contains("appendonly is disabled"));
}

#[test]
fn a_failed_save_stops_writes_and_shutdown_only_while_there_is_no_log() {
    for (appendonly, refuses) in [("no", true), ("yes", false)] {
        let mut server = Server::start(mooli(), &["--appendonly", appendonly]);
        let (mut client, obstacle) = (server.client(), server.dir().join("dump.rdb.tmp"));
        fs::create_dir(&obstacle).unwrap();
        assert!(client.run("SAVE").is_error());
        assert_eq!(client.info("rdb_last_bgsave_status"), "err");
        assert_eq!(client.run("SET a 1").is_error(), refuses);
        if refuses {
            assert!(client.run("SHUTDOWN").is_error());
            fs::remove_dir(&obstacle).unwrap();
            assert_eq!([client.run("SAVE"), client.run("SET a 1")], ["OK", "OK"]);
        }
        assert!(server.stop().success());
    }
}
