//! The record of denied calls and failed logins, which ACL LOG shows.

use std::collections::VecDeque;

use super::request::Reason;

/// A denial joins one of this many latest entries, if it is alike and no older than this.
const GROUPED_ENTRIES: usize = 10;
const GROUPED_MS: u64 = 60_000;

/// Names come from clients, who must not be able to fill memory through the log.
const MAX_NAME_BYTES: usize = 1024;

/// What makes two denials alike.
#[derive(Clone, PartialEq)]
pub struct Incident {
    pub reason: Reason,
    /// `toplevel`, `multi` or `lua`.
    pub context: &'static str,
    pub object: Box<[u8]>,
    pub username: Box<[u8]>,
}

impl Incident {
    pub fn new(reason: Reason, context: &'static str, object: &[u8], username: &[u8]) -> Self {
        let clipped = |name: &[u8]| name[..name.len().min(MAX_NAME_BYTES)].into();
        Self { reason, context, object: clipped(object), username: clipped(username) }
    }
}

#[derive(Clone)]
pub struct Entry {
    pub incident: Incident,
    pub id: usize,
    pub count: usize,
    pub client_info: Vec<u8>,
    pub created_ms: u64,
    pub updated_ms: u64,
}

#[derive(Default)]
pub struct Log {
    /// Latest first.
    pub entries: VecDeque<Entry>,
    /// How many denials there have been, indexed by [`Reason`].
    pub totals: [u64; 4],
    next_id: usize,
}

impl Log {
    pub fn record(
        &mut self,
        incident: Incident,
        client_info: Vec<u8>,
        now_ms: u64,
        max_len: usize,
    ) {
        self.totals[incident.reason as usize] += 1;
        let alike = self.entries.iter().take(GROUPED_ENTRIES).position(|entry| {
            entry.incident == incident && entry.updated_ms.abs_diff(now_ms) <= GROUPED_MS
        });
        let entry = match alike.and_then(|index| self.entries.remove(index)) {
            Some(entry) => {
                Entry { count: entry.count + 1, client_info, updated_ms: now_ms, ..entry }
            }
            None => {
                self.next_id += 1;
                let id = self.next_id - 1;
                Entry {
                    incident,
                    id,
                    count: 1,
                    client_info,
                    created_ms: now_ms,
                    updated_ms: now_ms,
                }
            }
        };
        self.entries.push_front(entry);
        self.entries.truncate(max_len);
    }
}
