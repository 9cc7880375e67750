//! What `mooli console` refuses, whatever its page may ask.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use mooli_testkit::Server;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::{program, start};

struct Console {
    child: Child,
    host: String,
    /// The link's code, and after entering the session's token.
    secret: String,
}

impl Console {
    fn start(server: &Server, flags: &[&str]) -> Self {
        let url = format!("redis://127.0.0.1:{}", server.port());
        let mut command = Command::new(program().path());
        command.args(["console", &url]).args(flags).env_remove("REDISCLI_AUTH");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
        let (host, code) = line.split_once("http://").unwrap().1.split_once("/#enter=").unwrap();
        Self { child, host: host.into(), secret: code.into() }
    }

    fn entered(mut self) -> Self {
        self.secret = self.post("enter", "").1.trim_matches('"').into();
        self
    }

    fn post(&self, name: &str, body: &str) -> (u16, String) {
        self.post_from(&self.host, &format!("http://{}", self.host), name, body)
    }

    fn post_from(&self, host: &str, origin: &str, name: &str, body: &str) -> (u16, String) {
        let response = io::read_to_string(self.send(host, origin, name, body)).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn send(&self, host: &str, origin: &str, name: &str, body: &str) -> TcpStream {
        let request = format!(
            "POST /api/{name} HTTP/1.1\r\nHost: {host}\r\nOrigin: {origin}\r\n\
             Authorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{body}",
            self.secret,
            body.len()
        );
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    fn line(&self, line: &str, confirmed: bool) -> (u16, String) {
        self.post("line", &format!(r#"{{"place":{{}},"line":"{line}","confirmed":{confirmed}}}"#))
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.child.kill().and(self.child.wait()).unwrap();
    }
}

#[test]
fn only_the_page_that_used_the_link_is_served() {
    let server = start(&[]);
    let mut console = Console::start(&server, &[]);
    assert_eq!(console.post("status", "{}").0, 401);
    let code = console.secret.clone();
    console = console.entered();
    assert_eq!(console.post("status", "{}").0, 200);
    assert_eq!(console.post("status", "{").0, 400);
    assert_eq!(console.post_from(&console.host, "http://other.test", "status", "{}").0, 403);
    assert_eq!(console.post_from("other.test", "http://other.test", "status", "{}").0, 403);
    console.secret = code;
    assert_eq!(console.post("enter", "").0, 401);
}

#[test]
fn the_page_cannot_name_another_server() {
    let (server, other) = (start(&[]), start(&[]));
    let place = format!(r#"{{"node":"127.0.0.1:{}"}}"#, other.port());
    assert_eq!(Console::start(&server, &[]).entered().post("status", &place).0, 403);
}

#[test]
fn a_script_cannot_redirect_the_console_to_another_server() {
    let (server, other) = (start(&[]), start(&[]));
    let script = format!("return {{err = 'MOVED 1 127.0.0.1:{}'}}", other.port());
    let line = format!(r#"eval \"{script}\" 0"#);
    let (status, body) = Console::start(&server, &[]).entered().line(&line, true);
    assert!(status == 200 && body.contains("(error) MOVED 1"), "{body}");
    assert!(!other.client().run("INFO commandstats").text().contains("eval"));
}

#[test]
fn a_request_that_is_too_large_is_told_so() {
    let server = start(&[]);
    let console = Console::start(&server, &[]).entered();
    assert_eq!(console.post("run", &" ".repeat(33 << 20)).0, 413);
    assert_eq!(console.post(&"x".repeat(1 << 20), "").0, 400);
}

#[test]
fn the_command_box_escapes_what_would_reorder_text() {
    let server = start(&[]);
    let console = Console::start(&server, &[]).entered();
    assert!(console.line("echo ключ", true).1.contains("ключ"));
    assert!(console.line("echo a\u{202e}b", true).1.contains(r"a\\xe2\\x80\\xaeb"));
}

#[test]
fn read_only_holds_on_every_route() {
    let server = start(&[]);
    server.client().run("SET a kept");
    let console = Console::start(&server, &["--read-only"]).entered();
    let writes = ["SeT a b", "getex a ex 1", "eval x 0", "publish a b", "slowlog reset", "unknown"];
    for line in writes.into_iter().chain(["config get *", "xgroup destroy a b", "shutdown"]) {
        assert_eq!(console.line(line, true).0, 403, "{line}");
    }
    for line in ["get a", "xinfo groups a", "memory usage a", "slowlog get", "info"] {
        assert_eq!(console.line(line, true).0, 200, "{line}");
    }
    for (name, rest) in [
        ("run", r#""commands":[["GET","a"],["DEL","a"]]"#),
        ("edit", r#""key":"a","expected":[],"commands":[["DEL","a"]]"#),
        ("edit", r#""key":"a","expected":[[["DEL","a"],1]],"commands":[]"#),
    ] {
        assert_eq!(console.post(name, &format!(r#"{{"place":{{}},{rest}}}"#)).0, 403, "{rest}");
    }
    assert_eq!(server.client().run("GET a"), "kept");
}

#[test]
fn removing_needs_confirmation_and_keys_is_never_sent() {
    let server = start(&[]);
    server.client().run("SET a kept");
    let console = Console::start(&server, &[]).entered();
    for line in ["del a", "flushall", "getdel a", "function flush", "shutdown", "hexpire a 0"] {
        assert_eq!(console.line(line, false), (200, "null".into()), "{line}");
    }
    assert_eq!(console.line("keys *", true).0, 403);
    assert_eq!(server.client().run("GET a"), "kept");
    console.line("del a", true);
    assert_eq!(server.client().run("EXISTS a"), 0);
}

#[test]
fn a_watch_outlives_a_pause_of_the_console() {
    let server = start(&[]);
    let console = Console::start(&server, &[]).entered();
    let watch =
        console.send(&console.host, &format!("http://{}", console.host), "watch", r#""news""#);
    let mut lines = BufReader::new(watch).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains(" 200 "));
    for message in ["first", "second"] {
        let pid = Pid::from_child(&console.child);
        kill_process(pid, Signal::STOP).unwrap();
        waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED).unwrap();
        kill_process(pid, Signal::CONT).unwrap();
        server.client().call(&["PUBLISH", "news", message]);
        assert!(lines.any(|line| line.contains(message)));
    }
}
