//! What `<name>` stands for. Families add terms of their own to those here.
//!
//! Deadlines are either past or hours away, so no key expires during an episode.

use std::collections::HashMap;

use fastrand::Rng;

/// Words to choose from, which may hold further `<name>`s.
pub struct Term {
    name: &'static str,
    usual: &'static [&'static str],
    /// Chosen rarely: invalid and extreme words, and keys of another type.
    slips: &'static [&'static str],
}

pub const fn term(
    name: &'static str,
    usual: &'static [&'static str],
    slips: &'static [&'static str],
) -> Term {
    Term { name, usual, slips }
}

pub const MAX: &str = "9223372036854775807";
pub const MIN: &str = "-9223372036854775808";

#[rustfmt::skip]
pub const COMMON: &[Term] = &[
    term("key", &["<string>", "<hash>", "<list>", "<set>", "<zset>", "<stream>", "missing"], &[""]),
    term("string", &["string:<0..3>"], &["<key>"]),
    term("hash", &["hash:<0..2>"], &["<key>"]),
    term("list", &["list:<0..2>"], &["<key>"]),
    term("set", &["set:<0..3>"], &["<key>"]),
    term("zset", &["zset:<0..3>"], &["<key>"]),
    term("stream", &["stream:<0..1>"], &["<key>"]),

    term("value", &["a", "1", "<member>", "<-20..20>", "<integer>", "<float>", "", "two words",
        "line\r\nbreak", "nul\0é", "<bytes>", "<long>"], &["<malformed>"]),
    term("member", &["a", "b", "c", "d", "e", "ab", "<0..5>", "<-2..2>"],
        &["", "007", "1.0", "<integer>", "<bytes>", "<long>"]),
    term("malformed", &["", " 1", "1 ", "+1", "01", "-0", "1.5", "1e2", "0x10", "x", "-",
        "9223372036854775808", "-9223372036854775809"], &[]),
    term("integer", &["<-3..3>", "<-200..200>", "<-70000..70000>", "2147483648", "-4294967297"],
        &[MAX, MIN, "9223372036854775806", "<malformed>"]),
    term("float", &["<-5..5>", "<-5..5>.5", "0.1", "0.2", "1e3", "-2.5e-3", ".5", "3.", "1e17"],
        &["inf", "-inf", "nan", "1e5000", "1e-30", "123456789.123456789", "<malformed>"]),
    term("index", &["0", "-1", "<-3..3>", "<-12..12>"], &[MAX, MIN, "1000", "-1000", "<malformed>"]),
    term("count", &["1", "2", "<0..5>", "100"], &["-1", MAX, MIN, "<malformed>"]),
    term("sample", &["<-4..4>", "100", "-20"], &[MAX, MIN, "<malformed>"]),
    term("pattern", &["*", "a*", "?", "[a-c]*", "[^a]", "*:[01]", "s*:?", "\\a", "*1*"], &["", "[", "[a-", "\\"]),
    term("timeout", &["0.001"], &["-1", "x", "", "1e300", "nan"]),

    term("seconds", &["<unique>000"], &["0", "-1", MAX, MIN, "9223372036854775", "x", "", "1.5"]),
    term("ms", &["<unique>000000"], &["0", "-1", MAX, MIN, "x", "", "1.5"]),
    term("at-seconds", &["410000<0..4>000"], &["1", "0", "-1", MAX, MIN, "x", ""]),
    term("at-ms", &["410000<0..4>000000", "4100000000<100..999>"], &["1", "0", "-1", MAX, MIN, "x", ""]),
];

/// Fills in words.
pub struct Speaker {
    terms: HashMap<&'static str, &'static Term>,
    uniques: u64,
    rising: u64,
}

impl Speaker {
    pub fn new(terms: impl Iterator<Item = &'static Term>) -> Self {
        let mut by_name = HashMap::new();
        for term in terms {
            assert!(by_name.insert(term.name, term).is_none(), "{} is defined twice", term.name);
        }
        Self { terms: by_name, uniques: 0, rising: 1 }
    }

    pub fn say(&mut self, word: &str, rng: &mut Rng, may_slip: bool) -> Vec<u8> {
        let Some((before, rest)) = word.split_once('<') else { return word.into() };
        let (name, after) = rest.split_once('>').unwrap_or_else(|| panic!("unclosed: {word}"));
        [before.into(), self.meaning(name, rng, may_slip), self.say(after, rng, may_slip)].concat()
    }

    fn meaning(&mut self, name: &str, rng: &mut Rng, may_slip: bool) -> Vec<u8> {
        if let Some((low, high)) = name.split_once("..") {
            let bound = |text: &str| text.parse::<i64>().expect("a range of integers");
            return rng.i64(bound(low)..=bound(high)).to_string().into();
        }
        match name {
            "bytes" => (0..rng.usize(1..20)).map(|_| rng.u8(..)).collect(),
            "long" => vec![rng.lowercase() as u8; rng.choice([44, 45, 64, 65, 130, 260]).unwrap()],
            "huge" => vec![rng.lowercase() as u8; rng.usize(1000..20_000)],
            // Whether one of two equal times to live is the later one would depend on the clock.
            "unique" => {
                self.uniques += 1;
                (10 + self.uniques * 7919 % 100_003).to_string().into()
            }
            // Stream IDs mostly grow, and commands mostly name the latest ones.
            "rising" => {
                self.rising += u64::from(rng.u8(..3) == 0);
                self.rising.to_string().into()
            }
            "recent" => self.rising.saturating_sub(rng.u64(..5)).to_string().into(),
            _ => {
                let term = self.terms.get(name).unwrap_or_else(|| panic!("no term {name}"));
                let slips = may_slip && !term.slips.is_empty() && rng.u8(..14) == 0;
                let words = if slips { term.slips } else { term.usual };
                self.say(words[rng.usize(..words.len())], rng, may_slip)
            }
        }
    }
}
