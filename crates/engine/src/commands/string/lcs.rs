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
    let width = second.len() + 1;
    let mut lengths = vec![0u32; (first.len() + 1) * width];
    for (row, a) in first.iter().enumerate() {
        let (above, current) = lengths[row * width..][..2 * width].split_at_mut(width);
        for (column, b) in second.iter().enumerate() {
            current[column + 1] =
                if a == b { above[column] + 1 } else { above[column + 1].max(current[column]) };
        }
    }
    let (mut i, mut j) = (first.len(), second.len());
    let mut runs: Vec<[Range<usize>; 2]> = Vec::new();
    while i > 0 && j > 0 {
        if first[i - 1] == second[j - 1] {
            match runs.last_mut() {
                Some([a, b]) if (a.start, b.start) == (i, j) => (a.start, b.start) = (i - 1, j - 1),
                _ => runs.push([i - 1..i, j - 1..j]),
            }
            (i, j) = (i - 1, j - 1);
        } else if lengths[(i - 1) * width + j] > lengths[i * width + j - 1] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    runs
}
