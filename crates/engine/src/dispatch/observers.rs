//! Those who want to know about a command besides its client: MONITOR, the slow log, the
//! latency monitor and tracking. All of it is off the usual path.

use std::fmt::Write;

use crate::client::Modes;
use crate::pubsub::tracking::Selection;
use crate::stats::SlowCall;
use crate::{Context, Flags, Group, Nesting, acl};

impl Context<'_, '_> {
    /// This connection's line in CLIENT LIST, as of now.
    pub fn describe_client(&self) -> String {
        if self.nesting != Nesting::Woken {
            self.session.report_activity(self.engine.clock.ticks());
        }
        self.session.client.describe(self.engine)
    }

    #[cold]
    pub(super) fn show_monitors(&mut self, words: &[&[u8]]) {
        // A command that runs in slices is shown for its first.
        if self.command.flags.contains(Flags::ADMIN) || self.session.bookmark.is_some() {
            return;
        }
        let (now, ends) = (self.engine.clock.now(), &self.session.client.endpoints);
        let source = match self.nesting {
            Nesting::Script => "lua".into(),
            _ if ends.is_unix => format!("unix:{}", ends.peer.trim_end_matches(":0")),
            _ => ends.peer.to_string(),
        };
        let mut line = format!(
            "{}.{:06} [{} {source}]",
            now.as_secs(),
            now.subsec_micros(),
            self.keyspace.db()
        );
        for word in acl::redacted(self.command, words).iter() {
            write!(line, " {}", mooli_resp::quote(word)).expect("a string takes any write");
        }
        let mut frame = mooli_resp::Reply::default();
        frame.simple(line);
        self.engine
            .clients
            .monitors
            .lock()
            .iter()
            .for_each(|monitor| self.keyspace.push_to(monitor, &frame));
    }

    #[cold]
    pub(super) fn note_slow(&mut self, words: &[&[u8]], ticks: u64) {
        let (took, config, flags) =
            (self.engine.clock.span(ticks), self.keyspace.config(), self.command.flags);
        self.engine.note_latency(
            if flags.contains(Flags::FAST) { "fast-command" } else { "command" },
            took,
        );
        if flags.contains(Flags::SKIP_SLOWLOG)
            || config.slowlog_log_slower_than.is_none_or(|threshold| took < threshold)
        {
            return;
        }
        let words = acl::redacted(self.command, words);
        let call =
            SlowCall::new(config, &self.session.client, &words, took, self.engine.clock.now_ms());
        self.session.log_when_answered(self.engine, call);
    }

    /// Notes the keys that a tracking client has just read.
    pub(super) fn track_reads(&mut self, words: &[&[u8]]) {
        let caching = self.session.modes.contains(Modes::CACHING);
        let wanted = match self.session.selection {
            Selection::All => true,
            Selection::OptIn => caching,
            Selection::OptOut => !caching,
            Selection::Broadcast => false,
        };
        // A script's reads are tracked one by one.
        if wanted
            && self.command.flags.contains(Flags::READONLY)
            && self.command.group != Group::Scripting
        {
            let (keyspace, id) = (&mut *self.keyspace, self.session.client.id);
            self.command
                .find_keys(words, |position, _| keyspace.track(keyspace.key(words[position]), id));
        }
    }
}
