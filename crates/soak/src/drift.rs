//! Whether the last fifth of a run is level with the second. The first is the warm-up.
//!
//! Each part is the median of its windows, so that a save, a sync or a busy neighbour does not
//! decide. Latency is still the noisiest figure: CPU per command shows a smaller slowdown.

#[derive(Clone, Copy)]
pub struct Window {
    pub commands_per_second: f64,
    pub p99_ms: f64,
    pub cpu_us_per_command: f64,
    pub primary_mb: f64,
    pub replica_mb: f64,
    pub keys: f64,
}

type Figure = fn(&Window) -> f64;

/// A bound on the late figure as a multiple of the early one.
enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

const FIGURES: [(&str, Figure, Bound); 6] = [
    ("resident MB", |window| window.primary_mb, Bound::AtMost(1.05)),
    ("replica's resident MB", |window| window.replica_mb, Bound::AtMost(1.1)),
    // Under `maxmemory` a leak does not grow the process: it displaces keys.
    ("keys held", |window| window.keys, Bound::AtLeast(0.97)),
    ("p99 ms", |window| window.p99_ms, Bound::AtMost(1.5)),
    ("CPU µs per command", |window| window.cpu_us_per_command, Bound::AtMost(1.25)),
    ("commands per second", |window| window.commands_per_second, Bound::AtLeast(0.9)),
];

pub fn median(windows: &[Window], figure: Figure) -> f64 {
    let mut values: Vec<_> = windows.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the comparison, and returns the names of the figures that have drifted.
pub fn judge(windows: &[Window]) -> Vec<&'static str> {
    let fifth = windows.len() / 5;
    let (early, late) = (&windows[fifth..2 * fifth], &windows[windows.len() - fifth..]);
    let mut drifted = Vec::new();
    for (name, figure, bound) in FIGURES {
        let (early, late) = (median(early, figure), median(late, figure));
        let ratio = late / early;
        let (level, allowed) = match bound {
            Bound::AtMost(most) => (ratio <= most, format!("at most {most}")),
            Bound::AtLeast(least) => (ratio >= least, format!("at least {least}")),
        };
        println!("{name:>22}: {early:.2} early, {late:.2} late, {ratio:.2} times ({allowed})");
        drifted.extend((!level).then_some(name));
    }
    drifted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drifted(change: impl Fn(f64, &mut Window)) -> Vec<&'static str> {
        let mut windows = [Window {
            commands_per_second: 30_000.0,
            p99_ms: 1.0,
            cpu_us_per_command: 10.0,
            primary_mb: 100.0,
            replica_mb: 100.0,
            keys: 100_000.0,
        }; 100];
        windows.iter_mut().zip(0..).for_each(|(window, percent)| change(percent.into(), window));
        judge(&windows)
    }

    #[test]
    fn a_warm_up_and_spikes_are_not_drift() {
        assert!(drifted(|percent, window| window.primary_mb = 5.0 * percent.min(20.0)).is_empty());
        assert!(drifted(|percent, window| window.p99_ms += (percent - 94.0).max(0.0)).is_empty());
    }

    #[test]
    fn steady_growth_is() {
        assert_eq!(drifted(|percent, window| window.primary_mb += percent / 10.0), ["resident MB"]);
        assert_eq!(drifted(|percent, window| window.keys -= percent * 60.0), ["keys held"]);
        assert_eq!(drifted(|percent, window| window.p99_ms += percent / 50.0), ["p99 ms"]);
    }
}
