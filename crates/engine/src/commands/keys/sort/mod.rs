//! SORT, over a list, set or sorted set. A pattern reaches keys that the call does not name, so a
//! call with one roams. What it stores is logged as the finished list, as a set's order differs
//! between processes.

mod options;
mod pattern;

use std::cmp::Ordering;
use std::ops::Range;

use mooli_collections::list::{End, List, ListBuilder};
use mooli_collections::set::Set;
use mooli_collections::zset::ZSet;
use mooli_collections::{Blob, Element, Kind, Record};
use mooli_resp::float::parse_double;
use options::Options;

use crate::routing::slot_of;
use crate::{
    Args, Arity, Command, Context, Error, Event, Flags, Key, Keys, Keyspace, Nesting, Result,
};

/// The most elements in one logged RPUSH.
const LOGGED_AT_ONCE: usize = 1024;

const BY_PATTERN: Keys =
    Keys::unnamed_if(|words| words.iter().skip(2).any(|word| word.contains(&b'*'))).read();

pub const SORT: Command = Command::new("sort", |cx, args| sort(cx, args, true))
    .summary("Orders the elements of a list, set or sorted set, and returns or stores them.")
    .syntax("key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA] [STORE destination]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read(), BY_PATTERN, Keys::found_by(options::find_destination).overwrite()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::DANGEROUS]);

pub const SORT_RO: Command = Command::new("sort_ro", |cx, args| sort(cx, args, false))
    .summary("Returns the elements of a list, set or sorted set in order.")
    .syntax("key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read(), BY_PATTERN])
    .flags(&[Flags::READONLY, Flags::DANGEROUS]);

fn sort(cx: &mut Context, mut args: Args, may_store: bool) -> Result<()> {
    let key = args.key()?;
    let mut options = Options::parse(args, may_store, cx.may_read_any_key(args.words()))?;
    if cx.engine.routing.is_some() {
        options.stay_in_slot(slot_of(key.bytes))?;
    }
    let record = cx.keyspace.read_any(key);
    // Stored data and scripts must not depend on the order in which a set happens to be.
    let repeatable = options.destination.is_some() || cx.nesting == Nesting::Script;
    if !options.ordered && repeatable && record.is_some_and(|record| record.kind() == Kind::Set) {
        (options.ordered, options.alphabetical, options.by) = (true, true, None);
    }
    let mut elements = record.map_or(Ok(Vec::new()), |record| gather(record, &options))?;
    if options.ordered {
        elements = order(cx.keyspace, elements, &options)?;
    }
    let rows =
        (0..elements.len()).flat_map(|index| options.gets.iter().map(move |get| (index, get)));
    if let Some(destination) = options.destination {
        let mut record = Record::empty(Kind::List, destination.bytes);
        let mut list = ListBuilder::default();
        for (index, get) in rows {
            get.look_up(cx.keyspace, &elements, index, |value| {
                list.push(value.unwrap_or_default().into());
            });
        }
        list.finish(&mut record);
        cx.reply.count(List::new(&record).len());
        store(cx.keyspace, destination, record);
    } else {
        cx.reply.array(elements.len() * options.gets.len());
        for (index, get) in rows {
            if cx.reply.is_overflowed() {
                break;
            }
            get.look_up(cx.keyspace, &elements, index, |value| cx.reply.bulk_or_null(value));
        }
    }
    Ok(())
}

/// Copies all the elements if they are to be ordered, and otherwise just those wanted.
fn gather(record: &Record, options: &Options) -> Result<Vec<Blob>> {
    let wanted = |len| if options.ordered { 0..len } else { options.window(len) };
    let backwards = options.descending && !options.ordered;
    let copy = |element: Element| Blob::from(&*element.text());
    Ok(match record.kind() {
        Kind::List => {
            let (list, from) = (List::new(record), if backwards { End::Tail } else { End::Head });
            let wanted = wanted(list.len());
            list.walk(from, wanted.start).take(wanted.len()).map(copy).collect()
        }
        Kind::Set => {
            let set = Set::new(record);
            let wanted = wanted(set.len());
            set.iter().skip(wanted.start).take(wanted.len()).map(copy).collect()
        }
        Kind::ZSet => {
            let zset = ZSet::of(record);
            let (Range { start, end }, len) = (wanted(zset.len()), zset.len());
            if backwards {
                zset.range(len - end..len - start)
                    .rev()
                    .map(|entry| entry.member[..].into())
                    .collect()
            } else {
                zset.range(start..end).map(|entry| entry.member[..].into()).collect()
            }
        }
        Kind::String | Kind::Hash | Kind::Stream => return Err(Error::WrongType),
    })
}

/// The wanted part of `elements`, in order.
fn order(keyspace: &mut Keyspace, elements: Vec<Blob>, options: &Options) -> Result<Vec<Blob>> {
    let by = options.by.unwrap_or(pattern::Pattern::Element);
    if !options.alphabetical {
        let weigh = |index| {
            let weight =
                by.look_up(keyspace, &elements, index, |text| text.map_or(Some(0.0), parse_double));
            weight.ok_or_else(|| {
                Error::other("ERR One or more scores can't be converted into double")
            })
        };
        let weights = (0..elements.len()).map(weigh).collect::<Result<Vec<_>>>()?;
        Ok(arrange(weights, elements, options, |(a, first), (b, second)| {
            a.partial_cmp(b).expect("no weight is NaN").then_with(|| first[..].cmp(second))
        }))
    } else if options.by.is_some() {
        let weigh = |index| by.look_up(keyspace, &elements, index, |text| text.map(Blob::from));
        let weights = (0..elements.len()).map(weigh).collect();
        Ok(arrange(weights, elements, options, |(a, _), (b, _)| a.as_deref().cmp(&b.as_deref())))
    } else {
        Ok(arrange(vec![(); elements.len()], elements, options, |(_, a), (_, b)| a[..].cmp(b)))
    }
}

/// Sorts no more than the window needs. Elements that compare equal keep their order.
fn arrange<W>(
    weights: Vec<W>,
    elements: Vec<Blob>,
    options: &Options,
    compare: impl Fn(&(W, Blob), &(W, Blob)) -> Ordering,
) -> Vec<Blob> {
    let window = options.window(elements.len());
    let mut items: Vec<_> = weights.into_iter().zip(elements).enumerate().collect();
    let compare = |(first, a): &(usize, _), (second, b): &(usize, _)| {
        if options.descending { compare(b, a) } else { compare(a, b) }.then(first.cmp(second))
    };
    if window.end < items.len() {
        items.select_nth_unstable_by(window.end, compare);
        items.truncate(window.end);
    }
    items.sort_unstable_by(compare);
    items.drain(window.start..).map(|(_, (_, element))| element).collect()
}

fn store(keyspace: &mut Keyspace, destination: Key, record: Record) {
    let mut entry = keyspace.entry_any(destination);
    let list = List::new(&record);
    if entry.exists() {
        entry.log(&[b"DEL", destination.bytes]);
    }
    if list.is_empty() {
        entry.delete();
        return;
    }
    if entry.keyspace().is_logging() {
        for start in (0..list.len()).step_by(LOGGED_AT_ONCE) {
            let batch = list.walk(End::Head, start).take(LOGGED_AT_ONCE);
            let batch: Vec<_> = batch.map(Element::text).collect();
            let words =
                [b"RPUSH", destination.bytes].into_iter().chain(batch.iter().map(AsRef::as_ref));
            entry.log(&words.collect::<Vec<_>>());
        }
    }
    let len = list.len();
    entry.put(record);
    entry.changed_by(Event::list("sortstore"), len);
}
