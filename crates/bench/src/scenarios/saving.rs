//! Saves while every key is being rewritten, then restarts from the snapshot.

use std::thread;
use std::time::{Duration, Instant};

use mooli_testkit::Server;

use super::{Scenario, milliseconds, under_load};
use crate::contender::{Contender, call, is_saving};
use crate::load::{Generator, Traffic, load};
use crate::report::{Figure, Target};
use crate::{Result, system};

pub const SAVE_AND_RESTART: Scenario = Scenario {
    group: "saving",
    name: "save-and-restart",
    summary: "BGSAVE of 5M keys of 100 bytes under SET at depth 16, then a restart",
    figures: &[
        Figure::lower("Save: added memory, %", Target::AtMost(10.0)),
        Figure::lower("Save: longest client stall, ms", Target::Ratio(2.0)),
        Figure::lower("Save: duration, s", Target::None),
        Figure::higher("Save: million SETs per second meanwhile", Target::None),
        Figure::lower("Restart on all cores, s", Target::Ratio(3.0)),
        Figure::lower("Restart on one core, s", Target::None),
    ],
    run,
};

const SET: &str = "SET key:{key} {100B}";

fn run(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let keys = 5_000_000 / divisor;
    let mut server = contender.start("")?;
    load(&server, SET, keys)?;
    let mut generator = Generator::random(&server, &Traffic::new(SET), keys)?;
    generator.run_for(Duration::from_millis(200))?;

    // Sampling memory holds up the generator, so stalls are timed in a second save.
    let before = system::resident_bytes(server.pid())?;
    let mut peak = before;
    let sample = || {
        peak = peak.max(system::resident_bytes_with_children(server.pid())?);
        Ok(())
    };
    under_load(&mut generator, || save(&server, sample))?;
    let ((), tally) = under_load(&mut generator, || save(&server, || Ok(())))?;

    let mut restart = |how: fn(&Contender, &mut Server) -> Result<()>| -> Result<f64> {
        server.kill();
        let started = Instant::now();
        how(contender, &mut server)?;
        let seconds = started.elapsed().as_secs_f64();
        match call(&mut server.client(), &["DBSIZE"])?.integer() {
            found if found == keys as i64 => Ok(seconds),
            found => Err(format!("{found} of {keys} keys came back").into()),
        }
    };
    Ok(vec![
        (peak / before - 1.0) * 100.0,
        milliseconds(tally.longest_round_trip()),
        tally.elapsed.as_secs_f64(),
        tally.commands as f64 / tally.elapsed.as_secs_f64() / 1e6,
        restart(Contender::restart_on_all_cores)?,
        restart(Contender::restart_on_one_core)?,
    ])
}

fn save(server: &Server, mut meanwhile: impl FnMut() -> Result<()>) -> Result<()> {
    let mut client = server.client();
    call(&mut client, &["BGSAVE"])?;
    while is_saving(&mut client)? {
        meanwhile()?;
        thread::sleep(Duration::from_millis(20));
    }
    match client.info("rdb_last_bgsave_status").as_str() {
        "ok" => Ok(()),
        _ => Err("the save failed".into()),
    }
}
