//! The declaration of MIGRATE, and its arguments.

use std::collections::HashSet;
use std::time::Duration;

use mooli_config::Address;
use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Key, Keys, Result};
use mooli_resp::parse_integer;

use crate::parcel::{Options, Parcel};
use crate::service;

const KEY_AT: usize = 3;
const OPTIONS_AT: usize = 6;
const DEFAULT_TIMEOUT_MS: u64 = 1000;

/// It roams, so that no script that has yet to reach the keys is running when they are copied.
pub const MIGRATE: Command = Command::new("migrate", migrate)
    .summary("Moves or copies keys to another server.")
    .syntax(
        "host port key destination-db timeout [COPY] [REPLACE] \
         [AUTH password | AUTH2 username password] [KEYS key [key ...]]",
    )
    .arity(Arity::AtLeast(OPTIONS_AT))
    .keys(&[Keys::found_by(find_keys).read().delete()])
    .flags(&[Flags::WRITE, Flags::DANGEROUS, Flags::ROAMS]);

fn find_keys(words: &[&[u8]], found: &mut dyn FnMut(usize)) {
    let mut at = OPTIONS_AT;
    while let Some(word) = words.get(at) {
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
        if is("keys") {
            return (at + 1..words.len()).for_each(found);
        }
        at += 1 + usize::from(is("auth")) + 2 * usize::from(is("auth2"));
    }
    if words.len() > KEY_AT {
        found(KEY_AT);
    }
}

fn read<'a>(mut args: Args<'a>) -> Result<(Options, Vec<Key<'a>>)> {
    let (host, port, mut key) = (args.bytes()?, args.bytes()?, args.split(1)?);
    let (mut db, mut timeout) = (args.split(1)?, args.split(1)?);
    let (mut copy, mut replace, mut credentials, mut listed) = (false, false, Vec::new(), false);
    while !args.is_empty() && !listed {
        if args.eat("COPY") {
            copy = true;
        } else if args.eat("REPLACE") {
            replace = true;
        } else if let Some(count) = args.choice(&[("AUTH", 1), ("AUTH2", 2)]) {
            credentials = args.split(count)?.rest().iter().map(|&word| word.into()).collect();
        } else if !args.eat("KEYS") {
            return Err(Error::Syntax);
        } else if key.rest()[0].is_empty() {
            listed = true;
        } else {
            return Err(Error::other(
                "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string",
            ));
        }
    }
    let timeout_ms = u64::try_from(timeout.integer()?).ok().filter(|&ms| ms > 0);
    let timeout = Duration::from_millis(timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
    // Redis reports a bad port as a failure to connect, and nothing listens on port 0.
    let port = parse_integer(port).and_then(|port| port.try_into().ok()).unwrap_or(0);
    let address = Address { host: String::from_utf8_lossy(host).into(), port };
    let options = Options { address, db: db.integer()?, timeout, copy, replace, credentials };
    Ok((options, if listed { args.keys().collect() } else { vec![key.key()?] }))
}

fn migrate(cx: &mut Context, args: Args) -> Result<()> {
    let (options, mut keys) = read(args)?;
    let mut seen = HashSet::new();
    keys.retain(|key| seen.insert(key.bytes));
    let records = keys.iter().filter_map(|&key| cx.keyspace.read_any(key).cloned()).collect();
    let parcel = Parcel { options, db: cx.keyspace.db(), records };
    if parcel.records.is_empty() {
        cx.reply.simple("NOKEY");
        return Ok(());
    }
    let service = service(cx.engine);
    if let Some(courier) = service.courier.get().filter(|_| cx.can_block()) {
        if !parcel.options.copy {
            cx.keyspace.begin_transit(&keys);
        }
        courier.send((parcel, cx.park())).expect("the courier outlives the engine");
        return Ok(());
    }
    let receipt = parcel.send(cx.engine, &service.links);
    if !parcel.options.copy {
        parcel.settle(cx.keyspace, &receipt);
    }
    receipt.outcome.map(|()| cx.reply.ok())
}
