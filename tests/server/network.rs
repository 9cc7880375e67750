//! Connections that are malformed, slow, half closed or too many.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use mooli_testkit::{Server, wait_until};

use crate::{refusal, start};

fn connect(server: &Server) -> TcpStream {
    TcpStream::connect(("127.0.0.1", server.port())).unwrap()
}

/// All that the server says to `request` before it closes the connection.
fn exchange(server: &Server, request: &[u8]) -> String {
    let (mut stream, mut reply) = (connect(server), String::new());
    stream.write_all(request).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn a_malformed_frame_closes_only_its_connection_after_the_replies_before_it() {
    let server = start(&[]);
    let mut bystander = server.client();
    let reply = exchange(&server, b"SET a 1\r\n*1\r\n$x\r\nSET a 2\r\n");
    assert_eq!(reply, "+OK\r\n-ERR Protocol error: invalid bulk length\r\n");
    assert_eq!(bystander.run("GET a").text(), "1");
}

#[test]
fn a_declared_length_reserves_nothing() {
    let server = start(&[]);
    let mut streams = [(); 20].map(|()| connect(&server));
    streams
        .iter_mut()
        .for_each(|stream| stream.write_all(b"*2000000000\r\n$500000000\r\nabc").unwrap());
    let mut client = server.client();
    wait_until("the frames are read", || {
        client.run("CLIENT LIST").text().matches("qbuf=28 ").count() == 20
    });
    assert!(client.info_number("used_memory") < 20 << 20);
}

#[test]
fn a_client_that_leaves_while_blocked_is_given_nothing() {
    let server = start(&[]);
    assert_eq!(exchange(&server, b"PING\r\nBLPOP jobs 0\r\nPING\r\n"), "+PONG\r\n");
    let mut client = server.client();
    client.run("RPUSH jobs one");
    assert_eq!(client.run("LLEN jobs").integer(), 1);
}

#[test]
fn a_whole_pipeline_may_be_written_before_any_reply_is_read() {
    let server = start(&["--save", ""]);
    server.client().call(&["SET", "k", &"v".repeat(1000)]);
    let reply = exchange(&server, &b"GET k\r\n".repeat(80_000));
    assert_eq!(reply.len(), 80_000 * "$1000\r\n\r\n".len() + 80_000_000);
}

#[test]
fn the_pipeline_of_a_client_that_must_wait_stays_in_its_socket() {
    let server = start(&["--save", "", "--client-query-buffer-limit", "1mb"]);
    let (mut client, mut stream) = (server.client(), connect(&server));
    let pipeline = format!("SET k {}\r\n", "v".repeat(1000)).repeat(20_000);
    client.run("CLIENT PAUSE 3600000 WRITE");
    stream.set_write_timeout(Some(Duration::from_millis(100))).unwrap();
    let accepted = stream.write(pipeline.as_bytes()).unwrap();
    client.run_all(&["CONFIG SET client-query-buffer-limit 1gb", "CLIENT UNPAUSE"]);

    stream.set_write_timeout(None).unwrap();
    stream.write_all(&pipeline.as_bytes()[accepted..]).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    assert!(std::io::read_to_string(stream).unwrap() == "+OK\r\n".repeat(20_000));
}

#[test]
fn a_client_that_never_reads_is_dropped_at_its_limit() {
    let server = start(&["--client-output-buffer-limit", "normal 2mb 0 0"]);
    let (mut client, mut stream) = (server.client(), connect(&server));
    client.call(&["SET", "k", &"v".repeat(100_000)]);
    stream.write_all(&b"GET k\r\n".repeat(5000)).unwrap();
    wait_until("it is dropped", || client.info("client_output_buffer_limit_disconnections") == "1");
}

#[test]
fn clients_past_maxclients_are_told_so() {
    let server = start(&[]);
    let mut client = server.client();
    client.run("CONFIG SET maxclients 1");
    assert_eq!(exchange(&server, b""), "-ERR max number of clients reached\r\n");
}

#[test]
fn a_taken_port_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_mooli"))
        .args(["--port", &port, "--save", ""])
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(&format!("127.0.0.1:{port}: Address already in use")), "{message}");
    assert!(refusal(&["--prot", "1"]).contains("prot"));
}
