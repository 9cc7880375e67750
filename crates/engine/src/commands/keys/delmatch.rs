//! Deleting by pattern. A client's call runs as many short transactions, with other clients served
//! in between; inside MULTI or a script it is one.

use crate::{Args, Arity, Command, Context, Flags, Keyspace, Result};

/// How many keys one transaction looks at.
const SLICE: usize = 256;

pub const DELMATCH: Command = Command::new("delmatch", delmatch)
    .summary("Deletes the keys that match a pattern, a few at a time, and counts them.")
    .syntax("pattern")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::WRITE, Flags::ROAMS, Flags::DANGEROUS]);

fn delmatch(cx: &mut Context, mut args: Args) -> Result<()> {
    let (pattern, resumed) = (args.bytes()?, cx.session.bookmark.take());
    cx.keyspace.counters.commands[cx.command.id].withdrawn.add(resumed.is_some().into());
    cx.authorize_writes_matching(args.words(), pattern)?;
    let (mut cursor, mut deleted) = resumed.unwrap_or_else(|| {
        let db = cx.keyspace.db();
        cx.keyspace.void_leases_if(|other, key| other == db && mooli_glob::matches(pattern, key));
        (0, 0)
    });
    loop {
        deleted += delete_slice(cx.keyspace, pattern, &mut cursor);
        if cursor == 0 {
            cx.reply.count(deleted);
            return Ok(());
        }
        if cx.can_block() {
            cx.session.resume_from((cursor, deleted));
            return Ok(());
        }
    }
}

fn delete_slice(keyspace: &mut Keyspace, pattern: &[u8], cursor: &mut u64) -> usize {
    let mut names = Vec::<Box<[u8]>>::new();
    *cursor = keyspace.scan(*cursor, SLICE, |record| {
        names.extend(mooli_glob::matches(pattern, record.key()).then(|| record.key().into()));
    });
    let deleted = names.iter().filter(|name| {
        let key = keyspace.key(name);
        !keyspace.is_mirrored(key) && keyspace.entry_any(key).delete_and_log()
    });
    deleted.count()
}
