//! Unions, intersections and differences. A plain set takes part with a score of 1 for each member.
//!
//! Inputs are combined from the smallest to the largest, as in Redis: sums of doubles depend on
//! their order.

use foldhash::{HashMap, HashMapExt, HashSet};
use mooli_collections::set::Set;
use mooli_collections::zset::{self, Entry, ZSet};
use mooli_collections::{Kind, Record, Text};
use mooli_resp::float::DoubleBuffer;

use super::{Listing, ZSetError, store, view};
use crate::command::Handler;
use crate::commands::shared::cardinality_limit;
use crate::commands::shared::sift::sift_all;
use crate::{Args, Arity, Command, Context, Error, Flags, Key, Keys, Keyspace, Result};

pub const ZUNION: Command = lister("zunion", |cx, args| list(cx, args, Operation::Union))
    .summary("Lists the members that are in any of the sets.")
    .syntax("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]");

pub const ZINTER: Command = lister("zinter", |cx, args| list(cx, args, Operation::Intersection))
    .summary("Lists the members that are in all of the sets.")
    .syntax(ZUNION.syntax);

pub const ZDIFF: Command = lister("zdiff", |cx, args| list(cx, args, Operation::Difference))
    .summary("Lists the members that are in the first set and no other.")
    .syntax("numkeys key [key ...] [WITHSCORES]");

const fn lister(name: &'static str, handler: Handler) -> Command {
    Command::new(name, handler)
        .arity(Arity::AtLeast(3))
        .keys(const { &[Keys::counted(1).read()] })
        .flags(&[Flags::READONLY])
}

fn list(cx: &mut Context, mut args: Args, operation: Operation) -> Result<()> {
    let mut inputs = Inputs::read(cx.keyspace, &mut args, cx.command.name)?;
    let mut with_scores = false;
    while !args.is_empty() {
        if args.eat("WITHSCORES") {
            with_scores = true;
        } else {
            inputs.read_option(&mut args, operation)?;
        }
    }
    let (listing, result) = (Listing::new(with_scores, cx.reply), inputs.combine(operation));
    listing.header(cx.reply, result.len());
    result.iter().for_each(|entry| listing.item(cx.reply, &entry.member, entry.score));
    Ok(())
}

pub const ZUNIONSTORE: Command = keeper("zunionstore", |cx, args| keep(cx, args, Operation::Union))
    .summary("Stores the members that are in any of the sets.")
    .syntax("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]");

pub const ZINTERSTORE: Command =
    keeper("zinterstore", |cx, args| keep(cx, args, Operation::Intersection))
        .summary("Stores the members that are in all of the sets.")
        .syntax(ZUNIONSTORE.syntax);

pub const ZDIFFSTORE: Command =
    keeper("zdiffstore", |cx, args| keep(cx, args, Operation::Difference))
        .summary("Stores the members that are in the first set and no other.")
        .syntax("destination numkeys key [key ...]");

const fn keeper(name: &'static str, handler: Handler) -> Command {
    Command::new(name, handler)
        .arity(Arity::AtLeast(4))
        .keys(const { &[Keys::at(1).overwrite(), Keys::counted(2).read()] })
        .flags(&[Flags::WRITE, Flags::DENYOOM])
}

fn keep(cx: &mut Context, mut args: Args, operation: Operation) -> Result<()> {
    let destination = args.key()?;
    let mut inputs = Inputs::read(cx.keyspace, &mut args, cx.command.name)?;
    while !args.is_empty() {
        inputs.read_option(&mut args, operation)?;
    }
    let is_portable = inputs.aggregate != Aggregate::Count;
    let result = zset::record(destination.bytes, inputs.combine(operation).into_iter());
    if !is_portable && cx.keyspace.is_logging() {
        log_result(cx.keyspace, destination, ZSet::of(&result));
    }
    store(cx, destination, result, cx.command.name);
    Ok(())
}

/// Logs what is stored in place of the command. A replica may be Valkey, which cannot count.
fn log_result(keyspace: &mut Keyspace, destination: Key, result: ZSet) {
    if keyspace.contains(destination) {
        keyspace.log(&[b"DEL", destination.bytes]);
    }
    let mut digits = DoubleBuffer::new();
    for Entry { member, score } in result.iter() {
        keyspace.log(&[b"ZADD", destination.bytes, digits.format(score), &member]);
    }
}

pub const ZINTERCARD: Command = lister("zintercard", zintercard)
    .summary("Counts the members that are in all of the sets.")
    .syntax("numkeys key [key ...] [LIMIT limit]");

fn zintercard(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut inputs = Inputs::read(cx.keyspace, &mut args, cx.command.name)?;
    let limit = cardinality_limit(args)?;
    cx.reply.count(inputs.intersect(limit, |_| {}));
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

/// How the scores that a member has in several inputs become one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

impl Aggregate {
    fn weigh(self, score: f64, source: &Source) -> f64 {
        if self == Self::Count { source.weight } else { score * source.weight }
    }

    fn merge(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

/// Zero times infinity, and the sum of the two infinities, count as zero.
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// One input. If it is a plain set, `sorted` is empty.
struct Source<'a> {
    sorted: ZSet<'a>,
    plain: Option<Set<'a>>,
    weight: f64,
}

impl<'a> Source<'a> {
    fn new(record: Option<&'a Record>) -> Self {
        let of_kind = |kind| record.filter(|record| record.kind() == kind);
        Self {
            sorted: view(of_kind(Kind::ZSet)),
            plain: of_kind(Kind::Set).map(Set::new),
            weight: 1.0,
        }
    }

    fn len(&self) -> usize {
        self.plain.map_or(self.sorted.len(), Set::len)
    }

    fn iter(&self) -> impl Iterator<Item = Entry<'a>> {
        let plain = self.plain.into_iter().flat_map(Set::iter);
        self.sorted.iter().chain(plain.map(|member| Entry { member: member.text(), score: 1.0 }))
    }

    /// As [`ZSet::sift`].
    fn sift(
        &self,
        entries: &mut Vec<Entry>,
        mut keep: impl FnMut(&mut Entry, Option<f64>) -> bool,
    ) {
        let Some(set) = self.plain else { return self.sorted.sift(entries, keep) };
        entries
            .retain_mut(|entry| keep(entry, set.contains(entry.member[..].into()).then_some(1.0)));
    }
}

struct Inputs<'a> {
    /// Never empty.
    sources: Vec<Source<'a>>,
    aggregate: Aggregate,
}

impl<'a> Inputs<'a> {
    /// Reads a count and that many keys.
    fn read(keyspace: &'a mut Keyspace, args: &mut Args, command: &'static str) -> Result<Self> {
        let count = args.at_least(1, ZSetError::NoInputs(command))?;
        let keys = args.split(count as usize)?.keys();
        for key in keys.clone() {
            if !matches!(
                keyspace.read_any(key).map(Record::kind),
                None | Some(Kind::ZSet | Kind::Set)
            ) {
                return Err(Error::WrongType);
            }
        }
        let keyspace = &*keyspace;
        let sources = keys.map(|key| Source::new(keyspace.peek(key))).collect();
        Ok(Self { sources, aggregate: Aggregate::Sum })
    }

    /// Reads WEIGHTS or AGGREGATE.
    fn read_option(&mut self, args: &mut Args, operation: Operation) -> Result<()> {
        if operation == Operation::Difference {
            return Err(Error::Syntax);
        }
        if args.len() > self.sources.len() && args.eat("WEIGHTS") {
            for source in &mut self.sources {
                source.weight = args.double().map_err(|_| ZSetError::BadWeight)?;
            }
            return Ok(());
        }
        let aggregates = [
            ("SUM", Aggregate::Sum),
            ("MIN", Aggregate::Min),
            ("MAX", Aggregate::Max),
            ("COUNT", Aggregate::Count),
        ];
        let named = if args.eat("AGGREGATE") { args.choice(&aggregates) } else { None };
        self.aggregate = named.ok_or(Error::Syntax)?;
        Ok(())
    }

    /// The result, in the order of a sorted set.
    fn combine(mut self, operation: Operation) -> Vec<Entry<'a>> {
        let mut result = Vec::new();
        match operation {
            Operation::Union => result
                .extend(self.union().into_iter().map(|(member, score)| Entry { member, score })),
            Operation::Intersection => _ = self.intersect(usize::MAX, |found| result.extend(found)),
            Operation::Difference => self.subtract(|found| result.extend(found)),
        }
        // Adding zero makes the two zeros equal.
        result.sort_unstable_by(|a, b| {
            (a.score + 0.0).total_cmp(&(b.score + 0.0)).then_with(|| (*a.member).cmp(&b.member))
        });
        result
    }

    fn union(&mut self) -> HashMap<Text<'a>, f64> {
        self.sources.sort_by_key(Source::len);
        let mut totals = HashMap::with_capacity(self.sources.last().map_or(0, Source::len));
        for source in &self.sources {
            for Entry { member, score } in source.iter() {
                let score = zero_if_nan(self.aggregate.weigh(score, source));
                (totals.entry(member))
                    .and_modify(|total| *total = self.aggregate.merge(*total, score))
                    .or_insert(score);
            }
        }
        totals
    }

    /// As [`sift_all`], for the entries of the intersection.
    fn intersect(&mut self, limit: usize, visit: impl FnMut(&[Entry<'a>])) -> usize {
        self.sources.sort_by_key(Source::len);
        let (first, others, aggregate) = (&self.sources[0], &self.sources[1..], self.aggregate);
        let weigh = |entry: Entry<'a>| Entry {
            score: zero_if_nan(aggregate.weigh(entry.score, first)),
            ..entry
        };
        let sift = |other: &Source, group: &mut Vec<_>| {
            other.sift(group, |entry, score| {
                let Some(score) = score else { return false };
                entry.score = aggregate.merge(entry.score, aggregate.weigh(score, other));
                true
            });
        };
        sift_all(first.iter().map(weigh), others, sift, limit, visit)
    }

    /// Each other input is either listed or searched, whichever takes fewer steps.
    fn subtract(&self, visit: impl FnMut(&[Entry<'a>])) {
        let first = &self.sources[0];
        let (small, large): (Vec<_>, Vec<_>) =
            self.sources[1..].iter().partition(|other| other.len() < first.len() / 4);
        let listed: HashSet<_> =
            small.into_iter().flat_map(Source::iter).map(|entry| entry.member).collect();
        let unlisted = first.iter().filter(|entry| !listed.contains(&entry.member));
        let sift =
            |other: &&Source, group: &mut Vec<_>| other.sift(group, |_, score| score.is_none());
        sift_all(unlisted, &large, sift, usize::MAX, visit);
    }
}
