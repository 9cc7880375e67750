//! DUMP and RESTORE: a value in the form that snapshots use.

use mooli_rdb::Fault;
use mooli_rdb::payload::{self, Payload};
use mooli_resp::MIN_LOAN_BYTES;

use crate::settings::node_limits;
use crate::{Args, Arity, Command, Context, Error, Event, Flags, Keys, Refusal, Result};

#[derive(Debug, thiserror::Error)]
enum RestoreError {
    #[error("BUSYKEY Target key name already exists.")]
    KeyExists,
    #[error("ERR Invalid TTL value, must be >= 0")]
    NegativeTtl,
    #[error("ERR Invalid IDLETIME value, must be >= 0")]
    NegativeIdleTime,
    #[error("ERR Invalid FREQ value, must be >= 0 and <= 255")]
    BadFrequency,
    #[error("ERR DUMP payload version or checksum are wrong")]
    BadFooter,
    #[error("ERR Bad data format")]
    BadData,
    #[error("ERR Bad data format: {0}")]
    Unsupported(Fault),
}

impl Refusal for RestoreError {}

pub const DUMP: Command = Command::new("dump", dump)
    .summary("Serialises a key's value for RESTORE.")
    .syntax("key")
    .arity(Arity::Exactly(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY]);

fn dump(cx: &mut Context, mut args: Args) -> Result<()> {
    match cx.keyspace.read_any(args.key()?).map(payload::dump) {
        Some(long) if long.len() >= MIN_LOAN_BYTES => {
            let len = long.len();
            cx.reply.bulk_shared(&long.into(), 0..len);
        }
        payload => cx.reply.bulk_or_null(payload),
    }
    Ok(())
}

pub const RESTORE: Command = Command::new("restore", restore)
    .summary("Creates a key from what DUMP returned, here or in Redis or Valkey.")
    .syntax("key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]")
    .arity(Arity::AtLeast(4))
    .keys(&[Keys::at(1).overwrite()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::DANGEROUS]);

pub const RESTORE_ASKING: Command = Command { name: "restore-asking", ..RESTORE }
    .summary("RESTORE, also into a slot that is being imported. MIGRATE sends it.")
    .flags(&[Flags::ASKING]);

#[derive(Default)]
struct Options {
    replace: bool,
    absolute: bool,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

impl Options {
    fn read(mut args: Args) -> Result<Self> {
        let mut options = Self::default();
        while !args.is_empty() {
            let has_value = args.len() > 1;
            if args.eat("REPLACE") {
                options.replace = true;
            } else if args.eat("ABSTTL") {
                options.absolute = true;
            } else if has_value && options.frequency.is_none() && args.eat("IDLETIME") {
                options.idle_seconds = Some(args.at_least(0, RestoreError::NegativeIdleTime)?);
            } else if has_value && options.idle_seconds.is_none() && args.eat("FREQ") {
                let frequency = args.integer()?.try_into();
                options.frequency = Some(frequency.map_err(|_| RestoreError::BadFrequency)?);
            } else {
                return Err(Error::Syntax);
            }
        }
        Ok(options)
    }
}

fn restore(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut ttl, bytes) = (args.key()?, args.split(1)?, args.bytes()?);
    let options = Options::read(args)?;
    if !options.replace && cx.keyspace.contains(key) {
        return Err(RestoreError::KeyExists.into());
    }
    let ttl_ms = ttl.at_least(0, RestoreError::NegativeTtl)?;
    let payload = Payload::verify(bytes).ok_or(RestoreError::BadFooter)?;

    let base_ms = if options.absolute { 0 } else { cx.keyspace.now_ms() };
    let deadline = (ttl_ms > 0).then(|| (base_ms + ttl_ms).min(i64::MAX as u64));
    let limits = node_limits(cx.keyspace.config());
    let mut record = payload.record(key.bytes, deadline, limits).map_err(|fault| match fault {
        Fault::Unsupported(_) => RestoreError::Unsupported(fault),
        _ => RestoreError::BadData,
    })?;

    cx.engine.memory.stamps.restore(&mut record, options.idle_seconds, options.frequency);
    let expired = deadline.is_some_and(|deadline| cx.keyspace.is_past(deadline));
    let mut entry = cx.keyspace.entry_any(key);
    if expired {
        entry.delete_and_log();
    } else {
        entry.remove();
        entry.put(record);
        entry.changed(Event::generic("restore"));
        if let Some(deadline) = deadline.filter(|_| !options.absolute) {
            let mut digits = itoa::Buffer::new();
            let deadline = digits.format(deadline).as_bytes();
            entry.log(&[b"RESTORE", key.bytes, deadline, bytes, b"REPLACE", b"ABSTTL"]);
        }
    }
    cx.reply.ok();
    Ok(())
}
