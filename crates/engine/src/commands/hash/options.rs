//! The grammars of the commands that take `FIELDS numfields field...`. Redis words the same
//! mistake differently from one to the next.

use mooli_collections::hash::Lifetime;
use mooli_resp::parse_integer;

use crate::commands::shared::deadline::{Conditions, Unit};
use crate::keyspace::Expiry;
use crate::{Args, Error, Keyspace, Refusal, Result};

/// The latest deadline that Redis allows a field, which keeps files readable there.
const MAX_DEADLINE_MS: i64 = (1 << 46) - 1;

pub type Words<'a> = &'a [&'a [u8]];

#[derive(Debug, thiserror::Error)]
enum OptionError {
    #[error("ERR invalid expire time, must be >= 0")]
    NegativeTime,
    #[error("ERR missing expire time")]
    MissingTime,
    #[error("ERR Mandatory argument FIELDS is missing or not at the right position")]
    MisplacedFields,
    #[error("ERR missing FIELDS argument")]
    MissingFields,
    #[error("ERR FIELDS keyword specified multiple times")]
    RepeatedFields,
    #[error("ERR FIELDS requires at least numfields and one field argument")]
    EmptyFields,
    #[error("ERR Number of fields must be a positive integer")]
    CountNotPositive,
    #[error("ERR Parameter `numFields` should be greater than 0")]
    CountTooSmall,
    #[error("ERR invalid number of fields")]
    CountInvalid,
    #[error("ERR The `numfields` parameter must match the number of arguments")]
    CountMismatch,
    #[error("ERR wrong number of arguments")]
    TooFewFields,
    #[error("ERR Multiple condition flags specified")]
    RivalConditions,
    #[error("ERR Only one of FXX or FNX arguments can be specified")]
    RivalPresence,
    #[error("ERR Only one of EX, PX, EXAT, PXAT or {0} arguments can be specified")]
    RivalLifetimes(&'static str),
}

impl Refusal for OptionError {}

fn unknown(word: &[u8]) -> Error {
    Error::quoting("ERR unknown argument: ", word, "")
}

/// Reads an amount of `unit` as a deadline.
pub fn deadline(args: &mut Args, unit: Unit, keyspace: &Keyspace) -> Result<u64> {
    match args.integer()? {
        ..0 => Err(OptionError::NegativeTime.into()),
        amount => match unit.resolve(amount, keyspace)? {
            deadline @ ..=MAX_DEADLINE_MS => Ok(deadline as u64),
            // A Valkey primary has accepted it, so it is cut down as in a snapshot from there.
            deadline if keyspace.expiry == Expiry::Ignore => {
                Ok(mooli_rdb::MAX_FIELD_DEADLINE_MS.min(deadline as u64))
            }
            _ => Err(Error::BadExpireTime),
        },
    }
}

/// Reads the fields of a command that has no options.
pub fn only_fields(mut args: Args<'_>) -> Result<Words<'_>> {
    if !args.eat("FIELDS") {
        return Err(OptionError::MisplacedFields.into());
    }
    if args.count(1, OptionError::CountNotPositive)? != args.len() {
        return Err(OptionError::CountMismatch.into());
    }
    Ok(args.rest())
}

/// Reads a count and then that many groups of `width` words.
fn counted<'a>(args: &mut Args<'a>, width: usize, invalid: OptionError) -> Result<Words<'a>> {
    let count = parse_integer(args.optional().ok_or(Error::WrongArity)?);
    let count = count.filter(|count| (1..=i32::MAX.into()).contains(count)).ok_or(invalid)?;
    Ok(args.split(count as usize * width).map_err(|_| OptionError::TooFewFields)?.rest())
}

/// Reads the words of HEXPIRE that follow the time.
pub fn conditional_fields(mut args: Args<'_>) -> Result<(Conditions, Words<'_>)> {
    let (mut conditions, mut names) = (Conditions::empty(), None);
    while !args.is_empty() {
        if conditions.read(&mut args) {
            continue;
        } else if !args.eat("FIELDS") {
            return Err(unknown(args.bytes()?));
        } else if names.is_some() {
            return Err(OptionError::RepeatedFields.into());
        } else if args.len() < 2 {
            return Err(OptionError::EmptyFields.into());
        }
        names = Some(counted(&mut args, 1, OptionError::CountTooSmall)?);
    }
    let names = names.ok_or(OptionError::MissingFields)?;
    if conditions.bits().count_ones() > 1 {
        return Err(OptionError::RivalConditions.into());
    }
    Ok((conditions, names))
}

/// The words of HGETEX or HSETEX after the key.
pub struct Extended<'a> {
    pub lifetime: Option<Lifetime>,
    /// Whether all the fields must exist, or none of them may.
    pub presence: Option<bool>,
    /// Names, each followed by its value if the command writes.
    pub fields: Words<'a>,
}

impl<'a> Extended<'a> {
    pub fn parse(mut args: Args<'a>, writes: bool, keyspace: &Keyspace) -> Result<Self> {
        let (keyword, timeless) =
            if writes { ("KEEPTTL", Lifetime::Keep) } else { ("PERSIST", Lifetime::Forever) };
        let (mut lifetime, mut presence, mut fields) = (None, None, None);
        while !args.is_empty() {
            let unit = args.choice(Unit::KEYWORDS);
            if unit.is_some() || args.eat(keyword) {
                lifetime = Some(match unit {
                    _ if lifetime.is_some() => Err(OptionError::RivalLifetimes(keyword))?,
                    Some(_) if args.is_empty() => Err(OptionError::MissingTime)?,
                    Some(unit) => Lifetime::Until(deadline(&mut args, unit, keyspace)?),
                    None => timeless,
                });
            } else if writes && let Some(exist) = args.choice(&[("FXX", true), ("FNX", false)]) {
                if presence.replace(exist).is_some() {
                    return Err(OptionError::RivalPresence.into());
                }
            } else if !args.eat("FIELDS") {
                return Err(unknown(args.bytes()?));
            } else if fields.is_some() {
                return Err(OptionError::RepeatedFields.into());
            } else {
                let width = 1 + usize::from(writes);
                fields = Some(counted(&mut args, width, OptionError::CountInvalid)?);
            }
        }
        Ok(Self { lifetime, presence, fields: fields.ok_or(OptionError::MissingFields)? })
    }
}
