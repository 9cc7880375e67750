//! Limits on the memory that clients may hold.

use mooli_resp::parse_integer;

use crate::syntax::{Syntax, shown, size_bytes};
use crate::words::parts;

/// A client is dropped once its unsent replies reach `hard_bytes`, or have stayed at `soft_bytes`
/// for `soft_seconds`. A size of zero is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputBufferLimit {
    pub hard_bytes: usize,
    pub soft_bytes: usize,
    pub soft_seconds: u64,
}

/// The limit for each class of client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputBufferLimits {
    pub normal: OutputBufferLimit,
    pub replica: OutputBufferLimit,
    pub pubsub: OutputBufferLimit,
}

impl Default for OutputBufferLimits {
    fn default() -> Self {
        let limit = |hard_mb: usize, soft_mb: usize, soft_seconds| OutputBufferLimit {
            hard_bytes: hard_mb << 20,
            soft_bytes: soft_mb << 20,
            soft_seconds,
        };
        Self { normal: limit(1024, 0, 0), replica: limit(256, 64, 60), pubsub: limit(32, 8, 60) }
    }
}

/// Groups of `class hard soft seconds`. A class that is not named keeps its limit.
pub(crate) struct LimitsByClass;

impl Syntax<OutputBufferLimits> for LimitsByClass {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut OutputBufferLimits) -> Result<(), String> {
        let parts = parts(text);
        let (groups, []) = parts.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        let mut limits = *value;
        for [class, hard, soft, seconds] in groups {
            let limit = match class.to_ascii_lowercase().as_slice() {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => {
                    return Err(
                        "Invalid client class specified in buffer limit configuration.".into()
                    );
                }
            };
            *limit = read_limit(hard, soft, seconds).ok_or(
                "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
            )?;
        }
        *value = limits;
        Ok(())
    }

    fn show(&self, value: &OutputBufferLimits) -> Vec<u8> {
        let classes =
            [("normal", value.normal), ("slave", value.replica), ("pubsub", value.pubsub)];
        let groups = classes.map(|(class, limit)| {
            format!("{class} {} {} {}", limit.hard_bytes, limit.soft_bytes, limit.soft_seconds)
        });
        shown(groups.join(" "))
    }

    fn describe(&self) -> String {
        "class, hard size, soft size, seconds".into()
    }
}

fn read_limit(hard: &[u8], soft: &[u8], seconds: &[u8]) -> Option<OutputBufferLimit> {
    Some(OutputBufferLimit {
        hard_bytes: size_bytes(hard)?.try_into().ok()?,
        soft_bytes: size_bytes(soft)?.try_into().ok()?,
        soft_seconds: parse_integer(seconds)?.try_into().ok()?,
    })
}

/// An amount of memory, given outright or as a part of `maxmemory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryShare {
    Bytes(usize),
    Percent(u8),
}

impl MemoryShare {
    /// The amount in bytes. Zero is no limit.
    pub fn of(self, maxmemory: usize) -> usize {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => (maxmemory as u128 * u128::from(percent) / 100) as usize,
        }
    }
}

pub(crate) struct SizeOrPercent;

impl Syntax<MemoryShare> for SizeOrPercent {
    fn parse(&self, text: &[u8], value: &mut MemoryShare) -> Result<(), String> {
        *value = match text.strip_suffix(b"%").and_then(parse_integer) {
            Some(0) => MemoryShare::Bytes(0),
            Some(percent @ 1..=100) => MemoryShare::Percent(percent as u8),
            Some(101..) => return Err("percentage argument must be less or equal to 100".into()),
            _ => size_bytes(text)
                .and_then(|size| size.try_into().ok())
                .map(MemoryShare::Bytes)
                .ok_or("argument must be a memory or percent value")?,
        };
        Ok(())
    }

    fn show(&self, value: &MemoryShare) -> Vec<u8> {
        match value {
            MemoryShare::Bytes(bytes) => shown(bytes),
            MemoryShare::Percent(percent) => shown(format_args!("{percent}%")),
        }
    }

    fn describe(&self) -> String {
        "size, or percentage such as `10%`".into()
    }
}
