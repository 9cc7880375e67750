//! Timestamps arrive out of order, through the example's script and through SETMAX. The newest wins.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use crate::link::count;
use crate::stage::Stage;

const WRITERS: usize = 2;
const SCRIPT: &str = include_str!("../../../../examples/newest_wins.lua");

pub fn play(stage: &Stage) -> String {
    let [clock, offered, acknowledged] = [1, 0, 0].map(AtomicI64::new);
    let offers = stage.crew(WRITERS, |_| {
        let mut link = stage.link();
        let script = link.load(SCRIPT);
        stage.repeat(120, |rng| {
            let time = clock.fetch_add(1, SeqCst) + rng.i64(0..10);
            let known = acknowledged.load(SeqCst);
            offered.fetch_max(time, SeqCst);
            let offer = match rng.bool() {
                true => format!("EVALSHA {script} 1 newest:time {time}"),
                false => format!("SETMAX newest:time {time}"),
            };
            let replies = link.pipeline(&[&offer, "GET newest:time"]);
            let stored = replies[1].integer();
            assert!(replies[0] == 0 || time > known, "{time} replaced {known}");
            assert!(
                (time.max(known)..=offered.load(SeqCst)).contains(&stored),
                "{stored} is stored"
            );
            acknowledged.fetch_max(stored, SeqCst);
        })
    });
    assert_eq!(count(&stage.link().call("GET newest:time")), offered.into_inner());
    format!("{} offers", offers.iter().sum::<u64>())
}
