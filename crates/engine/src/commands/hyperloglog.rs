//! Counting distinct elements with HyperLogLog sketches, which are stored as strings.

use mooli_collections::hyperloglog::{Register, Sketch, SketchError, Union};
use mooli_collections::{Kind, Record, string};

use crate::keyspace::Expiry;
use crate::{
    Args, Arity, Command, Context, Entry, Error, Event, Flags, Key, Keys, Keyspace, Result,
};

pub const COMMANDS: &[Command] = &[PFADD, PFCOUNT, PFMERGE];

const CHANGED: Event = Event::string("pfadd");

impl From<SketchError> for Error {
    fn from(error: SketchError) -> Self {
        Self::other(match error {
            SketchError::NotASketch => "WRONGTYPE Key is not a valid HyperLogLog string value.",
            SketchError::Corrupt => "INVALIDOBJ Corrupted HLL object detected",
        })
    }
}

fn sketch(record: Option<&Record>) -> Result<Option<Sketch<&[u8]>>> {
    Ok(record.map(|record| Sketch::new(string::read(record))).transpose()?)
}

fn edit<'a>(entry: &'a mut Entry) -> Result<Sketch<&'a mut [u8]>> {
    Ok(Sketch::new(string::write(entry.edit(), 0))?)
}

fn unite<'a>(
    union: &mut Union,
    keyspace: &mut Keyspace,
    keys: impl Iterator<Item = Key<'a>>,
) -> Result<()> {
    for key in keys {
        if let Some(sketch) = sketch(keyspace.read(key, Kind::String)?)? {
            union.include(&sketch)?;
        }
    }
    Ok(())
}

const PFADD: Command = Command::new("pfadd", pfadd)
    .summary("Adds elements to a HyperLogLog, and says whether its estimate may have changed.")
    .syntax("key [element ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).insert()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::FAST]);

fn pfadd(cx: &mut Context, mut args: Args) -> Result<()> {
    let sparse_max_bytes = cx.keyspace.config().hll_sparse_max_bytes;
    let mut entry = cx.keyspace.entry(args.key()?, Kind::String)?;
    let registers = args.rest().iter().map(|element| Register::of(element));
    let stored = sketch(entry.get())?;
    let mut changes = usize::from(stored.is_none());
    if stored.is_some_and(|sketch| sketch.is_dense()) {
        let mut sketch = edit(&mut entry)?;
        changes = registers.filter(|&register| sketch.add_dense(register)).count();
    } else {
        // Working on a copy leaves a corrupt sketch as it was.
        let mut sketch = stored.map(|sketch| sketch.to_owned()).unwrap_or_default();
        for register in registers {
            changes += usize::from(sketch.add(register, sparse_max_bytes)?);
        }
        if changes > 0 {
            string::set(entry.edit(), &sketch.into_bytes());
        }
    }
    if changes > 0 {
        entry.changed_by(CHANGED, changes);
    }
    cx.reply.flag(changes > 0);
    Ok(())
}

const PFCOUNT: Command = Command::new("pfcount", pfcount)
    .summary("Estimates how many distinct elements some HyperLogLogs have seen between them.")
    .syntax("key [key ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::from(1).read()])
    .flags(&[Flags::READONLY, Flags::MAY_REPLICATE]);

fn pfcount(cx: &mut Context, mut args: Args) -> Result<()> {
    let count = match args.len() {
        1 => count_and_cache(cx.keyspace, args.key()?)?,
        _ => {
            let mut union = Union::default();
            unite(&mut union, cx.keyspace, args.keys())?;
            union.count()
        }
    };
    cx.reply.count(count as usize);
    Ok(())
}

/// The cache is part of the string, so filling it is a change that is logged, and that
/// is left out while the data must not change.
fn count_and_cache(keyspace: &mut Keyspace, key: Key) -> Result<u64> {
    let Some(sketch) = sketch(keyspace.read(key, Kind::String)?)? else { return Ok(0) };
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    let count = sketch.count()?;
    if keyspace.expiry == Expiry::Hide {
        return Ok(count);
    }
    edit(&mut keyspace.entry(key, Kind::String)?)?.cache_count(count);
    keyspace.count_changes(1);
    keyspace.signal(key);
    Ok(count)
}

const PFMERGE: Command = Command::new("pfmerge", pfmerge)
    .summary("Adds everything that some HyperLogLogs have seen to another.")
    .syntax("destkey [sourcekey ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read().insert(), Keys::from(2).read()])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

fn pfmerge(cx: &mut Context, mut args: Args) -> Result<()> {
    let (mut union, sparse_max_bytes) =
        (Union::default(), cx.keyspace.config().hll_sparse_max_bytes);
    unite(&mut union, cx.keyspace, args.keys())?;
    let mut entry = cx.keyspace.entry(args.key()?, Kind::String)?;
    let stored = sketch(entry.get())?;
    if stored.is_some_and(|sketch| sketch.is_dense()) {
        edit(&mut entry)?.assign_dense(&union);
    } else {
        let mut sketch = stored.map(|sketch| sketch.to_owned()).unwrap_or_default();
        sketch.assign(&union, sparse_max_bytes)?;
        string::set(entry.edit(), &sketch.into_bytes());
    }
    entry.changed(CHANGED);
    cx.reply.ok();
    Ok(())
}
