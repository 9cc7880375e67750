//! Queueing commands after MULTI, and what EXEC then needs and runs.

use super::batch::Call;
use crate::client::Queue;
use crate::command::Registered;
use crate::{Context, Engine, Flags, Nesting, Session};

impl Queue {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            commands: Vec::with_capacity(8),
            bytes: Vec::with_capacity(256),
            ends: Vec::with_capacity(32),
            hashes: Vec::with_capacity(32),
            stripes: Vec::with_capacity(8),
            any: Flags::empty(),
            all: Flags::all(),
            refused: false,
        })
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

    pub(super) fn words(&self) -> Vec<&[u8]> {
        let starts = [0].iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(start, end)| &self.bytes[*start..*end]).collect()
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
                cx.reply.bytes.truncate(len);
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
    pub(super) fn queued_stripes(&self) -> Vec<u8> {
        let queued = self.queue.iter().flat_map(|queue| &queue.stripes).copied();
        queued.chain(self.watches.iter().flat_map(|watches| watches.stripes())).collect()
    }
}
