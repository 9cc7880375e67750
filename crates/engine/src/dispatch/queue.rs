//! Queueing commands after MULTI, and what EXEC then needs and runs.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::batch::Call;
use crate::client::Queue;
use crate::command::Registered;
use crate::{Context, Engine, Flags, Keyspace, Nesting, Session};

/// A queue that has held more than this is not kept for the next transaction.
const MAX_REUSED_BYTES: usize = 16 << 10;

impl Queue {
    /// An empty queue, which is the thread's last one if that was kept.
    pub fn start(keyspace: &mut Keyspace) -> Box<Self> {
        let mut queue = keyspace.spare_queue.take().unwrap_or_default();
        (queue.any, queue.all) = (Flags::empty(), Flags::all());
        queue
    }

    /// Keeps the memory of a queue that has run.
    pub fn recycle(mut self: Box<Self>, keyspace: &mut Keyspace) {
        if self.bytes.len() + size_of_val(&*self.ends) <= MAX_REUSED_BYTES {
            self.commands.clear();
            self.bytes.clear();
            self.ends.clear();
            self.hashes.clear();
            self.stripes.clear();
            keyspace.spare_queue = Some(self);
        }
    }

    pub(super) fn push(&mut self, engine: &Engine, command: &Registered, call: Call) {
        if self.refused {
            return;
        }
        self.commands.push((command.id, call.words.len()));
        for word in call.words {
            self.bytes.extend_from_slice(word);
            self.ends.push(self.bytes.len());
        }
        self.hashes.extend_from_slice(call.hashes);
        self.stripes.extend_from_slice(call.stripes);
        self.any |= engine.narrow_flags(command, command.flags, call.words);
        self.any.set(Flags::ROAMS, self.any.contains(Flags::ROAMS) || !call.keys_known);
        self.all &= command.flags;
    }

    pub(super) fn words(&self) -> SmallVec<[&[u8]; 32]> {
        let mut start = 0;
        self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]).collect()
    }

    /// Runs the commands, whose stripes are held, replying with an array.
    pub fn run(&self, cx: &mut Context) {
        let words = self.words();
        cx.reply.array(self.commands.len());
        let mut at = 0;
        for &(id, count) in &self.commands {
            // Past its limit the reply will never be sent, and must stop growing.
            let worthless_from = cx.reply.is_overflowed().then_some(cx.reply.bytes.len());
            let mut nested = cx.nested(&cx.engine.commands.all()[id], Nesting::Exec, None);
            let (words, hashes) = (&words[at..at + count], &self.hashes[at..at + count]);
            match nested.authorize(words) {
                Ok(()) => nested.run(words, hashes),
                Err(error) => nested.reject(error),
            }
            if let Some(len) = worthless_from {
                cx.reply.truncate(len);
            }
            at += count;
        }
    }
}

impl Session {
    /// The command's flags, or for EXEC what its transaction amounts to.
    #[inline]
    pub(super) fn effective_flags(&self, command: &Registered) -> Flags {
        const OF_ANY: Flags =
            Flags::WRITE.union(Flags::DENYOOM).union(Flags::MAY_REPLICATE).union(Flags::ROAMS);
        const OF_ALL: Flags = Flags::LOADING.union(Flags::STALE);
        match &self.queue {
            Some(queue) if command.flags.contains(Flags::RUNS_QUEUE) => {
                (command.flags | queue.any & OF_ANY) - (OF_ALL - queue.all)
            }
            _ => command.flags,
        }
    }

    /// The transaction that `command` is about to run, if it is EXEC.
    #[inline]
    pub(super) fn queue_run_by(&self, command: &Registered) -> Option<&Queue> {
        self.queue
            .as_deref()
            .filter(|queue| command.flags.contains(Flags::RUNS_QUEUE) && !queue.refused)
    }

    /// The stripes of the queued commands and the watched keys.
    pub(super) fn queued_stripes(&self) -> Cow<'_, [u8]> {
        let mut stripes = Cow::from(self.queue.as_ref().map_or(&[][..], |queue| &queue.stripes));
        if let Some(watches) = &self.watches {
            stripes.to_mut().extend(watches.stripes());
        }
        stripes
    }
}
