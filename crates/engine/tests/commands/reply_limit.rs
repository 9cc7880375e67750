//! A few words can ask for a reply of any size, which must stop growing at the client's limit.

use mooli_engine::{Executor, Origin, Session, Stop};
use mooli_resp::{Protocol, Reply};
use mooli_transcript::Rig;

const LIMIT_BYTES: usize = 10_000;

#[test]
fn a_reply_stops_growing_once_it_is_past_the_limit() {
    let mut rig = Rig::new(|_| {});
    let numbers: String = (0..500).map(|number| format!(" {number}")).collect();
    rig.send("", &format!("SADD set{numbers}"));
    rig.send("", &format!("RPUSH list{}", " 1".repeat(500)));
    let repeated = |line: &str| format!("MULTI\n{}EXEC\n", format!("{line}\n").repeat(200));
    for input in [
        repeated("SSCAN set 0 COUNT 1000"),
        repeated("LPOS list 1 COUNT 0"),
        format!("SORT list{}\n", " GET missing*".repeat(200)),
    ] {
        let mut reply = Reply::new(Protocol::Resp2);
        reply.limit_bytes = LIMIT_BYTES;
        let mut session = Session::internal(&rig.engine, Origin::Client);
        let progress =
            Executor::new(&rig.engine).run(&mut session, input.as_bytes(), &mut reply, &mut ());
        assert_eq!(progress.stop, Stop::Kill, "{input:.40}");
        assert!(reply.bytes.len() < 2 * LIMIT_BYTES, "{input:.40}");
    }
}
