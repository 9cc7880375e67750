//! The Prometheus endpoint.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use mooli_testkit::{free_port, wait_until};

use crate::start;

fn get(port: u16, path: &str) -> io::Result<String> {
    let (mut stream, mut response) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())?;
    stream.read_to_string(&mut response)?;
    Ok(response)
}

#[test]
fn the_endpoint_reports_info_and_follows_config_set() {
    let (port, other) = (free_port(), free_port());
    let server = start(&["--metrics-port", &port.to_string(), "--rename-command", "info", ""]);
    let mut client = server.client();
    client.run("MSET a 1 b 2");
    let _silent = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let response = get(port, "/metrics").unwrap();
    assert!(response.starts_with("HTTP/1.1 200 OK\r\n"), "{response}");
    for sample in [r#"mooli_db_keys{db="0"} 2"#, r#"mooli_command_calls{cmd="mset"} 1"#] {
        assert!(response.lines().any(|line| line == sample), "{sample} in {response}");
    }
    assert!(get(port, "/").unwrap().starts_with("HTTP/1.1 404"));

    let taken = client.run(&format!("CONFIG SET metrics-port {}", server.port()));
    assert!(taken.error().contains("'metrics-port') - Unable to listen"));
    assert!(get(port, "/metrics").is_ok());
    assert_eq!(client.run(&format!("CONFIG SET metrics-port {other}")), "OK");
    wait_until("the old port is closed", || get(port, "/metrics").is_err());
    assert!(get(other, "/metrics?x=1").unwrap().contains("mooli_connected_clients "));
}
