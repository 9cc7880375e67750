//! A node of a stream: one listpack, whose entries are coded against its first.
//!
//! ```text
//! node:   live count, deleted count, name count, names..., 0, entries...
//! entry:  flags, ms difference, seq difference, values..., item count
//!    or:  flags, ms difference, seq difference, pair count, pairs..., item count
//! ```

use mooli_collections::stream::{Entries, Entry, NodeLimits, StreamId};

use super::put_raw_id;
use crate::error::{Fault, Result, ensure};
use crate::packed::{Container, Items, ListpackWriter};
use crate::put::Put;

const DELETED: i64 = 1;
const SAME_NAMES: i64 = 2;
const BROKEN: &str = "broken stream node";
/// How many times its own size a node may grow to when each entry is given its
/// names. With the peers' default limits it stays below 100.
const MAX_EXPANSION: usize = 1024;

pub(super) fn decode(
    base: StreamId,
    bytes: &[u8],
    entries: &mut Entries,
    limits: NodeLimits,
) -> Result<()> {
    let mut items = Items::new(Container::Listpack, bytes)?;
    let number = |items: &mut Items| items.expect()?.integer();
    let declared = [number(&mut items)?, number(&mut items)?];
    let names = (0..number(&mut items)?).map(|_| Ok(items.expect()?.text()));
    let names: Vec<_> = names.collect::<Result<_>>()?;
    ensure(number(&mut items)? == 0, BROKEN)?;
    let names_bytes: usize = names.iter().map(|name| name.len()).sum();
    let mut budget_bytes = bytes.len().saturating_mul(MAX_EXPANSION);

    let (mut counted, mut pairs) = ([0, 0], Vec::new());
    while let Some(flags) = items.next()? {
        let flags = flags.integer()?;
        let ms = base.ms.wrapping_add_signed(number(&mut items)?);
        let seq = base.seq.wrapping_add_signed(number(&mut items)?);
        pairs.clear();
        let item_count = if flags & SAME_NAMES != 0 {
            ensure(names_bytes <= budget_bytes, "a stream node repeats long names too often")?;
            budget_bytes -= names_bytes;
            for name in &names {
                pairs.push([name.clone(), items.expect()?.text()]);
            }
            3 + pairs.len()
        } else {
            for _ in 0..number(&mut items)? {
                pairs.push([items.expect()?.text(), items.expect()?.text()]);
            }
            4 + 2 * pairs.len()
        };
        ensure(!pairs.is_empty() && number(&mut items)? == item_count as i64, BROKEN)?;
        counted[(flags & DELETED) as usize] += 1;
        if flags & DELETED == 0 {
            (entries.append(StreamId::new(ms, seq), &pairs, limits))
                .map_err(|_| Fault::Invalid("a stream entry is out of order or too large"))?;
        }
    }
    ensure(counted == declared, BROKEN)
}

/// Decides where nodes end, by the peers' default limits.
#[derive(Default)]
struct Fill {
    entries: u64,
    bytes: u64,
}

impl Fill {
    /// Counts `entry` in, and says whether it begins a node.
    fn begins_node(&mut self, entry: Entry) -> bool {
        let (limits, mut bytes) = (NodeLimits::default(), 0);
        entry.for_each(|name, value| bytes += (name.len() + value.len()) as u64);
        if self.entries == limits.entries || self.bytes + bytes > limits.bytes {
            *self = Self::default();
        }
        self.entries += 1;
        self.bytes += bytes;
        self.entries == 1
    }
}

/// Writes the number of nodes, and each with its key.
pub(super) fn encode_all(entries: &Entries, out: &mut impl Put) {
    let everything = || StreamId::MIN..=StreamId::MAX;
    let (mut fill, mut nodes) = (Fill::default(), 0);
    entries.scan(everything(), usize::MAX, |entry| nodes += u64::from(fill.begins_node(entry)));
    out.put_length(nodes);

    let (mut fill, mut node) = (Fill::default(), Node::default());
    entries.scan(everything(), usize::MAX, |entry| {
        if fill.begins_node(entry) {
            node.flush(out);
            node.begin(entry);
        }
        node.push(entry);
    });
    node.flush(out);
}

#[derive(Default)]
struct Node {
    base: StreamId,
    live: i64,
    /// The first entry's names with their count, and the same of the entry being added.
    names: [ListpackWriter; 2],
    body: ListpackWriter,
}

impl Node {
    fn list_names(entry: Entry, names: &mut ListpackWriter) {
        names.clear();
        names.integer(entry.pair_count() as i64);
        entry.for_each(|name, _| names.string(name));
    }

    fn begin(&mut self, entry: Entry) {
        self.base = entry.id;
        Self::list_names(entry, &mut self.names[0]);
        self.body.clear();
        self.body.integer(0);
    }

    fn push(&mut self, entry: Entry) {
        Self::list_names(entry, &mut self.names[1]);
        let (same_names, pairs) = (self.names[0] == self.names[1], entry.pair_count() as i64);
        let body = &mut self.body;
        body.integer(if same_names { SAME_NAMES } else { 0 });
        body.integer(entry.id.ms.wrapping_sub(self.base.ms) as i64);
        body.integer(entry.id.seq.wrapping_sub(self.base.seq) as i64);
        if !same_names {
            body.integer(pairs);
        }
        entry.for_each(|name, value| {
            if !same_names {
                body.string(name);
            }
            body.string(value);
        });
        body.integer(if same_names { 3 + pairs } else { 4 + 2 * pairs });
        self.live += 1;
    }

    fn flush(&mut self, out: &mut impl Put) {
        if self.live == 0 {
            return;
        }
        let [names, counts] = &mut self.names;
        counts.clear();
        counts.integer(std::mem::take(&mut self.live));
        counts.integer(0);
        out.put_length(16);
        put_raw_id(out, self.base);
        ListpackWriter::put_joined([counts, names, &self.body], out);
    }
}
