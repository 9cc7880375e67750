//! The token bucket, kept as what it lacks and when that was measured.
//!
//! Amounts are integers so fine that a millisecond's refill is a whole number of them. Nothing is
//! ever rounded, so it makes no difference how often the bucket is asked.

use mooli_collections::{Kind, Record, string};
use mooli_resp::float::parse_double;

use super::{LimitError, Verdict, cost};
use crate::commands::patterns::positive;
use crate::commands::string::store;
use crate::fence::MAX_EXACT;
use crate::{Args, Context, Result};

const TAG: [u8; 4] = *b"\xffLB1";
/// The decimal places of a rate that count.
const PLACES: usize = 12;
const TOKEN: u128 = 1000 * 10u128.pow(PLACES as u32);

struct Bucket {
    at_ms: u64,
    lack: u128,
}

impl Bucket {
    fn decode(record: &Record) -> Result<Self, LimitError> {
        let parts = || {
            let (at_ms, lack) = string::read(record).strip_prefix(&TAG)?.split_first_chunk()?;
            let lack = u128::from_le_bytes(lack.try_into().ok()?);
            Some(Self { at_ms: u64::from_le_bytes(*at_ms), lack })
        };
        let is_sound = |bucket: &Self| bucket.at_ms <= MAX_EXACT && bucket.lack < 1 << 120;
        parts().filter(is_sound).ok_or(LimitError::Foreign)
    }

    fn encode(&self) -> [u8; 28] {
        let mut bytes = [0; 28];
        bytes[..4].copy_from_slice(&TAG);
        bytes[4..12].copy_from_slice(&self.at_ms.to_le_bytes());
        bytes[12..].copy_from_slice(&self.lack.to_le_bytes());
        bytes
    }

    fn refill(&mut self, now_ms: u64, per_ms: u128) {
        let elapsed = u128::from(now_ms.saturating_sub(self.at_ms));
        self.lack = self.lack.saturating_sub(elapsed.saturating_mul(per_ms));
        self.at_ms = self.at_ms.max(now_ms);
    }
}

/// Digits with an optional point, in units of the last place that counts. Further places round
/// up, so that a sixtieth or a third gives its token on the millisecond rather than one late.
fn decimal(text: &[u8]) -> Option<u128> {
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    if whole.len() > 20 || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return None;
    }
    let (places, beyond) = fraction.split_at(fraction.len().min(PLACES));
    let digits =
        whole.iter().chain(places).fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    let scale = 10u64.pow((PLACES - places.len()) as u32);
    Some(digits * u128::from(scale) + u128::from(beyond.iter().any(|&digit| digit != b'0')))
}

/// What a rate in tokens per second adds in a millisecond.
fn refill_per_ms(text: &[u8]) -> Result<u128, LimitError> {
    let rate = decimal(text).or_else(|| decimal(parse_double(text)?.to_string().as_bytes()));
    let highest = u128::from(MAX_EXACT) * (TOKEN / 1000);
    rate.filter(|rate| (1..=highest).contains(rate)).ok_or(LimitError::BadRate)
}

pub fn limit(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, capacity) = (args.key()?, u128::from(positive(&mut args, "capacity")?) * TOKEN);
    let (per_ms, cost) = (refill_per_ms(args.bytes()?)?, u128::from(cost(args)?) * TOKEN);
    if capacity > per_ms.saturating_mul(MAX_EXACT.into()) {
        return Err(LimitError::TooSlow.into());
    }
    let now = cx.keyspace.now_ms();
    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let mut bucket = entry.get().map_or(Ok(Bucket { at_ms: now, lack: 0 }), Bucket::decode)?;
    bucket.refill(now, per_ms);

    let (ahead, excess) = (bucket.at_ms - now, (bucket.lack + cost).saturating_sub(capacity));
    let time_for = |amount: u128| ahead + amount.div_ceil(per_ms).min(MAX_EXACT.into()) as u64;
    let verdict = match excess {
        0 => Verdict::Allowed,
        _ if cost > capacity => Verdict::Never,
        _ => Verdict::RetryAfterMs(time_for(excess)),
    };
    bucket.lack += if excess == 0 { cost } else { 0 };
    let reset_after = time_for(bucket.lack);
    if excess == 0 {
        store(&mut entry, key, &bucket.encode(), Some(now + reset_after));
    }
    verdict.reply(cx.reply, (capacity.saturating_sub(bucket.lack) / TOKEN) as u64, reset_after);
    Ok(())
}
