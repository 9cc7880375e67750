//! A batch of commands, encoded once, with holes of fixed width that are rewritten for each send.
//!
//! The text of one *operation* is commands separated by `;`, whose words may hold:
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `{key}` | The operation's key number, in 12 digits |
//! | `{other}` | A key number drawn anew, in 12 digits |
//! | `{tag}` | `{key}` in braces, as a hash tag |
//! | `{again}` | What the last `{other}` or range became |
//! | `{client}` | The connection's number, in 12 digits |
//! | `{serial}` | A 12-digit number that grows with each operation |
//! | `{serial-500}` | What `{serial}` was that many operations ago |
//! | `{10..99}` | A random number in that range, padded to the width of its end |
//! | `{32B}` | That many random letters and digits; anew each time only when keys are sequential |
//!
//! `[text]*3` stands for the text three times over.

use std::ops::{Range, RangeInclusive};

use fastrand::Rng;

const KEY_DIGITS: usize = 12;
const FIRST_SERIAL: u64 = 10_u64.pow(KEY_DIGITS as u32 - 1);
const NOISE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Keys {
    /// Uniform below this count.
    Random(u64),
    Sequential,
}

#[derive(Clone)]
enum Hole {
    Key,
    Other,
    Client,
    /// How far it lags.
    Serial(u64),
    /// Where the digits to repeat start.
    Again(usize),
    Number(RangeInclusive<u64>),
    Noise,
}

pub struct Template {
    batch: Vec<u8>,
    commands: u64,
    operation_bytes: usize,
    holes: Vec<(Range<usize>, Hole)>,
    keys: Keys,
    operations_sent: u64,
    noise: Vec<u8>,
    rng: Rng,
}

impl Template {
    /// Repeats the operation to make about `depth` commands.
    pub fn new(text: &str, depth: u64, keys: Keys) -> Self {
        Self::framed(text, depth, keys, resp)
    }

    /// Like [`new`](Self::new), in memcached's text protocol. Three words make a SET.
    pub fn memcached(text: &str, depth: u64, keys: Keys) -> Self {
        Self::framed(text, depth, keys, memcached)
    }

    fn framed(text: &str, depth: u64, keys: Keys, frame: Framing) -> Self {
        let mut rng = Rng::with_seed(1);
        let mut operation = Vec::new();
        let mut holes = Vec::new();
        let text = spell_out(text);
        let mut last_drawn = 0..0;
        for command in split(&text) {
            let words = command.split_whitespace().count();
            for (position, word) in command.split_whitespace().enumerate() {
                let (mut bytes, word_holes) = expand(word, last_drawn.len(), &mut rng);
                operation.extend(frame(&mut bytes, position, words).bytes());
                for (at, mut hole) in word_holes {
                    let at = operation.len() + at.start..operation.len() + at.end;
                    match &mut hole {
                        Hole::Other | Hole::Number(_) => last_drawn = at.clone(),
                        Hole::Again(source) => *source = last_drawn.start,
                        _ => {}
                    }
                    holes.push((at, hole));
                }
                operation.extend(bytes);
            }
            operation.extend(b"\r\n");
        }
        let noise = match keys {
            Keys::Sequential => letters(NOISE_BYTES + operation.len(), &mut rng),
            Keys::Random(_) => {
                holes.retain(|(_, hole)| !matches!(hole, Hole::Noise));
                Vec::new()
            }
        };
        let per_operation = split(&text).count() as u64;
        let operations = (depth / per_operation).max(1);
        Self {
            batch: operation.repeat(operations as usize),
            commands: operations * per_operation,
            operation_bytes: operation.len(),
            holes,
            keys,
            operations_sent: 0,
            noise,
            rng,
        }
    }

    pub fn batch(&self) -> &[u8] {
        &self.batch
    }

    pub fn commands(&self) -> u64 {
        self.commands
    }

    /// Rewrites the holes in a copy of [`Self::batch`].
    pub fn renew(&mut self, batch: &mut [u8], client: u64) {
        for operation in batch.chunks_exact_mut(self.operation_bytes) {
            let (key, key_count) = match self.keys {
                Keys::Random(count) => (self.rng.u64(..count), count),
                Keys::Sequential => (self.operations_sent, self.operations_sent + 1),
            };
            for (at, hole) in &self.holes {
                let place = &mut operation[at.clone()];
                match hole {
                    Hole::Key => write_key(place, key),
                    Hole::Other => write_key(place, self.rng.u64(..key_count)),
                    Hole::Client => write_key(place, client),
                    Hole::Serial(lag) => {
                        write_key(place, FIRST_SERIAL + self.operations_sent - lag)
                    }
                    Hole::Again(from) => operation.copy_within(*from..from + at.len(), at.start),
                    Hole::Number(range) => write_digits(place, self.rng.u64(range.clone())),
                    Hole::Noise => {
                        let start = self.rng.usize(..NOISE_BYTES);
                        place.copy_from_slice(&self.noise[start..][..place.len()]);
                    }
                }
            }
            self.operations_sent += 1;
        }
    }
}

/// Gives what precedes a word, from its position and the number of words in its command.
type Framing = fn(&mut [u8], usize, usize) -> String;

fn resp(word: &mut [u8], position: usize, words: usize) -> String {
    let count = if position == 0 { format!("*{words}") } else { String::new() };
    format!("{count}\r\n${}\r\n", word.len())
}

fn memcached(word: &mut [u8], position: usize, words: usize) -> String {
    match position {
        0 => {
            word.make_ascii_lowercase();
            String::new()
        }
        2 if words == 3 => format!(" 0 0 {}\r\n", word.len()),
        _ => " ".into(),
    }
}

/// Writes out repetitions.
fn spell_out(text: &str) -> String {
    let repetition = text.split_once("]*").and_then(|(head, tail)| {
        let (before, body) = head.rsplit_once('[')?;
        let after = tail.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let times = tail[..tail.len() - after.len()].parse().ok()?;
        Some(format!("{before}{}{}", body.repeat(times), spell_out(after)))
    });
    repetition.unwrap_or_else(|| text.to_owned())
}

fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(';').filter(|command| !command.trim().is_empty())
}

fn expand(
    word: &str,
    mut drawn_width: usize,
    rng: &mut Rng,
) -> (Vec<u8>, Vec<(Range<usize>, Hole)>) {
    let mut bytes = Vec::new();
    let mut holes = Vec::new();
    // Splitting at both braces leaves the placeholders at the odd positions.
    for (position, part) in word.split(['{', '}']).enumerate() {
        if position % 2 == 0 {
            bytes.extend(part.bytes());
            continue;
        }
        let (hole, width) =
            placeholder(part, drawn_width).unwrap_or_else(|| panic!("bad hole in {word}"));
        if matches!(hole, Hole::Other | Hole::Number(_)) {
            drawn_width = width;
        }
        bytes.extend((part == "tag").then_some(b'{'));
        holes.push((bytes.len()..bytes.len() + width, hole));
        bytes.extend(letters(width, rng));
        bytes.extend((part == "tag").then_some(b'}'));
    }
    (bytes, holes)
}

fn placeholder(name: &str, drawn_width: usize) -> Option<(Hole, usize)> {
    Some(match name {
        "key" | "tag" => (Hole::Key, KEY_DIGITS),
        "other" => (Hole::Other, KEY_DIGITS),
        "again" => (Hole::Again(0), drawn_width),
        "client" => (Hole::Client, KEY_DIGITS),
        "serial" => (Hole::Serial(0), KEY_DIGITS),
        _ => match (name.strip_prefix("serial-"), name.split_once("..")) {
            (Some(lag), _) => (Hole::Serial(lag.parse().ok()?), KEY_DIGITS),
            (_, Some((low, high))) => {
                (Hole::Number(low.parse().ok()?..=high.parse().ok()?), high.len())
            }
            _ => (Hole::Noise, name.strip_suffix('B')?.parse().ok()?),
        },
    })
}

fn letters(count: usize, rng: &mut Rng) -> Vec<u8> {
    (0..count).map(|_| rng.alphanumeric() as u8).collect()
}

/// Every number below 10,000 in four digits.
static QUADS: [[u8; 4]; 10_000] = {
    let mut quads = [[0; 4]; 10_000];
    let mut n = 0;
    while n < quads.len() {
        let digits = [(n / 1000) as u8, (n / 100 % 10) as u8, (n / 10 % 10) as u8, (n % 10) as u8];
        quads[n] = (u32::from_be_bytes(digits) + u32::from_be_bytes(*b"0000")).to_be_bytes();
        n += 1;
    }
    quads
};

fn write_key(place: &mut [u8], mut number: u64) {
    for quad in place[..KEY_DIGITS].as_chunks_mut().0.iter_mut().rev() {
        *quad = QUADS[(number % 10_000) as usize];
        number /= 10_000;
    }
}

fn write_digits(place: &mut [u8], mut number: u64) {
    for digit in place.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

#[cfg(test)]
mod tests {
    use mooli_testkit::Value;

    use super::*;

    fn next_batch(template: &mut Template) -> Vec<Vec<String>> {
        let mut batch = template.batch().to_vec();
        template.renew(&mut batch, 7);
        let mut rest = &batch[..];
        let words =
            |command: Value| command.items().iter().map(|word| word.text().into()).collect();
        (0..template.commands()).map(|_| words(Value::read(&mut rest).unwrap())).collect()
    }

    #[test]
    fn an_operation_shares_its_key_and_the_next_moves_on() {
        let mut template =
            Template::new("SET k:{key} {5B}; X {key}-{client} {serial}", 5, Keys::Sequential);
        next_batch(&mut template);
        let batch = next_batch(&mut template);
        assert_eq!(batch.len(), 4);
        assert_eq!(batch[2][..2], ["SET", "k:000000000003"]);
        assert_eq!(batch[3], ["X", "000000000003-000000000007", "100000000003"]);
        assert_eq!(batch[0][2].len(), 5);
        assert_ne!(batch[0][2], batch[2][2]);
    }

    #[test]
    fn repetitions_draw_anew_and_again_does_not() {
        let text = "[X {other}-{again} {100..999} {again}; ]*2 Y a{tag} {serial-1}";
        let batch = next_batch(&mut Template::new(text, 1, Keys::Random(1)));
        assert_eq!(batch[0][1], "000000000000-000000000000");
        assert_eq!([&batch[0][2], &batch[1][2]], [&batch[0][3], &batch[1][3]]);
        assert_ne!(batch[0][2], batch[1][2]);
        assert_eq!(batch[2], ["Y", "a{000000000000}", "099999999999"]);
    }

    #[test]
    fn random_holes_cover_their_range_and_no_more() {
        let batch = next_batch(&mut Template::new("X {key} {other} {8..10}", 200, Keys::Random(3)));
        for (column, expected) in [(1, [0, 1, 2]), (2, [0, 1, 2]), (3, [8, 9, 10])] {
            let seen: std::collections::BTreeSet<u64> =
                batch.iter().map(|command| command[column].parse().unwrap()).collect();
            assert_eq!(seen, expected.into());
        }
    }
}
