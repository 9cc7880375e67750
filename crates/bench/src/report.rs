//! Prints results as Markdown tables, a row at a time. A ratio above 1 always favours mooli.

use crate::Result;
use crate::contender::Contender;
use crate::speed::Speed;
use crate::workloads::Row;

const MEAN: &str = "Geometric mean";

#[derive(Clone, Copy)]
pub enum Target {
    None,
    /// At least this many times better than the better peer.
    Ratio(f64),
    /// A bound on mooli's own figure.
    AtMost(f64),
}

/// A measured quantity.
pub struct Figure {
    name: &'static str,
    higher_is_better: bool,
    target: Target,
}

impl Figure {
    pub const fn lower(name: &'static str, target: Target) -> Self {
        Self { name, higher_is_better: false, target }
    }

    pub const fn higher(name: &'static str, target: Target) -> Self {
        Self { name, higher_is_better: true, target }
    }

    fn ratio(&self, mooli: Option<f64>, peers: &[f64]) -> Option<f64> {
        let peers = peers.iter().copied();
        let ratio = match self.higher_is_better {
            true => mooli? / peers.reduce(f64::max)?,
            false => peers.reduce(f64::min)? / mooli?,
        };
        Some(ratio).filter(|ratio| ratio.is_finite() && *ratio > 0.0)
    }

    fn verdict(&self, mooli: Option<f64>, ratio: Option<f64>) -> String {
        let (goal, met) = match self.target {
            Target::None => return String::new(),
            Target::Ratio(least) => (format!("{least}x"), ratio.map(|ratio| ratio >= least)),
            Target::AtMost(most) => (format!("≤ {most}"), mooli.map(|mooli| mooli <= most)),
        };
        goal + met.map_or("", |met| if met { " met" } else { " **missed**" })
    }
}

pub struct Report {
    names: Vec<&'static str>,
    has_mooli: bool,
    title: &'static str,
    widths: Vec<usize>,
    /// Those of the current table.
    ratios: Vec<f64>,
    failures: usize,
}

impl Report {
    pub fn new(contenders: &[Contender]) -> Self {
        Self {
            names: contenders.iter().map(|contender| contender.name).collect(),
            has_mooli: !contenders[0].is_peer,
            title: "",
            widths: Vec::new(),
            ratios: Vec::new(),
            failures: 0,
        }
    }

    /// Notes a failure, so that the other rows still run.
    pub fn check<T>(&mut self, name: &str, result: Result<T>) -> Option<T> {
        self.failures += usize::from(result.is_err());
        result.inspect_err(|error| eprintln!("{name} failed: {error}")).ok()
    }

    pub fn speed(&mut self, title: &'static str, row: &Row, speeds: &[Speed]) {
        let figure = Figure::higher(row.name, row.target.map_or(Target::None, Target::Ratio));
        let rates: Vec<_> =
            speeds.iter().map(|speed| speed.commands_per_cpu_second / 1e6).collect();
        let heading = format!("Server, load CPU ({})", self.names[0]);
        let [server, load] = [speeds[0].server_busy, speeds[0].load_busy].map(|busy| busy * 100.0);
        self.annotated(title, &figure, &rates, (&heading, format!("{server:.0}%, {load:.0}%")));
    }

    pub fn figure(&mut self, title: &'static str, figure: &Figure, values: &[f64]) {
        self.table(title, 40, 7, &[("Ratio", 6), ("Target", 17)]);
        let cells = self.compare(figure, values);
        self.line(&cells);
    }

    /// A figure with one more column.
    pub fn annotated(
        &mut self,
        title: &'static str,
        figure: &Figure,
        values: &[f64],
        (heading, note): (&str, String),
    ) {
        self.table(title, 22, 7, &[("Ratio", 6), ("Target", 15), (heading, 0)]);
        let mut cells = self.compare(figure, values);
        cells.push(note);
        self.line(&cells);
    }

    /// Ends the current table with the mean of its ratios, if it has all `rows` of them.
    pub fn geometric_mean(&mut self, rows: usize, target: f64) {
        if self.ratios.len() != rows {
            return;
        }
        let mean = (self.ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / rows as f64).exp();
        let mut cells = vec![MEAN.to_owned()];
        cells.resize(1 + self.names.len(), String::new());
        cells.push(format!("{mean:.2}x"));
        cells.push(Figure::higher(MEAN, Target::Ratio(target)).verdict(None, Some(mean)));
        cells.resize(self.widths.len(), String::new());
        self.line(&cells);
    }

    pub fn finish(self) -> Result<()> {
        match self.failures {
            0 => Ok(()),
            count => Err(format!("{count} of the rows failed").into()),
        }
    }

    pub fn round_trips(&mut self, name: &'static str, speeds: &[Speed]) {
        let title = "Round trip of a batch in microseconds: p50 / p99 / p99.9";
        self.table(title, 22, 20, &[("Ratios", 21)]);
        let ratio = |at: usize| {
            let values: Vec<_> = speeds.iter().map(|speed| speed.latency[at]).collect();
            let (mooli, peers) = self.split(&values);
            Figure::lower(name, Target::None)
                .ratio(mooli, peers)
                .map(|ratio| format!("{ratio:.2}x"))
        };
        let mut cells = vec![name.to_owned()];
        cells.extend(
            speeds.iter().map(|speed| speed.latency.map(|us| format!("{us:.0}")).join(" / ")),
        );
        cells.push((0..3).filter_map(ratio).collect::<Vec<_>>().join(" / "));
        self.line(&cells);
    }

    fn split<'a>(&self, values: &'a [f64]) -> (Option<f64>, &'a [f64]) {
        let (mooli, peers) = values.split_at(self.has_mooli.into());
        (mooli.first().copied(), peers)
    }

    fn compare(&mut self, figure: &Figure, values: &[f64]) -> Vec<String> {
        let (mooli, peers) = self.split(values);
        let ratio = figure.ratio(mooli, peers);
        self.ratios.extend(ratio);
        let mut cells = vec![figure.name.to_owned()];
        cells.extend(values.iter().copied().map(three_digits));
        cells.push(ratio.map(|ratio| format!("{ratio:.2}x")).unwrap_or_default());
        cells.push(figure.verdict(mooli, ratio));
        cells
    }

    /// Starts a table, unless it is the current one.
    fn table(
        &mut self,
        title: &'static str,
        name_width: usize,
        value_width: usize,
        extra: &[(&str, usize)],
    ) {
        if self.title == title {
            return;
        }
        self.title = title;
        self.ratios.clear();
        let mut columns = vec![("Row", name_width)];
        columns.extend(self.names.iter().map(|name| (*name, value_width)));
        columns.extend(extra);
        self.widths = columns.iter().map(|(heading, width)| heading.len().max(*width)).collect();
        println!("\n### {title}\n");
        self.line(&columns.iter().map(|(heading, _)| heading.to_string()).collect::<Vec<_>>());
        self.line(&self.widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>());
    }

    fn line(&self, cells: &[String]) {
        let padded =
            cells.iter().zip(&self.widths).map(|(cell, width)| format!("| {cell:width$} "));
        println!("{}|", padded.collect::<String>());
    }
}

pub fn three_digits(value: f64) -> String {
    if value.is_nan() {
        return "failed".into();
    }
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_against_the_better_peer() {
        let speed = Figure::higher("speed", Target::Ratio(2.5));
        assert_eq!(speed.ratio(Some(6.0), &[2.0, 3.0]), Some(2.0));
        assert_eq!(speed.verdict(Some(6.0), Some(2.0)), "2.5x **missed**");
        assert_eq!(speed.ratio(Some(6.0), &[]), None);
        assert_eq!(speed.verdict(Some(6.0), None), "2.5x");

        let size = Figure::lower("size", Target::AtMost(50.0));
        assert_eq!(size.ratio(Some(40.0), &[100.0, 80.0]), Some(2.0));
        assert_eq!(size.verdict(Some(40.0), None), "≤ 50 met");
    }
}
