//! The longest common subsequence of two strings.

use std::ops::Range;

use mooli_collections::{Kind, string};

use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Refusal, Result};

#[derive(Debug, thiserror::Error)]
enum LcsError {
    #[error("ERR The specified keys must contain string values")]
    NotStrings,
    #[error("ERR If you want both the length and indexes, please just use IDX.")]
    LengthAndIndexes,
    #[error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")]
    TooBig,
}

impl Refusal for LcsError {}

pub const LCS: Command = Command::new("lcs", lcs)
    .summary("Finds the longest common subsequence of two strings.")
    .syntax("key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::range(1, 2, 1).read()])
    .flags(&[Flags::READONLY]);

fn lcs(cx: &mut Context, mut args: Args) -> Result<()> {
    let keys = [args.key()?, args.key()?];
    if keys.map(|key| cx.keyspace.read(key, Kind::String).is_err()).contains(&true) {
        return Err(LcsError::NotStrings.into());
    }
    let (mut length_only, mut indexes, mut with_lengths, mut shortest) = (false, false, false, 0);
    while !args.is_empty() {
        if args.eat("LEN") {
            length_only = true;
        } else if args.eat("IDX") {
            indexes = true;
        } else if args.eat("WITHMATCHLEN") {
            with_lengths = true;
        } else if args.eat("MINMATCHLEN") {
            shortest = args.integer()?.max(0) as usize;
        } else {
            return Err(Error::Syntax);
        }
    }
    if length_only && indexes {
        return Err(LcsError::LengthAndIndexes.into());
    }
    let [first, second] = keys.map(|key| cx.keyspace.peek(key).map_or(&[][..], string::read));
    if (first.len() + 1).saturating_mul(second.len() + 1)
        > cx.keyspace.config().proto_max_bulk_len / 4
    {
        return Err(LcsError::TooBig.into());
    }
    let mut runs = common_runs(first, second);
    let length = runs.iter().map(|[run, _]| run.len()).sum();
    if length_only {
        cx.reply.count(length);
    } else if !indexes {
        let bytes = runs.into_iter().rev().flat_map(|[run, _]| &first[run]);
        cx.reply.bulk(bytes.copied().collect::<Vec<_>>());
    } else {
        runs.retain(|[run, _]| run.len() >= shortest);
        cx.reply.map(2);
        cx.reply.field("matches").array(runs.len());
        for pair in runs {
            cx.reply.array(2 + usize::from(with_lengths));
            for run in &pair {
                cx.reply.array(2);
                cx.reply.count(run.start);
                cx.reply.count(run.end - 1);
            }
            if with_lengths {
                cx.reply.count(pair[0].len());
            }
        }
        cx.reply.field("len").count(length);
    }
    Ok(())
}

/// The unbroken runs of the subsequence, last first, each with its place in both strings.
/// Ties are broken as Redis breaks them.
fn common_runs(first: &[u8], second: &[u8]) -> Vec<[Range<usize>; 2]> {
    let is_gain = gains(first, second);
    let (mut i, mut j) = (first.len(), second.len());
    let mut runs: Vec<[Range<usize>; 2]> = Vec::new();
    while i > 0 && j > 0 {
        if first[i - 1] == second[j - 1] {
            match runs.last_mut() {
                Some([a, b]) if (a.start, b.start) == (i, j) => (a.start, b.start) = (i - 1, j - 1),
                _ => runs.push([i - 1..i, j - 1..j]),
            }
            (i, j) = (i - 1, j - 1);
        } else if is_gain(i - 1, j - 1) {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    runs
}

/// Tells whether `second[j]` lengthens the subsequence of `first[..=i]` and `second[..j]`.
///
/// That is one bit of the usual table of lengths, and an addition carries a row of 64 such bits
/// to the next (Crochemore and others, 2001). A gain is a zero.
fn gains(first: &[u8], second: &[u8]) -> impl Fn(usize, usize) -> bool {
    let height = first.len();
    let mut words = Vec::with_capacity(height * second.len().div_ceil(64));
    let (mut carries, mut places) = (vec![false; height], [0_u64; 256]);
    for chunk in second.chunks(64) {
        chunk.iter().zip(0..).for_each(|(&byte, bit)| places[usize::from(byte)] |= 1 << bit);
        let mut row = u64::MAX;
        words.extend(first.iter().zip(&mut carries).map(|(&byte, carry)| {
            let matches = places[usize::from(byte)];
            let sum;
            (sum, *carry) = row.carrying_add(row & matches, *carry);
            row = sum | row & !matches;
            row
        }));
        chunk.iter().for_each(|&byte| places[usize::from(byte)] = 0);
    }
    move |i, j| words[j / 64 * height + i] >> (j % 64) & 1 == 0
}

#[cfg(test)]
mod tests {
    #[test]
    fn gains_agree_with_a_table_of_lengths() {
        let mut rng = fastrand::Rng::with_seed(1);
        for letters in [1, 2, 4, 30, 200] {
            let [first, second] =
                [150, 200].map(|len| (0..len).map(|_| rng.u8(..letters)).collect::<Vec<_>>());
            let is_gain = super::gains(&first, &second);
            let mut above = vec![0; second.len() + 1];
            for (i, a) in first.iter().enumerate() {
                let mut row = vec![0];
                for (j, b) in second.iter().enumerate() {
                    row.push(if a == b { above[j] + 1 } else { above[j + 1].max(row[j]) });
                    assert_eq!(is_gain(i, j), row[j + 1] > row[j]);
                }
                above = row;
            }
        }
    }
}
