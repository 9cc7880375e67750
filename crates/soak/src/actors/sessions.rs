//! Users log in, come back through either of two web servers, and log out. A session is there
//! from its login to its logout, and never after.

use super::LASTING_TTL_MS;
use crate::stage::Stage;

/// Few enough for each to be used every second, which keeps it from eviction.
const USERS: usize = 200;

pub fn play(stage: &Stage) -> String {
    let mut links = [stage.link(), stage.link().resp3()];
    let mut sessions = vec![None; stage.plan.scaled(USERS)];
    let (mut user, mut logins) = (0, 0);
    let requests = stage.repeat(370, |rng| {
        user = (user + 1) % sessions.len();
        let link = &mut links[rng.usize(..2)];
        let Some(id) = sessions[user] else {
            logins += 1;
            sessions[user] = Some(logins);
            call!(link, "PSETEX session:{logins} {LASTING_TTL_MS} {user:0200}");
            return;
        };
        let [contents, ..] = link.transaction([
            &format!("GET session:{id}"),
            &format!("PEXPIRE session:{id} {LASTING_TTL_MS}"),
            &format!("HSET session:online {user} {id}"),
            &format!("HPEXPIRE session:online {} FIELDS 1 {user}", rng.u32(1..1000)),
        ]);
        assert_eq!(contents, &*format!("{user:0200}"), "session {id} is lost");
        if rng.u32(..10) == 0 {
            sessions[user] = None;
            assert_eq!(call!(link, "DEL session:{id}"), 1, "session {id} is lost");
            for link in &mut links {
                assert!(call!(link, "GET session:{id}").is_null(), "session {id} is back");
            }
        }
    });
    format!("{requests} requests, {logins} logins")
}
