//! One-time codes. Each works until its deadline, never after it, and only once.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::stage::Stage;

const TTL: Duration = Duration::from_millis(300);
/// For rounding to milliseconds, and for the server's clock being slewed.
const SLACK: Duration = Duration::from_millis(5);

pub fn play(stage: &Stage) -> String {
    let (mut link, mut issued) = (stage.link(), VecDeque::new());
    let (mut next, mut accepted) = (0_u64, 0);
    stage.repeat(150, |rng| {
        let asked = Instant::now();
        call!(link, "SET code:{next} {next} PX {}", TTL.as_millis());
        issued.push_back((next, asked, Instant::now()));
        next += 1;
        if issued.len() < stage.plan.scaled(30) {
            return;
        }
        let (code, asked, stored) = issued.remove(rng.usize(..issued.len())).expect("it is there");
        let is_late = stored.elapsed() > TTL + SLACK;
        let replies = link.pipeline(&vec![format!("GETDEL code:{code}"); 2]);
        if replies[0].is_null() {
            assert!(asked.elapsed() > TTL - SLACK, "code {code} went early");
        } else {
            assert!(!is_late, "code {code} outlived its deadline");
            assert_eq!(replies[0].integer() as u64, code);
            accepted += 1;
        }
        assert!(replies[1].is_null(), "code {code} worked twice");
    });
    format!("{next} issued, {accepted} accepted in time")
}
