//! Looks for the longest pause while the keyspace grows or shrinks.
//!
//! SLOWLOG sees single commands; a client also sees work done between them.
//! Both count wall time, so they bound a command's CPU time from above.

use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use mooli_testkit::Server;

use super::{Scenario, milliseconds, under_load};
use crate::Result;
use crate::contender::{Contender, call};
use crate::load::{Generator, Traffic, load};
use crate::report::{Figure, Target};

pub const GROWTH: Scenario = Scenario {
    group: "stalls",
    name: "growing",
    summary: "SET of 20M new keys at depth 16",
    figures: &[
        Figure::lower("Growth: slowest in SLOWLOG, ms", Target::AtMost(5.0)),
        Figure::lower("Growth: longest round trip, ms", Target::None),
    ],
    run: growth,
};

pub const MASS_EXPIRY: Scenario = Scenario {
    group: "stalls",
    name: "mass-expiry",
    summary: "GET at depth 16 while 1M other keys reach one deadline",
    figures: &[
        Figure::lower("Mass expiry: slowest in SLOWLOG, ms", Target::AtMost(5.0)),
        Figure::lower("Mass expiry: longest round trip, ms", Target::None),
        Figure::lower("Mass expiry: time to reclaim all, s", Target::None),
    ],
    run: mass_expiry,
};

/// Commands faster than 0.1 ms are not logged, so a figure of 0 means less than that.
const SLOWLOG: &str = "--slowlog-log-slower-than 100 --slowlog-max-len 100000";

fn growth(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let server = contender.start(SLOWLOG)?;
    let mut generator = Generator::sequential(&server, &Traffic::new("SET key:{key} {16B}"))?;
    let tally = generator.run(|_, sent| sent < 20_000_000 / divisor)?;
    Ok(vec![slowest_logged(&server)?, milliseconds(tally.longest_round_trip())])
}

fn mass_expiry(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let (lasting, expiring) = (1000, 1_000_000 / divisor);
    let server = contender.start(SLOWLOG)?;
    load(&server, "SET key:{key} {32B}", lasting)?;
    let loading = load(&server, "SET old:{key} {32B}", expiring)?.elapsed;

    let delay = 3 * loading + Duration::from_millis(500);
    let deadline = Instant::now() + delay;
    let timestamp = (SystemTime::now() + delay).duration_since(UNIX_EPOCH)?.as_millis();
    load(&server, &format!("PEXPIREAT old:{{key}} {timestamp}"), expiring)?;
    let mut generator = Generator::random(&server, &Traffic::new("GET key:{key}"), lasting)?;
    let wait =
        deadline.checked_duration_since(Instant::now()).ok_or("the deadline came too soon")?;
    thread::sleep(wait.saturating_sub(Duration::from_millis(50)));

    let mut client = server.client();
    call(&mut client, &["SLOWLOG", "RESET"])?;
    let ((), tally) = under_load(&mut generator, || {
        while call(&mut client, &["DBSIZE"])?.integer() > lasting as i64 {
            if deadline.elapsed() > Duration::from_secs(60) {
                return Err("expired keys remain after a minute".into());
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    })?;
    let reclaiming = deadline.elapsed().as_secs_f64();
    Ok(vec![slowest_logged(&server)?, milliseconds(tally.longest_round_trip()), reclaiming])
}

fn slowest_logged(server: &Server) -> Result<f64> {
    let log = call(&mut server.client(), &["SLOWLOG", "GET", "-1"])?;
    let microseconds = log.items().iter().map(|entry| entry.items()[2].integer()).max();
    Ok(microseconds.unwrap_or(0) as f64 / 1e3)
}
