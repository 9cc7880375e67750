//! Clients that connect, start something and vanish. What they left unfinished never happens, and
//! the aftermath checks that the server keeps nothing for them.

use fastrand::Rng;

use super::cache;
use crate::link::request;
use crate::stage::Stage;

/// This many are connected at once, so each lingers while others come and go.
const LINGERING: usize = 20;

/// Ways to use a connection. `#` stands for a number that no other uses, and `@` for a cached key.
const VISITS: &[&[&str]] = &[
    &[],
    &["CLIENT SETNAME visitor-#", "GET @", "QUIT"],
    &["MULTI", "SET churn:never #", "INCR churn:never"],
    &["WATCH churn:watched:# churn:constant", "MULTI", "SET churn:never #"],
    &["BLPOP churn:list:# churn:list 0", "SET churn:never #"],
    &["BLMOVE churn:list:# churn:never LEFT LEFT 0"],
    &["BZPOPMIN churn:zset:# 0.05"],
    &["XREAD BLOCK 0 STREAMS churn:stream:# $"],
    &["LOCK.ACQUIRE churn:constant # 1000 WAIT 3600000"],
    &["CACHE.GET churn:lease:# 10"],
    &["WAIT 2 0"],
    &["SUBSCRIBE churn:# news:all"],
    &["PSUBSCRIBE churn:#:* news:*", "SSUBSCRIBE churn:# news:shard"],
    &["CLIENT TRACKING ON", "MGET churn:constant churn:missing:# @ tracked:1"],
    &["CLIENT TRACKING ON BCAST PREFIX churn:#: PREFIX tracked:"],
    &["EVAL return(#) 0"],
    &["UNKNOWN-#", "AUTH nobody-# secret"],
    &["GET churn:constant", "GET churn:constant", "GET churn:constant", "GET churn:constant"],
];

pub fn play(stage: &Stage) -> String {
    let mut link = stage.link();
    call!(link, "SET churn:constant {}", "c".repeat(50_000));
    let (mut lingering, mut number) = (Vec::new(), 0);
    stage.repeat(150, |rng| {
        number += 1;
        let mut client = stage.primary.client();
        assert!(!client.run(&format!("HELLO {}", rng.u8(2..=3))).is_error());
        client.try_send_raw(&visit(stage, number, rng)).expect("the server takes the commands");
        if rng.bool() {
            lingering.push(client);
        }
        if lingering.len() > LINGERING {
            lingering.swap_remove(rng.usize(..LINGERING));
        }
        assert_eq!(link.call("EXISTS churn:never"), 0, "an unfinished command ran");
    });
    format!("{number} connections")
}

/// The commands of a visit, and sometimes part of one more.
fn visit(stage: &Stage, number: u64, rng: &mut Rng) -> Vec<u8> {
    let key = cache::key(cache::popular_row(stage.plan, rng));
    let fill = |line: &&str| line.replace('#', &number.to_string()).replace('@', &key);
    let mut bytes =
        request(&VISITS[rng.usize(..VISITS.len())].iter().map(fill).collect::<Vec<_>>());
    if rng.bool() {
        let cut_short = request(&[format!("SET churn:never {}", "n".repeat(rng.usize(1..20_000)))]);
        bytes.extend(&cut_short[..rng.usize(..cut_short.len() - 2)]);
    }
    bytes
}
