//! Makes a seed into a sequence of commands from a few families.

use std::fmt;

use fastrand::Rng;

use super::families::{self, Family};
use super::grammar::{Command, Expansion, Line};
use super::vocabulary::{COMMON, Speaker};

const COMMANDS_PER_EPISODE: usize = 400;

/// One key of each type, so that every family meets the others' keys.
const OPENING: &str = "!SET string:0 10; !SET plain text; !HSET hash:0 a 1 b x; !RPUSH list:0 3 1 2; \
    !SADD set:0 1 2 3; !ZADD zset:0 1 a 2 b; !XADD stream:0 1-1 a 1";

#[derive(Clone)]
pub struct Episode {
    pub resp3: bool,
    pub commands: Vec<Command>,
}

/// In the quoting that redis-cli reads.
impl fmt::Display for Episode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", if self.resp3 { "RESP3" } else { "RESP2" })?;
        for command in &self.commands {
            let words: Vec<_> = command.iter().map(|word| quote(word)).collect();
            writeln!(f, "  > {:.600}", words.join(" "))?;
        }
        Ok(())
    }
}

fn quote(word: &[u8]) -> String {
    let escaped = word.escape_ascii().to_string();
    if word.is_empty() || escaped.contains([' ', '\\']) {
        format!("\"{escaped}\"")
    } else {
        escaped
    }
}

pub struct Author {
    opening: Line,
    /// The lines of each chosen family, beside their text.
    families: Vec<Vec<(&'static str, Line)>>,
    /// For `%` when no chosen family has a line that fits.
    fallback: Line,
}

impl Author {
    pub fn new(names: Option<&str>) -> Self {
        let find = |name| {
            let family = families::ALL.iter().find(|family| family.name == name);
            family.unwrap_or_else(|| panic!("no family {name}"))
        };
        let chosen: Vec<&Family> = match names {
            Some(names) => names.split(',').map(find).collect(),
            None => families::ALL.iter().collect(),
        };
        let parse =
            |family: &Family| family.lines.iter().map(|text| (*text, Line::parse(text))).collect();
        Self {
            opening: Line::parse(OPENING),
            families: chosen.into_iter().map(parse).collect(),
            fallback: Line::parse("INCR <string>"),
        }
    }

    pub fn write(&self, seed: u64) -> Episode {
        let rng = &mut Rng::with_seed(seed);
        let speaker =
            &mut Speaker::new(families::ALL.iter().flat_map(|family| family.terms).chain(COMMON));
        let lines: Vec<_> = (0..rng.usize(1..=3))
            .flat_map(|_| &self.families[rng.usize(..self.families.len())])
            .collect();
        // Lua reorders XINFO's fields by their hashes, and Redis has more of them.
        let is_single = |text: &str| !text.contains([';', '%', '!']) && !text.contains("XINFO");
        let singles = lines.iter().filter(|(text, _)| is_single(text)).map(|(_, line)| line);
        let singles: Vec<_> = singles.chain([&self.fallback]).collect();

        let mut commands = Expansion::run(&self.opening, rng, speaker, &singles);
        while commands.len() < COMMANDS_PER_EPISODE {
            let (_, line) = lines[rng.usize(..lines.len())];
            commands.extend(Expansion::run(line, rng, speaker, &singles));
        }
        Episode { resp3: rng.bool(), commands }
    }
}
