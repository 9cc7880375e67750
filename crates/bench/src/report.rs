//! Prints results as Markdown tables, a row at a time. A ratio above 1 always favours mooli.

use crate::Result;
use crate::contender::Contender;
use crate::speed::Speed;

pub const MEAN: &str = "Geometric mean";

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
    /// The heading and width of each.
    columns: Vec<(String, usize)>,
    /// Those of the current table.
    ratios: Vec<f64>,
    failures: usize,
    printed: String,
}

impl Report {
    pub fn new(contenders: &[Contender]) -> Self {
        Self {
            names: contenders.iter().map(|contender| contender.name).collect(),
            has_mooli: !contenders[0].is_peer,
            title: "",
            columns: Vec::new(),
            ratios: Vec::new(),
            failures: 0,
            printed: String::new(),
        }
    }

    /// Notes a failure, so that the other rows still run.
    pub fn check<T>(&mut self, name: &str, result: Result<T>) -> Option<T> {
        self.failures += usize::from(result.is_err());
        result.inspect_err(|error| eprintln!("{name} failed: {error}")).ok()
    }

    pub fn speed(
        &mut self,
        title: &'static str,
        name: &'static str,
        target: Option<f64>,
        speeds: &[Speed],
    ) {
        let figure = Figure::higher(name, target.map_or(Target::None, Target::Ratio));
        let rates: Vec<_> =
            speeds.iter().map(|speed| speed.commands_per_cpu_second / 1e6).collect();
        let heading = format!("Server, load CPU ({})", self.names[0]);
        let [server, load] = [speeds[0].server_busy, speeds[0].load_busy].map(|busy| busy * 100.0);
        self.annotated(title, &figure, &rates, (&heading, format!("{server:.0}%, {load:.0}%")));
    }

    /// Returns its ratio.
    pub fn figure(&mut self, title: &'static str, figure: &Figure, values: &[f64]) -> Option<f64> {
        self.table(title, 40, 7, &[("Ratio", 6), ("Target", 17)]);
        let cells = self.compare(figure, values);
        self.line(&cells);
        let (mooli, peers) = self.split(values);
        figure.ratio(mooli, peers)
    }

    /// A row that sums up others, and so has no figures of its own.
    pub fn ratio(&mut self, title: &'static str, name: &str, ratio: f64) {
        self.table_of(title, &[("Row", 22), ("Ratio", 6), ("Target", 15)]);
        self.ratios.push(ratio);
        self.line(&[name.to_owned(), format!("{ratio:.2}x"), String::new()]);
    }

    /// Has `measure` report on mooli and this peer only.
    pub fn against<T>(&mut self, peer: &'static str, measure: impl FnOnce(&mut Self) -> T) -> T {
        let pair = vec![self.names[0], peer];
        let usual = std::mem::replace(&mut self.names, pair);
        let outcome = measure(self);
        self.names = usual;
        outcome
    }

    pub fn printed(&self) -> &str {
        &self.printed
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
        let Some(mean) = geometric_mean(self.ratios.iter().copied()) else { return };
        let cell = |(heading, _): &(String, usize)| match heading.as_str() {
            "Row" => MEAN.to_owned(),
            "Ratio" => format!("{mean:.2}x"),
            "Target" => Figure::higher(MEAN, Target::Ratio(target)).verdict(None, Some(mean)),
            _ => String::new(),
        };
        self.line(&self.columns.iter().map(cell).collect::<Vec<_>>());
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
        let mut columns = vec![("Row", name_width)];
        columns.extend(self.names.iter().map(|name| (*name, value_width)));
        columns.extend(extra);
        self.table_of(title, &columns);
    }

    fn table_of(&mut self, title: &'static str, columns: &[(&str, usize)]) {
        if self.title == title {
            return;
        }
        self.title = title;
        self.ratios.clear();
        self.columns = columns
            .iter()
            .map(|&(heading, width)| (heading.into(), heading.len().max(width)))
            .collect();
        self.print(format!("\n### {title}\n\n"));
        self.line(&columns.iter().map(|(heading, _)| heading.to_string()).collect::<Vec<_>>());
        self.line(&self.columns.iter().map(|(_, width)| "-".repeat(*width)).collect::<Vec<_>>());
    }

    fn line(&mut self, cells: &[String]) {
        let padded =
            cells.iter().zip(&self.columns).map(|(cell, (_, width))| format!("| {cell:width$} "));
        self.print(padded.collect::<String>() + "|\n");
    }

    fn print(&mut self, text: String) {
        print!("{text}");
        self.printed += &text;
    }
}

pub fn geometric_mean(ratios: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> = ratios.into_iter().map(f64::ln).collect();
    let count = logarithms.len() as f64;
    (count > 0.0).then(|| (logarithms.iter().sum::<f64>() / count).exp())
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
