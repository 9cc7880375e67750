//! BITFIELD: integers of any width inside a string.

use mooli_collections::bitmap::{FieldType, Overflow};
use mooli_collections::{Kind, string};
use mooli_resp::parse_integer;
use smallvec::SmallVec;

use super::{BitError, CHANGED, parse_offset};
use crate::command::Access;
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Result};

pub const BITFIELD: Command = Command::new("bitfield", |cx, args| bitfield(cx, args, true))
    .summary("Reads, sets and increments integers of any width inside a string.")
    .syntax(
        "key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] <SET encoding offset value | INCRBY encoding offset increment> ...]",
    )
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read().update().refined_by(access)])
    .flags(&[Flags::WRITE, Flags::DENYOOM]);

pub const BITFIELD_RO: Command = Command::new("bitfield_ro", |cx, args| bitfield(cx, args, false))
    .summary("Reads integers of any width inside a string.")
    .syntax("key [GET encoding offset ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::FAST]);

fn access(words: &[&[u8]]) -> Access {
    let mut rest = words.get(2..).unwrap_or_default();
    loop {
        rest = match rest {
            [] => return Access::RO | Access::ACCESS,
            [word, _, _, rest @ ..] if word.eq_ignore_ascii_case(b"GET") => rest,
            [word, _, rest @ ..] if word.eq_ignore_ascii_case(b"OVERFLOW") => rest,
            _ => return Access::RW | Access::ACCESS | Access::UPDATE,
        };
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Get,
    Set,
    Add,
}

struct Operation {
    action: Action,
    field: FieldType,
    offset: u64,
    operand: i64,
    overflow: Overflow,
}

fn parse_type(word: &[u8]) -> Option<FieldType> {
    let [sign @ (b'i' | b'u'), bits @ ..] = word else { return None };
    FieldType::new(*sign == b'i', parse_integer(bits)?.try_into().ok()?)
}

fn parse(mut args: Args, max_bytes: usize) -> Result<SmallVec<[Operation; 8]>> {
    let (mut operations, mut overflow) = (SmallVec::new(), Overflow::default());
    while !args.is_empty() {
        if args.len() >= 2 && args.eat("OVERFLOW") {
            let modes =
                [("WRAP", Overflow::Wrap), ("SAT", Overflow::Saturate), ("FAIL", Overflow::Fail)];
            overflow = args.choice(&modes).ok_or(BitError::BadOverflow)?;
            continue;
        }
        let actions = [("GET", Action::Get), ("SET", Action::Set), ("INCRBY", Action::Add)];
        let action = args.choice(&actions).ok_or(Error::Syntax)?;
        let mut words = args.split(if action == Action::Get { 2 } else { 3 })?;
        let field = parse_type(words.bytes()?).ok_or(BitError::BadFieldType)?;
        let offset = match words.bytes()? {
            [b'#', index @ ..] => parse_offset(index, field.bits(), max_bytes)?,
            word => parse_offset(word, 1, max_bytes)?,
        };
        let operand = if words.is_empty() { 0 } else { words.integer()? };
        operations.push(Operation { action, field, offset, operand, overflow });
    }
    Ok(operations)
}

fn bitfield(cx: &mut Context, mut args: Args, may_write: bool) -> Result<()> {
    let (key, operations) = (args.key()?, parse(args, cx.keyspace.max_string_bytes())?);
    let writes = operations.iter().filter(|operation| operation.action != Action::Get);
    let end = writes.map(|operation| operation.offset + operation.field.bits()).max();
    cx.reply.array(operations.len());
    let Some(min_len) = end.map(|end| end.div_ceil(8) as usize) else {
        let bytes = super::read(cx.keyspace, key)?;
        for Operation { field, offset, .. } in operations {
            cx.reply.integer(field.get(bytes, offset));
        }
        return Ok(());
    };
    if !may_write {
        return Err(BitError::OnlyReads.into());
    }

    let mut entry = cx.keyspace.entry(key, Kind::String)?;
    let grows = entry.get().map_or(0, |record| string::read(record).len()) < min_len;
    let (bytes, mut changes) = (string::write(entry.edit(), min_len), 0);
    for Operation { action, field, offset, operand, overflow } in operations {
        let old = field.get(bytes, offset);
        let wanted = match action {
            Action::Get | Action::Add => i128::from(old) + i128::from(operand),
            Action::Set if field.is_signed() => operand.into(),
            // Redis takes a negative value for a very large unsigned one.
            Action::Set => (operand as u64).into(),
        };
        let Some(new) = field.fit(wanted, overflow) else {
            cx.reply.null();
            continue;
        };
        if action != Action::Get && (grows || new != old) {
            field.set(bytes, offset, new);
            changes += 1;
        }
        cx.reply.integer(if action == Action::Add { new } else { old });
    }
    // The string stays padded even if every write failed.
    if changes > 0 || grows {
        entry.changed_by(CHANGED, changes.max(1));
    }
    Ok(())
}
