//! A reader of the replica, through all its syncs. It sees whole values and whole transactions,
//! never goes back in time, and has every write that WAIT has confirmed.

use super::{cache, leaderboard};
use crate::link::{Link, count};
use crate::stage::Stage;

pub fn play(stage: &Stage) -> String {
    let (mut primary, mut replica) = (stage.waiting_link(), Link::new(stage.replica, None));
    let (mut floor, mut confirmed) = (0, 0);
    let rounds = stage.repeat(60, |rng| {
        let replies = primary.pipeline(&["INCR standby:beat", "WAIT 1 20"]);
        if replies[1] == 1 {
            (floor, confirmed) = (replies[0].integer(), confirmed + 1);
        }
        let beat = count(&replica.call("GET standby:beat"));
        assert!(beat >= floor, "the replica is at beat {beat}, after {floor}");
        floor = beat;

        let rows = [(); 16].map(|()| cache::popular_row(stage.plan, rng));
        let values = call!(replica, "MGET {}", rows.map(cache::key).join(" "));
        for (value, row) in values.items().iter().zip(rows) {
            cache::version_in(value, row);
        }
        if rng.u32(..40) == 0 {
            leaderboard::audit(&mut replica);
        }
    });
    format!("{rounds} rounds, {confirmed} confirmed by WAIT")
}
