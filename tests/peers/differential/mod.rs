//! Sends the same random commands to mooli and to Redis, and compares replies and final data.
//!
//! A run is a series of short *episodes*, each made from its own seed and starting
//! on empty servers. A difference ends only its episode, so one run lists many,
//! each shrunk to the few commands that it takes.
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `MOOLI_COMMANDS` | 1000000 | How many commands to send |
//! | `MOOLI_SEED` | 1 | The first episode's seed |
//! | `MOOLI_FAMILIES` | all | Names from `families`, separated by commas |

mod agreement;
pub mod episode;
mod families;
mod grammar;
mod referee;
mod vocabulary;

use std::collections::BTreeMap;
use std::env;

use mooli_testkit::{Program, setting};

use crate::mooli;

use episode::Author;
use referee::Referee;

/// Shrinking is slow, and more than this many are no easier to work through.
const MOST_DIFFERENCES: usize = 60;

#[test]
#[ignore = "needs Redis: run scripts/test-peers"]
fn mooli_agrees_with_redis() {
    let families = env::var("MOOLI_FAMILIES").ok();
    let commands = setting("MOOLI_COMMANDS", 1_000_000);
    assert_none(&differences(mooli(), families.as_deref(), commands));
}

/// Otherwise the grammar reaches behaviour that is random or depends on time.
#[test]
#[ignore = "needs Redis: run scripts/test-peers"]
fn redis_agrees_with_itself() {
    assert_none(&differences(Program::redis(), None, setting("MOOLI_COMMANDS", 50_000)));
}

#[test]
#[ignore = "needs Redis and Valkey: run scripts/test-peers"]
fn a_server_that_differs_is_noticed() {
    let found = differences(Program::valkey(), Some("strings"), 2_000);
    assert!(!found.is_empty(), "Valkey lacks several of Redis 8's string commands");
}

fn assert_none(differences: &[String]) {
    assert!(
        differences.is_empty(),
        "{} kinds of difference:\n\n{}",
        differences.len(),
        differences.join("\n")
    );
}

/// One report for each kind of difference between Redis and `subject`.
fn differences(subject: Program, families: Option<&str>, commands: u64) -> Vec<String> {
    let author = Author::new(families);
    let mut referee = Referee::new(subject);
    let mut reports = BTreeMap::new();
    let mut sent = 0;
    for seed in setting("MOOLI_SEED", 1).. {
        if sent >= commands || reports.len() >= MOST_DIFFERENCES {
            break;
        }
        let episode = author.write(seed);
        sent += episode.commands.len() as u64;
        if let Some(difference) = referee.play(&episode)
            && !reports.contains_key(&difference.kind)
        {
            let (shortest, difference) = referee.shrink(episode, difference);
            let report = format!("seed {seed}, {shortest}{}\n", difference.description);
            reports.insert(difference.kind, report);
        }
    }
    println!("compared {sent} commands");
    reports.into_values().collect()
}
