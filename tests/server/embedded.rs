//! `mooli::Server`.

use mooli::Server;
use mooli_testkit::Client;

fn client(server: &Server) -> Client {
    Client::tcp(server.address().port()).unwrap()
}

#[test]
fn servers_are_separate_and_stop_when_dropped() {
    let (first, second) = (Server::start().unwrap(), Server::start().unwrap());
    let mut connection = client(&first);
    assert_eq!(connection.run("SET name first"), "OK");
    assert_eq!(client(&second).run("EXISTS name"), 0);
    drop(first);
    assert!(connection.try_call(&["PING"]).is_err());
    assert_eq!(client(&second).run("PING"), "PONG");
}

#[test]
fn data_is_kept_when_asked() {
    let dir = tempfile::tempdir().unwrap();
    let settings = [("dir", dir.path().to_str().unwrap()), ("appendonly", "yes")];
    let server = Server::start_with(&settings).unwrap();
    assert_eq!(client(&server).run("SET name kept"), "OK");
    drop(server);
    let server = Server::start_with(&settings).unwrap();
    assert_eq!(client(&server).run("GET name"), "kept");
}

#[test]
fn bad_settings_are_errors() {
    let error = Server::start_with(&[("maxmemory", "lots")]).err().unwrap();
    assert!(error.to_string().contains("maxmemory"), "{error}");
}
