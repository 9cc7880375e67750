//! A batch of commands, encoded once, with holes of fixed width that are rewritten for each send.
//!
//! The text of one *operation* is commands separated by `;`, whose words may hold:
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `{key}` | The operation's key number, in 12 digits |
//! | `{other}` | A key number drawn anew, in 12 digits |
//! | `{client}` | The connection's number, in 12 digits |
//! | `{serial}` | A 12-digit number that grows with each operation |
//! | `{10..99}` | A random number in that range, padded to the width of its end |
//! | `{32B}` | That many random letters and digits; anew each time only when keys are sequential |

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
    Serial,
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
        let mut rng = Rng::with_seed(1);
        let mut operation = Vec::new();
        let mut holes = Vec::new();
        for command in text.split(';') {
            operation.extend(format!("*{}\r\n", command.split_whitespace().count()).bytes());
            for word in command.split_whitespace() {
                let (bytes, word_holes) = expand(word, &mut rng);
                operation.extend(format!("${}\r\n", bytes.len()).bytes());
                let shift = |at: Range<usize>| operation.len() + at.start..operation.len() + at.end;
                holes.extend(word_holes.into_iter().map(|(at, hole)| (shift(at), hole)));
                operation.extend(bytes);
                operation.extend(b"\r\n");
            }
        }
        let noise = match keys {
            Keys::Sequential => letters(NOISE_BYTES + operation.len(), &mut rng),
            Keys::Random(_) => {
                holes.retain(|(_, hole)| !matches!(hole, Hole::Noise));
                Vec::new()
            }
        };
        let per_operation = text.split(';').count() as u64;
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
                    Hole::Serial => write_key(place, FIRST_SERIAL + self.operations_sent),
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

fn expand(word: &str, rng: &mut Rng) -> (Vec<u8>, Vec<(Range<usize>, Hole)>) {
    let mut bytes = Vec::new();
    let mut holes = Vec::new();
    // Splitting at both braces leaves the placeholders at the odd positions.
    for (position, part) in word.split(['{', '}']).enumerate() {
        if position % 2 == 0 {
            bytes.extend(part.bytes());
        } else {
            let (hole, width) = placeholder(part).unwrap_or_else(|| panic!("bad hole in {word}"));
            holes.push((bytes.len()..bytes.len() + width, hole));
            bytes.extend(letters(width, rng));
        }
    }
    (bytes, holes)
}

fn placeholder(name: &str) -> Option<(Hole, usize)> {
    Some(match name {
        "key" => (Hole::Key, KEY_DIGITS),
        "other" => (Hole::Other, KEY_DIGITS),
        "client" => (Hole::Client, KEY_DIGITS),
        "serial" => (Hole::Serial, KEY_DIGITS),
        _ => match name.split_once("..") {
            Some((low, high)) => (Hole::Number(low.parse().ok()?..=high.parse().ok()?), high.len()),
            None => (Hole::Noise, name.strip_suffix('B')?.parse().ok()?),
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
    fn random_holes_cover_their_range_and_no_more() {
        let batch = next_batch(&mut Template::new("X {key} {other} {8..10}", 200, Keys::Random(3)));
        for (column, expected) in [(1, [0, 1, 2]), (2, [0, 1, 2]), (3, [8, 9, 10])] {
            let seen: std::collections::BTreeSet<u64> =
                batch.iter().map(|command| command[column].parse().unwrap()).collect();
            assert_eq!(seen, expected.into());
        }
    }
}
