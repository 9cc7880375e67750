//! Scripts in the real server: endless ones, a full memory, and restarts.

use mooli_testkit::{Client, Server, wait_until};

const WORKERS: [&str; 2] = ["1", "4"];

fn start(workers: &str) -> Server {
    crate::start(&["--io-threads", workers, "--busy-reply-threshold", "10"])
}

/// Sends an endless script, and returns its client once every worker answers BUSY.
fn spin(server: &Server, script: &str) -> Client {
    let mut runner = server.client();
    runner.send(&["EVAL", script, "0"]);
    for _ in 0..4 {
        let mut other = server.client();
        wait_until("the server is busy", || other.run("GET kept").is_error());
        assert!(other.run("PING").error().starts_with("BUSY"));
    }
    runner
}

#[test]
fn an_endless_script_yields_to_script_kill() {
    for workers in WORKERS {
        let server = start(workers);
        let mut runner = spin(&server, "redis.call('GET', 'kept') while true do end");
        assert_eq!(server.client().run("SCRIPT KILL").text(), "OK");
        assert!(runner.read().error().contains("killed by user"));
        assert_eq!(runner.run("PING").text(), "PONG");
    }
}

#[test]
fn stopping_during_an_endless_script_keeps_what_came_before_and_none_of_it() {
    let scripts = ["while true do end", "redis.call('SET', 'kept', 'half') while true do end"];
    for (workers, script) in
        WORKERS.iter().flat_map(|workers| scripts.map(|script| (workers, script)))
    {
        for by_signal in [true, false] {
            let mut server = start(workers);
            server.client().run("SET kept whole");
            let _runner = spin(&server, script);
            let status = if by_signal {
                server.stop()
            } else {
                let mut admin = server.client();
                admin.send(&["SHUTDOWN", "NOSAVE"]);
                server.wait()
            };
            assert!(status.success(), "{workers} workers, {script}: {}", server.output());
            server.restart();
            assert_eq!(server.client().run("GET kept").text(), "whole");
        }
    }
}

#[test]
fn without_a_log_a_signal_waits_for_a_script_that_has_written() {
    let args = ["--appendonly", "no", "--busy-reply-threshold", "10"];
    let mut server = crate::start(&args);
    let put_off_stop = |server: &Server| {
        server.signal(libc::SIGTERM);
        wait_until("the stop is put off", || server.output().contains("when the script ends"));
    };
    let script = "redis.call('SET', 'kept', 'half') \
        repeat until redis.call('PUBSUB', 'NUMSUB', 'hold')[2] == 0 \
        redis.call('SET', 'kept', 'whole')";
    let mut holder = server.client();
    holder.run("SUBSCRIBE hold");
    let _runner = spin(&server, script);
    put_off_stop(&server);
    drop(holder);
    assert!(server.wait().success(), "{}", server.output());
    server.restart();
    assert_eq!(server.client().run("GET kept").text(), "whole");

    let _runner = spin(&server, "redis.call('SET', 'kept', 'half') while true do end");
    put_off_stop(&server);
    server.client().send(&["SHUTDOWN", "NOSAVE"]);
    assert!(server.wait().success(), "{}", server.output());
    server.restart();
    assert_eq!(server.client().run("GET kept").text(), "whole");
}

#[test]
fn libraries_survive_in_the_log_and_in_snapshots() {
    let mut server = start("2");
    for (name, save) in [("logged", false), ("saved", true)] {
        let code = format!(
            "#!lua name={name}\nredis.register_function('{name}', function() return 7 end)"
        );
        server.client().call(&["FUNCTION", "LOAD", &code]);
        if save {
            assert_eq!(server.client().run("SAVE").text(), "OK");
        }
        server.kill();
        server.restart();
        assert_eq!(server.client().run("FCALL logged 0").integer(), 7);
        assert_eq!(server.client().call(&["FCALL", name, "0"]).integer(), 7);
    }
}

#[test]
fn flags_decide_what_runs_when_memory_is_full() {
    let server = start("1");
    let mut client = server.client();
    client.run("CONFIG SET maxmemory 1");
    for (script, runs) in [
        ("redis.call('GET', 'k')", true),
        ("redis.call('SET', 'k', 1)", false),
        ("redis.call('DEL', 'k') redis.call('SET', 'k', 1)", true),
        ("#!lua\nreturn", false),
        ("#!lua flags=no-writes\nreturn", true),
        ("#!lua flags=allow-oom\nredis.call('SET', 'k', 1)", true),
    ] {
        let reply = client.call(&["EVAL", script, "0"]);
        assert!(if runs { reply.is_null() } else { reply.error().starts_with("OOM") }, "{script}");
    }
}
