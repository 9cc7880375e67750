//! MIGRATE between two servers.

use std::io::{BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use mooli_testkit::{Client, Server, Value};

use crate::start;

fn migrate(client: &mut Client, target: &Server, key: &str, rest: &str) -> Value {
    let port = target.port().to_string();
    let head = ["MIGRATE", "127.0.0.1", &port, key];
    client.call(&head.into_iter().chain(rest.split(' ')).collect::<Vec<_>>())
}

#[test]
fn keys_move_with_their_deadlines_and_stay_gone() {
    let (mut source, target) = (start(&[]), start(&[]));
    let (mut here, mut there) = (source.client(), target.client());
    here.run("SET a 1 EX 10000");
    here.run("RPUSH b x y");
    there.run("SELECT 3");
    assert_eq!(migrate(&mut here, &target, "none", "3 60000"), "NOKEY");
    assert_eq!(migrate(&mut here, &target, "b", "3 60000 COPY"), "OK");
    let busy = migrate(&mut here, &target, "", "3 60000 KEYS b none a a");
    assert!(busy.error().starts_with("ERR Target instance replied with error: BUSYKEY"));
    assert!((9000..=10_000).contains(&there.run("TTL a").integer()));
    assert_eq!(here.run("KEYS *").items(), [Value::bulk("b")]);

    here.run("RPUSH b z");
    here.run("MULTI");
    migrate(&mut here, &target, "b", "3 60000 REPLACE");
    assert_eq!(here.run("EXEC").items()[0], "OK");
    assert_eq!(there.run("LLEN b").integer(), 3);
    assert_eq!(here.info("migrate_cached_sockets"), "1");
    source.kill();
    source.restart();
    assert_eq!(source.client().run("DBSIZE").integer(), 0);
}

#[test]
fn a_key_stays_unless_the_target_takes_it() {
    let (source, mut target) = (start(&[]), start(&["--requirepass", "hunter2"]));
    let mut here = source.client();
    here.run("CONFIG SET slowlog-log-slower-than 0");
    here.run("SET a 1");
    for (rest, cause) in [
        ("0 60000", "NOAUTH"),
        ("0 60000 AUTH keys", "WRONGPASS"),
        ("99 60000 AUTH hunter2", "DB index is out of range"),
        ("0 60000 AUTH2 default", "syntax error"),
        ("0 60000 KEYS a", "must be set to the empty string"),
        ("0 soon", "not an integer"),
    ] {
        assert!(migrate(&mut here, &target, "a", rest).error().contains(cause), "{rest}");
    }
    target.kill();
    assert!(migrate(&mut here, &target, "a", "0 60000").error().starts_with("IOERR"));
    target.restart();
    assert_eq!(migrate(&mut here, &target, "a", "0 60000 COPY AUTH hunter2"), "OK");
    target.kill();
    target.restart();
    assert_eq!(migrate(&mut here, &target, "a", "0 60000 REPLACE AUTH2 default hunter2"), "OK");
    assert!(!format!("{:?}", here.run("SLOWLOG GET 100")).contains("hunter2"));
}

#[test]
fn writers_wait_for_a_key_in_transit_and_readers_do_not() {
    let source = start(&[]);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let [mut mover, mut writer, mut script, mut reader] = [(); 4].map(|()| source.client());
    reader.run("SET a 10");
    mover.send(&["MIGRATE", "127.0.0.1", &port, "a", "0", "60000"]);
    let mut target = BufReader::new(listener.accept().unwrap().0);
    assert_eq!(Value::read(&mut target).unwrap().items()[0], "SELECT");
    target.get_mut().write_all(b"+OK\r\n").unwrap();
    assert_eq!(Value::read(&mut target).unwrap().items()[0], "RESTORE");

    writer.send(&["INCR", "a"]);
    script.send(&["EVAL", "return redis.call('incr', 'a')", "0"]);
    writer.set_timeout(Duration::from_millis(100));
    assert!(writer.try_read().is_err());
    assert_eq!(reader.run("GET a"), "10");

    target.get_mut().write_all(b"+OK\r\n").unwrap();
    assert_eq!(mover.read(), "OK");
    writer.set_timeout(Duration::from_secs(60));
    assert_eq!(writer.read().integer() + script.read().integer(), 3);

    let silence = mover.call(&["MIGRATE", "127.0.0.1", &port, "a", "0", "50"]);
    assert_eq!(silence.error(), "IOERR error or timeout reading to target instance");
    assert_eq!(writer.run("INCR a").integer(), 3);
}
