//! Times every data command at several sizes, to find those where mooli is weakest.
//!
//! There are over a thousand rows, so each gets only a glance. One that seems weak is
//! measured again for longer, and that second figure is reported whichever is better.

mod measure;
mod plan;
mod rows;
mod summary;

use crate::Result;
use crate::contender::{self, Contender};
use crate::options::Options;
use measure::{Arena, Effort};
use plan::{DataSet, Row};
use summary::Outcome;

/// The first filter, after which the others are the sweep's own.
pub const NAME: &str = "sweep";
const WEAK_RATIO: f64 = 1.1;

pub fn run(options: &Options) -> Result<()> {
    let sets = plan::select(&options.filters[1..])?;
    if options.list {
        for set in &sets {
            for row in &set.rows {
                println!("{:13} {:8} {}", set.family.name, set.size_name(), row.text);
            }
        }
        return Ok(());
    }

    let contenders = contender::line_up(options)?;
    let mut outcomes = Vec::new();
    for set in &sets {
        let mut arena = None;
        for row in &set.rows {
            match outcome(set, *row, &contenders, &mut arena) {
                Ok(outcome) => outcomes.push(outcome),
                Err(error) => {
                    eprintln!(
                        "{} {} {} failed: {error}",
                        set.family.name,
                        set.size_name(),
                        row.text
                    );
                    // The row may have left the data in any state.
                    if arena.take().is_none() {
                        break;
                    }
                }
            }
        }
    }
    let failures = sets.iter().map(|set| set.rows.len()).sum::<usize>() - outcomes.len();
    summary::print(&contenders, &outcomes);
    if failures == 0 { Ok(()) } else { Err(format!("{failures} of the rows failed").into()) }
}

fn outcome<'a>(
    set: &'a DataSet,
    row: Row,
    contenders: &'a [Contender],
    arena: &mut Option<Arena<'a>>,
) -> Result<Outcome> {
    let arena = match arena {
        Some(arena) => arena,
        None => arena.insert(Arena::load(set, contenders)?),
    };
    let mut measure =
        |effort| arena.measure(row, effort).map(|rates| Outcome::new(set, row, contenders, rates));
    let glance = measure(Effort::Glance)?;
    match glance.ratio {
        Some(ratio) if ratio < WEAK_RATIO => measure(Effort::Thorough),
        _ => Ok(glance),
    }
}
