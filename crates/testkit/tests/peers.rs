//! Checks the runner and the dump against the real servers.

use mooli_testkit::{Dump, Program, Server, dump};

const DATA: &[&str] = &[
    "SET string value PXAT 4000000000000",
    "RPUSH list a b c",
    "SADD set c a 1",
    "HSET hash b 2 a 1",
    "HPEXPIREAT hash 4000000000000 FIELDS 1 a",
    "ZADD zset 1e20 a -inf b 0.1 c",
    "XADD stream 1-1 field value",
    "XGROUP CREATE stream group 0",
    "XREADGROUP GROUP group worker STREAMS stream >",
    "SELECT 15",
    "SET far away",
];

fn fill(server: &Server) -> Dump {
    let mut client = server.client();
    client.run_all(DATA);
    dump(&mut client)
}

#[test]
#[ignore = "needs Redis and Valkey: run scripts/test-peers"]
fn a_dump_is_the_same_across_servers_protocols_and_restarts() {
    let mut redis = Server::start(Program::redis(), &[]);
    let expected = fill(&redis);
    assert_eq!(expected.0.len(), 7);
    expected.assert_same(&fill(&Server::start(Program::valkey(), &[])));

    assert!(redis.stop().success());
    redis.restart();
    let mut client = redis.client();
    client.run("HELLO 3");
    expected.assert_same(&dump(&mut client));

    for change in ["HPERSIST hash FIELDS 1 a", "PERSIST string", "XACK stream group 1-1"] {
        client.run(change);
    }
    assert_eq!(expected.differences(&dump(&mut client)).len(), 3);
}
