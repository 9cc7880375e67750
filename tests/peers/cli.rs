//! `mooli cli` prints what redis-cli prints, given the same server.

use std::fs::{self, File};
use std::process::Command;

use mooli_testkit::{Program, Server};

const SESSION: &str = r#"FLUSHALL
SET "k\xff" "a \"b\"\n\x00é"
GET "k\xff"
GET missing
INCR "k\xff"
RPUSH list 1 2 3 4 5 6 7 8 9 10 ""
LRANGE list 0 -1
LRANGE missing 0 -1
HSET hash a 1 b 2
HGETALL hash
HGETALL missing
SADD set a
SMEMBERS set
SMEMBERS missing
ZADD ranks 1.5 a
ZRANGE ranks 0 -1 WITHSCORES
XADD stream 1-1 a b
XREAD STREAMS stream 0
XINFO GROUPS stream
COMMAND DOCS get
EVAL "redis.setresp(3); return {true, false, {}, {{1}}}" 0
MULTI
PING
EXEC
INFO cluster
"#;

#[test]
#[ignore = "needs Redis: run scripts/test-peers"]
fn replies_are_printed_as_by_redis_cli() {
    let server = Server::start(Program::redis(), &[]);
    let input = server.dir().join("session");
    fs::write(&input, SESSION).unwrap();
    for flags in [["-2", "--raw"], ["-2", "--no-raw"], ["-3", "--raw"], ["-3", "--no-raw"]] {
        let printed = |command: &mut Command| {
            command.args(["-p", &server.port().to_string()]).args(flags);
            let output = command.stdin(File::open(&input).unwrap()).output().unwrap();
            assert!(output.status.success());
            output.stdout.escape_ascii().to_string()
        };
        let ours = printed(Command::new(env!("CARGO_BIN_EXE_mooli")).arg("cli"));
        assert_eq!(
            ours,
            printed(&mut Command::new(Program::peer("redis", "cli").path())),
            "{flags:?}"
        );
    }
}
