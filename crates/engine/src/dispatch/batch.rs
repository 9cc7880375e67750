//! A run of parsed commands, whose keys are hashed once and prefetched ahead of their use.
//!
//! Following a pointer needs the stripe, as another thread may free what it points at; a busy
//! one is passed over. But taking a lock waits for the address translations before it, so
//! addresses are gathered under the locks and then asked for in one burst, where those overlap.
//! A record's length is in its first line, so the rest is asked for on the guess that it is about
//! as long as those before it.

use mooli_collections::table::same_bytes;
use mooli_collections::{Blob, Contents, KeyHash, Stage, prefetch_64_bytes};
use mooli_resp::{Limits, Parsed, Parser, ProtocolError};

use crate::command::Registered;
use crate::keyspace::stripe_of;
use crate::{Engine, Flags, Key, Keyspace, Origin, Session};

/// A batch ends after this many commands, or once it has this many words: enough to overlap
/// their cache misses, and few enough that the lines are still there when they are used.
const MAX_COMMANDS: usize = 64;
const MAX_WORDS: usize = 192;
const MAX_PREFETCHED_KEYS: usize = 256;
/// Further into a record, the processor sees for itself what is being read.
const MAX_PREFETCHED_BYTES: usize = 1 << 10;

/// One command, ready to run.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a, 'e> {
    pub command: Option<&'e Registered>,
    pub words: &'a [&'a [u8]],
    /// Beside each word, its hash if it is a key, and otherwise zero.
    pub hashes: &'a [KeyHash],
    pub stripes: &'a [u8],
    /// False if the call is so malformed that `stripes` may be incomplete.
    pub keys_known: bool,
}

struct Item<'e> {
    command: Option<&'e Registered>,
    /// Where the item ends in the input, and among the words and the keys.
    input_end: usize,
    words_end: usize,
    keys_end: usize,
    keys_known: bool,
}

pub(super) enum Ending {
    Full,
    Incomplete,
    Malformed(ProtocolError),
}

pub(super) struct Batch<'a, 'e> {
    engine: &'e Engine,
    origin: Origin,
    db: usize,
    record_bytes: usize,
    items: Vec<Item<'e>>,
    words: Vec<&'a [u8]>,
    hashes: Vec<KeyHash>,
    /// Each key's position among the words, and its stripe.
    keys: Vec<usize>,
    stripes: Vec<u8>,
    /// Keys whose value is worth prefetching into, with the member that will be looked up.
    members: Vec<(KeyHash, &'a [u8])>,
}

impl<'a, 'e> Batch<'a, 'e> {
    #[inline]
    pub fn new(keyspace: &Keyspace<'e>, session: &Session) -> Self {
        Self {
            engine: keyspace.engine,
            record_bytes: keyspace.usual_record_bytes.min(MAX_PREFETCHED_BYTES),
            origin: session.origin,
            db: session.db,
            items: Vec::with_capacity(MAX_COMMANDS),
            words: Vec::with_capacity(MAX_WORDS * 2),
            hashes: Vec::new(),
            keys: Vec::with_capacity(MAX_WORDS),
            stripes: Vec::with_capacity(MAX_WORDS),
            members: Vec::new(),
        }
    }

    /// Takes commands from the front of `input`, and prefetches for them. An inline command
    /// ends the batch, and its words are kept in `inline`.
    #[inline]
    pub fn parse(
        &mut self,
        parser: &mut Parser,
        input: &'a [u8],
        limits: Limits,
        inline: &'a mut Vec<Vec<u8>>,
    ) -> Ending {
        let ending = self.split(parser, input, limits, inline);
        self.identify();
        if self.keys.len() > 1 {
            self.prefetch_keys();
            self.prefetch_members();
        }
        ending
    }

    #[inline(never)]
    fn split(
        &mut self,
        parser: &mut Parser,
        input: &'a [u8],
        limits: Limits,
        inline: &'a mut Vec<Vec<u8>>,
    ) -> Ending {
        // The limits may change with the next command, if that is AUTH.
        let max_commands = if limits.authenticated { MAX_COMMANDS } else { 1 };
        let item = |input_end, words_end| Item {
            command: None,
            input_end,
            words_end,
            keys_end: 0,
            keys_known: false,
        };
        let mut at = 0;
        while at < input.len() && self.items.len() < max_commands && self.words.len() < MAX_WORDS {
            match parser.parse(&input[at..], limits, &mut self.words) {
                Ok(Parsed::Command(len)) => at += len,
                Ok(Parsed::Inline(len, words)) => {
                    *inline = words;
                    self.words.extend(inline.iter().map(Vec::as_slice));
                    self.items.push(item(at + len, self.words.len()));
                    break;
                }
                Ok(Parsed::Incomplete) => return Ending::Incomplete,
                Err(error) => return Ending::Malformed(error),
            }
            self.items.push(item(at, self.words.len()));
        }
        Ending::Full
    }

    /// Finds each item's command, and hashes its keys.
    #[inline(never)]
    fn identify(&mut self) {
        let Self { engine, origin, db, .. } = *self;
        self.hashes = vec![KeyHash(0); self.words.len()];
        let (mut first, mut latest) = (0, None::<Key>);
        for item in &mut self.items {
            let words = &self.words[first..item.words_end];
            item.command = engine.commands.find_for(origin, words);
            if let Some(command) = item.command {
                item.keys_known = command.find_keys(
                    words,
                    #[inline(always)]
                    |position, _| {
                        // Commands often come in runs on one key, as INCR and EXPIRE do.
                        latest.take_if(|key| !same_bytes(key.bytes, words[position]));
                        let Key { hash, .. } = *latest.get_or_insert_with(|| {
                            let key = engine.placement.key(words[position]);
                            engine.prefetch_stripe(key.stripe(), db);
                            key
                        });
                        self.hashes[first + position] = hash;
                        self.keys.push(first + position);
                        self.stripes.push(stripe_of(hash));
                    },
                );
                if command.flags.intersects(Flags::MEMBER_FOLLOWS | Flags::MEMBER_LAST)
                    && let [_, _, .., last] = words
                {
                    let follows = command.flags.contains(Flags::MEMBER_FOLLOWS);
                    self.members
                        .push((self.hashes[first + 1], if follows { words[2] } else { last }));
                }
            }
            (first, item.keys_end) = (item.words_end, self.keys.len());
        }
    }

    #[inline(never)]
    fn prefetch_keys(&mut self) {
        let mut addresses = vec![std::ptr::null(); self.keys.len().min(MAX_PREFETCHED_KEYS)];
        self.prefetch_stage(Stage::Slot, &mut addresses);
        self.prefetch_stage(Stage::Element, &mut addresses);
        if self.record_bytes > 64 {
            let bases = addresses.into_iter().filter(|address| !address.is_null());
            bases.for_each(|base| Blob::prefetch_at(base, self.record_bytes));
        }
    }

    #[inline(always)]
    fn prefetch_stage(&mut self, stage: Stage, addresses: &mut [*const u8]) {
        let (stripes, db, hashes) = (&self.engine.stripes, self.db, &mut *self.hashes);
        let mut latest = KeyHash(0);
        for (&key, address) in self.keys.iter().zip(&mut *addresses) {
            if hashes[key] != latest {
                latest = hashes[key];
                if let Some(stripe) = stripes.try_lock(stripe_of(latest)) {
                    *address = stripe.dbs[db].table.address(&mut latest, stage).unwrap_or_default();
                }
            }
            hashes[key] = latest;
        }
        addresses.iter().copied().filter(|address| !address.is_null()).for_each(prefetch_64_bytes);
    }

    /// Asks for the members that the commands will look up in large values.
    #[inline(never)]
    fn prefetch_members(&self) {
        for stage in [Stage::Slot, Stage::Element, Stage::Beyond] {
            let mut any_large = false;
            for of_one_key in self.members.chunk_by(|a, b| a.0 == b.0) {
                let mut hash = of_one_key[0].0;
                if let Some(stripe) = self.engine.stripes.try_lock(stripe_of(hash))
                    && let Some(record) = stripe.dbs[self.db].table.likely(&mut hash)
                    && let Contents::Large(value) = record.contents()
                {
                    of_one_key.iter().for_each(|(_, member)| value.prefetch(member, stage));
                    any_large = true;
                }
            }
            if !any_large {
                break;
            }
        }
    }

    /// Each command, or `None` for an empty one, with where it ends in the input.
    #[inline]
    pub fn calls(&self) -> impl Iterator<Item = (Option<Call<'_, 'e>>, usize)> {
        let (mut first_word, mut first_key) = (0, 0);
        self.items.iter().map(move |item| {
            let words = std::mem::replace(&mut first_word, item.words_end)..item.words_end;
            let keys = std::mem::replace(&mut first_key, item.keys_end)..item.keys_end;
            let call = (!words.is_empty()).then(|| Call {
                command: item.command,
                words: &self.words[words.clone()],
                hashes: &self.hashes[words],
                stripes: &self.stripes[keys],
                keys_known: item.keys_known,
            });
            (call, item.input_end)
        })
    }
}
