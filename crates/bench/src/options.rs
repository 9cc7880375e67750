//! The command line.

use std::path::PathBuf;

use crate::Result;
use crate::workloads::SPEED;

pub const USAGE: &str = "\
Usage: scripts/bench [OPTION]... [FILTER]...
       scripts/bench [OPTION]... sweep [FAMILY | SIZE | COMMAND]...

A filter is a group (strings), a row (get-16, strings/get-16) or the start of
either followed by a star (get-*). The filter speed stands for all groups in
the main table of speeds. Without a filter, every row runs.

The sweep times every data command at several sizes: try sweep lists 10k lpos.

  --list         show the rows instead of running them
  --quick        about a second per row; scenarios at a tenth of their size
  --mooli PATH   measure this binary instead of building one
  --only-mooli   leave out Redis and Valkey
  --only-peers   leave out mooli
  --chart FILE   also draw the ratios of each table, as SVG
  --from FILE    with --chart: draw the tables in this Markdown file instead of running
";

#[derive(Default)]
pub struct Options {
    pub filters: Vec<String>,
    pub help: bool,
    pub list: bool,
    pub quick: bool,
    pub mooli: Option<PathBuf>,
    pub only_mooli: bool,
    pub only_peers: bool,
    pub chart: Option<PathBuf>,
    pub from: Option<PathBuf>,
}

impl Options {
    pub fn parse(mut args: impl Iterator<Item = String>) -> Result<Self> {
        let mut options = Self::default();
        while let Some(arg) = args.next() {
            let mut path = || args.next().map(PathBuf::from).ok_or(format!("{arg} needs a path"));
            match arg.as_str() {
                "--help" | "-h" => options.help = true,
                "--list" => options.list = true,
                "--quick" => options.quick = true,
                "--mooli" => options.mooli = Some(path()?),
                "--chart" => options.chart = Some(path()?),
                "--from" => options.from = Some(path()?),
                "--only-mooli" => options.only_mooli = true,
                "--only-peers" => options.only_peers = true,
                _ if arg.starts_with('-') => return Err(format!("unknown option {arg}").into()),
                "speed" => options.filters.extend(SPEED.iter().map(|group| group.name.into())),
                _ => options.filters.push(arg),
            }
        }
        if options.only_mooli && options.only_peers {
            return Err("--only-mooli and --only-peers leave nothing to measure".into());
        }
        if options.from.is_some() && options.chart.is_none() {
            return Err("--from needs --chart".into());
        }
        Ok(options)
    }

    pub fn selects(&self, group: &str, row: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| matches(filter, group, row))
    }
}

pub fn matches(filter: &str, group: &str, row: &str) -> bool {
    [group, row, &format!("{group}/{row}")].iter().any(|name| match filter.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => *name == filter,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_exact_unless_it_ends_in_a_star() {
        for filter in ["strings", "get-16", "strings/get-16", "get-*", "strings/g*"] {
            assert!(matches(filter, "strings", "get-16"), "{filter}");
        }
        for filter in ["get-1", "get", "log/get-16", "set*"] {
            assert!(!matches(filter, "strings", "get-16"), "{filter}");
        }
    }
}
