//! Chooses rows by the filters, and fits their text to a size.
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `$K`, `$F`, `$M`, `$I` | The key, field, member or stream ID of the operation's element |
//! | `$O` | Another member, drawn anew |
//! | `$X`, `$J` | A member or stream ID that is new, and greater than all before |
//! | `$V` | A value. Values and members have the size's length, which is `$B` |
//! | `$C`, `$HALF`, `$P` | The number of elements, half of it, and a random position |
//! | `$S`, `$G` | A random score with a fraction, and a random place |
//! | `$R` | A radius in kilometres that holds some fifty places |
//! | `$DUMP(key)` | What the server gives for `DUMP key` |
//! | `[10 text]` | The text ten times, with `%` counting from zero |
//!
//! Those in braces are the load generator's.

use super::rows::{FAMILIES, Family, Size};
use crate::Result;

/// The area in which `$G` falls, in square kilometres.
const REGION: f64 = 880_000.0;

/// One family at one size, with the rows to run on it.
pub struct DataSet {
    pub family: &'static Family,
    size: Size,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub text: &'static str,
    pub may_miss: bool,
}

impl Row {
    /// Each command's words.
    fn commands(self) -> impl Iterator<Item = Vec<&'static str>> {
        let is_repetition = |word: &&str| word.starts_with(['[', ']']);
        let words = move |command: &'static str| {
            command.split_whitespace().skip_while(is_repetition).collect()
        };
        self.text.split(';').map(words)
    }

    pub fn command_names(self) -> impl Iterator<Item = &'static str> {
        self.commands().map(|words| words[0])
    }
}

impl DataSet {
    pub fn elements(&self) -> u64 {
        self.size.0
    }

    /// Such as `10k`, or `10x1MB` for values longer than the usual 16 bytes.
    pub fn size_name(&self) -> String {
        let count = match self.size.0 {
            count @ ..1000 => count.to_string(),
            count @ ..1_000_000 => format!("{}k", count / 1000),
            count => format!("{}M", count / 1_000_000),
        };
        match self.size.1 {
            ..1024 => count,
            bytes @ ..0x10_0000 => format!("{count}x{}kB", bytes >> 10),
            bytes => format!("{count}x{}MB", bytes >> 20),
        }
    }

    /// New members and IDs are greater than those of any earlier `generation`, of which there
    /// may be 800.
    pub fn expand(&self, text: &str, generation: usize) -> String {
        let (count, bytes) = self.size;
        let padded = |width: usize, end: &str| self.family.padding.repeat(bytes - width) + end;
        let new = format!("{}{{serial}}", 200 + generation);
        let radius = (50.0 / count as f64 * REGION / std::f64::consts::PI).sqrt();
        let meanings = [
            ("$K", "k{key}".to_owned()),
            ("$F", "f{key}".to_owned()),
            ("$M", padded(12, "{key}")),
            ("$I", "1{key}-0".to_owned()),
            ("$O", padded(12, "{other}")),
            ("$X", padded(15, &new)),
            ("$J", format!("{new}-1")),
            ("$V", format!("{{{bytes}B}}")),
            ("$B", bytes.to_string()),
            ("$C", count.to_string()),
            ("$HALF", (count / 2).to_string()),
            ("$P", format!("{{{}..{}}}", count / 10, count - 1)),
            ("$S", "{100000..999999}.{10..99}".to_owned()),
            ("$G", "1{0..9}.{0..99999} 4{0..9}.{0..99999}".to_owned()),
            ("$R", format!("{radius:.1}")),
        ];
        meanings.iter().fold(repeat(text), |text, (name, meaning)| text.replace(name, meaning))
    }
}

fn repeat(text: &str) -> String {
    // Splitting at both brackets leaves the repetitions at the odd positions.
    let parts = text.split(['[', ']']).enumerate().map(|(position, part)| {
        if position % 2 == 0 {
            return part.to_owned();
        }
        let (times, body) = part.split_once(' ').expect("a repetition has a count");
        let times = times.parse().expect("a repetition's count is a number");
        let copies = (0..times).map(|index: u32| body.replace('%', &index.to_string()));
        copies.collect::<Vec<_>>().join(" ")
    });
    parts.collect()
}

fn everything() -> Vec<DataSet> {
    let at_size = |family: &'static Family, size: Size| {
        let lines = family.rows.trim().lines().map(|line| line.trim().split_at(2));
        let rows = lines.filter(|(mark, _)| match *mark {
            "= " => size == family.sizes[0],
            "# " | "? " => size.1 == family.sizes[0].1,
            "* " => true,
            _ => panic!("{mark:?} is no mark"),
        });
        let rows = rows.map(|(mark, text)| Row { text, may_miss: mark == "? " }).collect();
        DataSet { family, size, rows }
    };
    let sizes =
        |family: &'static Family| family.sizes.iter().map(move |size| at_size(family, *size));
    FAMILIES.iter().flat_map(sizes).collect()
}

/// A filter is a family, a size or a command. A row must match one filter of each kind given.
pub fn select(filters: &[String]) -> Result<Vec<DataSet>> {
    let mut sets = everything();
    let is_family = |set: &DataSet, filter: &str| set.family.name == filter;
    let is_size = |set: &DataSet, filter: &str| set.size_name().eq_ignore_ascii_case(filter);
    let sends =
        |row: &Row, filter: &str| row.command_names().any(|name| name.eq_ignore_ascii_case(filter));

    let (mut families, mut sizes, mut commands) = (Vec::new(), Vec::new(), Vec::new());
    for filter in filters {
        if sets.iter().any(|set| is_family(set, filter)) {
            families.push(filter);
        } else if sets.iter().any(|set| is_size(set, filter)) {
            sizes.push(filter);
        } else if sets.iter().flat_map(|set| &set.rows).any(|row| sends(row, filter)) {
            commands.push(filter);
        } else {
            return Err(format!("{filter} is no family, size or command of the sweep").into());
        }
    }
    let passes = |filters: &[&String], test: &dyn Fn(&str) -> bool| {
        filters.is_empty() || filters.iter().any(|filter| test(filter))
    };
    sets.retain_mut(|set| {
        set.rows.retain(|row| passes(&commands, &|filter| sends(row, filter)));
        !set.rows.is_empty()
            && passes(&families, &|filter| is_family(set, filter))
            && passes(&sizes, &|filter| is_size(set, filter))
    });
    if sets.is_empty() { Err("no row matches all the filters".into()) } else { Ok(sets) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATA_SECTIONS: [&str; 10] = [
        "Strings",
        "Keys",
        "Hashes",
        "Lists",
        "Sets",
        "Sorted sets",
        "Streams",
        "Bitmaps",
        "HyperLogLog",
        "Geo",
    ];
    /// No peer has the first two, and the last would time a second server.
    const NOT_COMPARED: [&str; 3] = ["DELMATCH", "ZAROUND", "MIGRATE"];

    #[test]
    fn every_data_command_has_a_row() {
        let rows = everything().into_iter().flat_map(|set| set.rows);
        let sent: Vec<_> = rows.flat_map(|row| row.commands()).collect();
        let reference = include_str!("../../../../docs/commands.md");
        for title in DATA_SECTIONS {
            let (_, rest) = reference.split_once(&format!("\n## {title}\n")).expect(title);
            let section = rest.split("\n## ").next().unwrap();
            let mut syntaxes =
                section.lines().filter_map(|line| line.strip_prefix("| `")).peekable();
            assert!(syntaxes.peek().is_some(), "{title} lists commands");
            for syntax in syntaxes {
                let words = syntax.split([' ', '`']);
                let name: Vec<_> =
                    words.take_while(|word| word.starts_with(char::is_uppercase)).take(2).collect();
                let is_sent = sent.iter().any(|words| words.starts_with(&name));
                assert!(is_sent || NOT_COMPARED.contains(&name[0]), "{name:?} has no row");
            }
        }
    }

    #[test]
    fn filters_of_one_kind_widen_and_of_different_kinds_narrow() {
        let chosen = |filters: &str| {
            let filters: Vec<_> = filters.split(' ').map(String::from).collect();
            let describe = |set: &DataSet| {
                format!("{} {} {}", set.family.name, set.size_name(), set.rows.len())
            };
            select(&filters).map(|sets| sets.iter().map(describe).collect::<Vec<_>>()).ok()
        };
        assert_eq!(chosen("lists 10k 10x1MB lindex").unwrap(), ["lists 10k 1", "lists 10x1MB 1"]);
        assert_eq!(chosen("lists zadd"), None);
        assert_eq!(chosen("nothing"), None);
    }

    #[test]
    fn text_is_fitted_to_the_size() {
        let set = &select(&["sets".into(), "100".into()]).unwrap()[0];
        assert_eq!(
            set.expand("X [2 $X%] $M $P $HALF", 7),
            "X m207{serial}0 m207{serial}1 mmmm{key} {10..99} 50"
        );
    }
}
