//! Prints the sweep's rows, weakest first, and then their means.

use super::measure::Rates;
use super::plan::{DataSet, Row};
use crate::contender::Contender;

/// How many of the weakest and of the best rows the summary repeats.
const EXTREMES: usize = 5;

pub struct Outcome {
    family: &'static str,
    size: String,
    operation: &'static str,
    rates: Rates,
    /// Of mooli's rate to the better peer's.
    pub ratio: Option<f64>,
}

impl Outcome {
    pub fn new(set: &DataSet, row: Row, contenders: &[Contender], rates: Rates) -> Self {
        let best = |is_peer: bool| {
            let side = contenders.iter().zip(&rates).filter(|(each, _)| each.is_peer == is_peer);
            side.filter_map(|(_, rate)| *rate).reduce(f64::max)
        };
        let ratio = best(false).zip(best(true)).map(|(mooli, peer)| mooli / peer);
        Self { family: set.family.name, size: set.size_name(), operation: row.text, rates, ratio }
    }
}

pub fn print(contenders: &[Contender], outcomes: &[Outcome]) {
    let mut sorted: Vec<_> = outcomes.iter().collect();
    sorted.sort_by(|a, b| a.ratio.unwrap_or(0.0).total_cmp(&b.ratio.unwrap_or(0.0)));
    print_rows("Commands per second of server CPU", contenders, &sorted);

    sorted.retain(|outcome| outcome.ratio.is_some());
    let Some(overall) = mean(outcomes.iter()) else { return };
    println!("\n### Geometric means of the ratios\n");
    println!("| Family | All | By size |\n|---|---|---|");
    for family in outcomes.chunk_by(|a, b| a.family == b.family) {
        let sizes = family.chunk_by(|a, b| a.size == b.size);
        let sizes = sizes.map(|rows| format!("{}: {}", rows[0].size, times(mean(rows.iter()))));
        let sizes = sizes.collect::<Vec<_>>().join(", ");
        println!("| {} | {} | {sizes} |", family[0].family, times(mean(family.iter())));
    }
    let under = |bound| sorted.partition_point(|outcome| outcome.ratio < Some(bound));
    println!(
        "\n{} rows, with a geometric mean of {overall:.2}x: {} under 1x, {} under 1.2x, {} at 2x or more.",
        sorted.len(),
        under(1.0),
        under(1.2),
        sorted.len() - under(2.0),
    );
    if sorted.len() > 4 * EXTREMES {
        sorted.drain(EXTREMES..sorted.len() - EXTREMES);
        print_rows("The weakest and the best", contenders, &sorted);
    }
}

fn print_rows(title: &str, contenders: &[Contender], outcomes: &[&Outcome]) {
    let names: String = contenders.iter().map(|each| format!(" {:>6} |", each.name)).collect();
    println!("\n### {title}\n");
    println!("|  Ratio |{names} {:12} | {:7} | Operation |", "Family", "Size");
    println!("|{}", "---|".repeat(contenders.len() + 4));
    for Outcome { family, size, operation, rates, ratio } in outcomes {
        let rates: String =
            rates.iter().map(|rate| format!(" {:>6} |", rate.map_or("-".into(), short))).collect();
        println!("| {:>6} |{rates} {family:12} | {size:7} | `{operation}` |", times(*ratio));
    }
}

fn mean<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Option<f64> {
    crate::report::geometric_mean(outcomes.filter_map(|outcome| outcome.ratio))
}

fn times(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.2}x"))
}

fn short(rate: f64) -> String {
    let (scaled, suffix) = match rate {
        1e6.. => (rate / 1e6, "M"),
        1e3.. => (rate / 1e3, "k"),
        _ => (rate, ""),
    };
    crate::report::three_digits(scaled) + suffix
}
