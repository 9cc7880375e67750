//! Starting and stopping: bad settings, the log file, daemons, and what is locked by default.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::{Command, Stdio};
use std::time::Duration;

use mooli_testkit::{Client, Server, free_port, wait_until};

use crate::{program, refusal, start};

#[test]
fn a_bad_directive_stops_start_up() {
    assert!(refusal(&["--maxmemory", "lots"]).contains("argument must be a memory value"));
    assert!(refusal(&["--rdma-port", "1"]).contains("asks for RDMA"));
    assert!(refusal(&["--logfile", "missing/log"]).contains("could not open logfile"));
}

#[test]
fn the_logfile_can_be_rotated_and_its_level_changed() {
    let mut server = start(&["--logfile", "log", "--loglevel", "nothing"]);
    let (log, rotated) = (server.dir().join("log"), server.dir().join("log.1"));
    assert_eq!(server.client().run("CONFIG SET loglevel notice"), "OK");
    fs::rename(&log, &rotated).unwrap();
    assert!(server.stop().success());
    assert!(!fs::read_to_string(rotated).unwrap().contains("is starting"));
    assert!(fs::read_to_string(log).unwrap().ends_with("Stopped\n"));
    assert_eq!(server.output(), "");
}

#[test]
fn a_daemon_reports_whether_it_started() {
    let dir = tempfile::tempdir().unwrap();
    let (port, pid_file) = (free_port(), dir.path().join("pid"));
    let launch = || {
        Command::new(program().path())
            .args(["--daemonize yes", "--pidfile pid", "--save", &format!("--port {port}")])
            .current_dir(dir.path())
            .output()
            .unwrap()
    };
    let (first, second) = (launch(), launch());
    let mut client = Client::tcp(port).unwrap();
    let recorded = fs::read_to_string(&pid_file);
    let info = client.run("INFO server");
    client.send(&["SHUTDOWN"]);
    assert!(first.status.success());
    assert_eq!(second.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&second.stderr).contains("could not listen"));
    assert!(info.text().contains(&format!("process_id:{}\r", recorded.unwrap().trim())));
    wait_until("the PID file is removed", || !pid_file.exists());
}

#[test]
fn systemd_hears_when_the_server_is_ready() {
    let dir = tempfile::tempdir().unwrap();
    let systemd = UnixDatagram::bind(dir.path().join("notify")).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut child = Command::new(program().path())
        .args(["--supervised systemd", "--daemonize yes", "--port 0", "--unixsocket socket"])
        .env("NOTIFY_SOCKET", dir.path().join("notify"))
        .current_dir(dir.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut message = [0; 64];
    let heard = rustix::io::retry_on_intr(|| rustix::io::read(&systemd, &mut message));
    let info =
        Client::unix(dir.path().join("socket")).and_then(|mut client| client.try_call(&["INFO"]));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(message[..heard.unwrap()].trim_ascii(), b"READY=1");
    assert!(info.unwrap().text().contains(&format!("process_id:{}\r", child.id())));
}

#[test]
fn config_rewrite_survives_a_restart() {
    let mut server = Server::stopped(program(), &["mooli.conf"]);
    fs::create_dir(server.dir().join("inner")).unwrap();
    fs::write(server.dir().join("mooli.conf"), "# Mine\r\nDIR inner\r\n").unwrap();
    server.restart();
    for command in
        ["CONFIG SET maxmemory 1gb", "ACL SETUSER app on >secret +ping", "CONFIG REWRITE"]
    {
        assert_eq!(server.client().run(command), "OK");
    }
    server.stop();
    server.restart();
    assert_eq!(server.client().config("maxmemory"), "1073741824");
    assert_eq!(server.client().run("AUTH app secret"), "OK");
}

#[test]
fn debug_is_locked_until_enabled() {
    assert!(start(&[]).client().run("DEBUG SLEEP 0").error().contains("not allowed"));
    let server = start(&["--enable-debug-command", "local"]);
    assert_eq!(server.client().run("DEBUG SLEEP 0.001"), "OK");
    assert!(server.client().run("DEBUG SLEEP -1").is_error());
}

#[test]
fn a_connection_that_speaks_http_is_dropped_before_its_body_runs() {
    let server = start(&[]);
    for start in ["POST / HTTP/1.1\r\n", "PUT / HTTP/1.1\r\nhost: localhost\r\n"] {
        let mut client = server.client();
        client.try_send_raw(format!("{start}\r\nSET owned 1\r\n").as_bytes()).unwrap();
        while let Ok(reply) = client.try_read() {
            assert!(reply.is_error());
        }
    }
    assert_eq!(server.client().run("EXISTS owned"), 0);
}
