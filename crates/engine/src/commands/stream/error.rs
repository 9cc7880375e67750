//! What can go wrong with a stream command, in Redis' words.

use crate::{Error, Refusal};

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum StreamError {
    #[error("ERR Invalid stream ID specified as stream command argument")]
    BadId,
    #[error("ERR invalid {0} ID for the interval")]
    BadBound(&'static str),
    #[error("ERR The ID specified in XADD must be greater than 0-0")]
    ZeroId,
    #[error("ERR The ID specified in XADD is equal or smaller than the target stream top item")]
    IdNotAscending,
    #[error("ERR The stream has exhausted the last possible ID, unable to add more items")]
    IdsExhausted,
    #[error("ERR Elements are too large to be stored")]
    EntryTooLarge,
    #[error("ERR The {0} argument must be >= 0.")]
    Negative(&'static str),
    #[error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")]
    TwoThresholds,
    #[error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")]
    LimitWithoutThreshold,
    #[error("ERR syntax error, LIMIT cannot be used without the special ~ option")]
    LimitWhenExact,
    #[error("ERR syntax error, XTRIM must be called with a trimming strategy")]
    NoThreshold,
    #[error("ERR entries_added must be positive")]
    NegativeEntriesAdded,
    #[error("ERR The entries_added specified in XSETID is smaller than the target stream length")]
    EntriesAddedBelowLength,
    #[error("ERR The ID specified in XSETID is smaller than {0}")]
    LastIdBelow(&'static str),
    #[error("ERR Number of IDs must be a positive integer")]
    BadIdCount,
    #[error("ERR The `numids` parameter must match the number of arguments")]
    TooFewIds,
    #[error("ERR IDS option is required")]
    NoIds,
    #[error(
        "ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified."
    )]
    UnbalancedRead,
    #[error(
        "ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified."
    )]
    UnbalancedGroupRead,
    #[error("ERR The {0} option is only supported by XREADGROUP. You called XREAD instead.")]
    OptionNeedsGroup(&'static str),
    #[error("ERR Missing GROUP option for XREADGROUP")]
    MissingGroupOption,
    #[error(
        "ERR The {0} ID is meaningless in the context of XREADGROUP: you want to read the history \
         of this consumer by specifying a proper ID, or use the > ID to get new messages. The {0} \
         ID would just return an empty result set."
    )]
    IdNotForGroups(char),
    #[error(
        "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> \
         <consumer> option."
    )]
    IdNeedsGroup,
    #[error("BUSYGROUP Consumer Group name already exists")]
    GroupExists,
    #[error(
        "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want \
         to use the MKSTREAM option to create an empty stream automatically."
    )]
    GroupNeedsKey,
    #[error("ERR value for ENTRIESREAD must be positive or -1")]
    BadEntriesRead,
    #[error("ERR Invalid {0} argument for {1}")]
    BadArgument(&'static str, &'static str),
    #[error("ERR COUNT must be > 0")]
    BadCount,
}

impl Refusal for StreamError {}

fn joined(parts: &[&[u8]]) -> Error {
    Error::Other(parts.concat().into())
}

#[cold]
pub fn no_key_or_group(key: &[u8], group: &[u8], context: &str) -> Error {
    joined(&[
        b"NOGROUP No such key '",
        key,
        b"' or consumer group '",
        group,
        b"'",
        context.as_bytes(),
    ])
}

#[cold]
pub fn no_group(key: &[u8], group: &[u8]) -> Error {
    joined(&[b"NOGROUP No such consumer group '", group, b"' for key name '", key, b"'"])
}
