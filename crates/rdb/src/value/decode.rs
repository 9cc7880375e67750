//! Builds a record from an encoded value, one element at a time.

use mooli_collections::hash::{Hash, HashBuilder};
use mooli_collections::list::ListBuilder;
use mooli_collections::set::{Set, SetBuilder};
use mooli_collections::stream::NodeLimits;
use mooli_collections::zset::ZSetBuilder;
use mooli_collections::{Kind, Record, string};
use mooli_resp::float::parse_double_lenient;

use super::stream;
use crate::cursor::Cursor;
use crate::dialect::{Deadlines, Encoding, Scores, Sequence};
use crate::error::{Fault, Result, ensure};
use crate::packed::{Container, Item, Items};

/// The latest deadline that Redis can load for a hash field. Valkey allows later ones.
pub const MAX_FIELD_DEADLINE_MS: u64 = (1 << 48) - 1;
const QUICKLIST_PLAIN: u64 = 1;
const QUICKLIST_PACKED: u64 = 2;

/// Consumes the whole value even when it turns out to be [`Fault::Empty`].
#[inline]
pub(crate) fn decode(
    encoding: Encoding,
    input: &mut Cursor,
    key: &[u8],
    deadline: Option<u64>,
    limits: NodeLimits,
) -> Result<Record> {
    let mut record = match encoding {
        Encoding::String => return Ok(string::record(key, &input.string()?, deadline)),
        Encoding::List(sequence) => list(sequence, input, key)?,
        Encoding::Set(sequence) => set(sequence, input, key)?,
        Encoding::Hash(sequence) => hash(sequence, input, key)?,
        Encoding::ExpiringHash(deadlines) => expiring_hash(deadlines, input, key)?,
        Encoding::SortedSet(scores) => sorted_set(scores, input, key)?,
        Encoding::Stream { revision } => stream::decode(revision, input, key, limits)?,
    };
    if record.is_drained() {
        return Err(Fault::Empty);
    }
    if deadline.is_some() {
        record.set_deadline(deadline);
    }
    Ok(record)
}

/// Reads a packed container. `each` gets an element's first item, and takes any others itself.
fn packed(
    container: Container,
    input: &mut Cursor,
    mut each: impl for<'a> FnMut(Item<'a>, &mut Items<'a>) -> Result<()>,
) -> Result<()> {
    let bytes = input.string()?;
    let mut items = Items::new(container, &bytes)?;
    while let Some(item) = items.next()? {
        each(item, &mut items)?;
    }
    Ok(())
}

fn elements(
    sequence: Sequence,
    input: &mut Cursor,
    mut each: impl FnMut(Item) -> Result<()>,
) -> Result<()> {
    let mut room = Vec::new();
    match sequence {
        Sequence::Plain => input.repeat(|input| each(input.item(&mut room)?)),
        Sequence::Packed(container) => packed(container, input, |item, _| each(item)),
        Sequence::Ziplists => {
            input.repeat(|input| packed(Container::Ziplist, input, |item, _| each(item)))
        }
        Sequence::Quicklist => input.repeat(|input| match input.length()? {
            QUICKLIST_PLAIN => each(input.item(&mut room)?),
            QUICKLIST_PACKED => packed(Container::Listpack, input, |item, _| each(item)),
            _ => Err(Fault::Invalid("unknown kind of list node")),
        }),
    }
}

fn list(sequence: Sequence, input: &mut Cursor, key: &[u8]) -> Result<Record> {
    let (mut list, mut record) = (ListBuilder::default(), Record::empty(Kind::List, key));
    elements(
        sequence,
        input,
        #[inline(always)]
        |item| {
            list.push(item.element());
            Ok(())
        },
    )?;
    list.finish(&mut record);
    Ok(record)
}

fn set(sequence: Sequence, input: &mut Cursor, key: &[u8]) -> Result<Record> {
    let (mut set, mut count) = (SetBuilder::default(), 0);
    elements(
        sequence,
        input,
        #[inline(always)]
        |item| {
            set.push(item.element());
            count += 1;
            Ok(())
        },
    )?;
    let mut record = Record::empty(Kind::Set, key);
    set.finish(&mut record);
    ensure(Set::new(&record).len() == count, "a member is repeated")?;
    Ok(record)
}

#[derive(Default)]
struct Fields {
    hash: HashBuilder,
    count: usize,
}

impl Fields {
    #[inline(always)]
    fn add(&mut self, name: Item, value: Item, deadline: Option<u64>) -> Result<()> {
        let deadline = deadline.map(|deadline| deadline.min(MAX_FIELD_DEADLINE_MS));
        self.hash.push(name.spell(&mut itoa::Buffer::new()), value.element(), deadline);
        self.count += 1;
        Ok(())
    }

    fn finish(self, key: &[u8]) -> Result<Record> {
        let mut record = Record::empty(Kind::Hash, key);
        self.hash.finish(&mut record);
        ensure(Hash::new(&record).len() == self.count, "a field is repeated")?;
        Ok(record)
    }
}

fn hash(sequence: Sequence, input: &mut Cursor, key: &[u8]) -> Result<Record> {
    let (mut hash, [name_room, value_room]) = (Fields::default(), &mut [Vec::new(), Vec::new()]);
    match sequence {
        Sequence::Packed(container) => {
            packed(container, input, |name, rest| hash.add(name, rest.expect()?, None))
        }
        _ => input.repeat(|input| {
            let (name, value) = (input.item(name_room)?, input.item(value_room)?);
            hash.add(name, value, None)
        }),
    }?;
    hash.finish(key)
}

fn expiring_hash(deadlines: Deadlines, input: &mut Cursor, key: &[u8]) -> Result<Record> {
    let time = |ms: i64| u64::try_from(ms).map_err(|_| Fault::Invalid("a deadline is negative"));
    let (mut hash, [name_room, value_room]) = (Fields::default(), &mut [Vec::new(), Vec::new()]);
    match deadlines {
        Deadlines::BeforeField { earliest } => {
            // Each field has 0 for none, or else its distance from the earliest plus 1.
            let base = if earliest { time(input.time_ms()?)? } else { 1 };
            input.repeat(|input| {
                let deadline = input.length()?.checked_sub(1).map(|ms| ms.saturating_add(base));
                let (name, value) = (input.item(name_room)?, input.item(value_room)?);
                hash.add(name, value, deadline)
            })
        }
        Deadlines::InListpack { earliest } => {
            if earliest {
                input.time_ms()?;
            }
            packed(Container::Listpack, input, |name, rest| {
                let (value, deadline) = (rest.expect()?, time(rest.expect()?.integer()?)?);
                hash.add(name, value, (deadline != 0).then_some(deadline))
            })
        }
        Deadlines::AfterValue => input.repeat(|input| {
            let (name, value) = (input.item(name_room)?, input.item(value_room)?);
            let deadline = Some(input.time_ms()?).filter(|&ms| ms != -1).map(time).transpose()?;
            hash.add(name, value, deadline)
        }),
    }?;
    hash.finish(key)
}

#[inline(always)]
fn add_scored(set: &mut ZSetBuilder, member: Item, score: Option<f64>) -> Result<()> {
    let score = score.filter(|score| !score.is_nan());
    let score = score.ok_or(Fault::Invalid("a score is not a number"))?;
    set.push(member.spell(&mut itoa::Buffer::new()), score);
    Ok(())
}

fn sorted_set(scores: Scores, input: &mut Cursor, key: &[u8]) -> Result<Record> {
    let (mut set, room) = (ZSetBuilder::default(), &mut Vec::new());

    match scores {
        Scores::Binary => input.repeat(|input| {
            add_scored(&mut set, input.item(room)?, Some(f64::from_le_bytes(input.array()?)))
        }),
        Scores::Decimal => input.repeat(|input| {
            let member = input.item(room)?;
            let score = match input.byte()? {
                253 => None,
                254 => Some(f64::INFINITY),
                255 => Some(f64::NEG_INFINITY),
                len => parse_double_lenient(input.take(len.into())?),
            };
            add_scored(&mut set, member, score)
        }),
        Scores::Packed(container) => packed(container, input, |member, rest| {
            let score = match rest.expect()? {
                Item::Integer(score) => Some(score as f64),
                Item::Bytes(text) => parse_double_lenient(text),
            };
            add_scored(&mut set, member, score)
        }),
    }?;
    set.finish(key).ok_or(Fault::Invalid("a member is repeated"))
}
