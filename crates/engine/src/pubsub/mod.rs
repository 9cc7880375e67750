//! Channels and their subscribers, and the invalidations of client-side caching.
//!
//! A message is encoded once and copied, or if long lent, to each subscriber's mailbox under one
//! lock, so all subscribers see one order, and a transaction's messages are not split by another's.

pub(crate) mod tracking;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use mooli_config::EventClasses;
use mooli_resp::{MIN_LOAN_BYTES, Reply};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::housekeeping::shrink_if_sparse;
use crate::{Client, Event, Keyspace};

/// The three separate sets of subscriptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Channel,
    Pattern,
    Shard,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::Shard];

    /// The words that confirm joining and leaving.
    pub fn verbs(self) -> [&'static str; 2] {
        [
            ["subscribe", "unsubscribe"],
            ["psubscribe", "punsubscribe"],
            ["ssubscribe", "sunsubscribe"],
        ][self as usize]
    }
}

/// The names that one client has subscribed to, by scope.
#[derive(Default)]
pub struct Subscriptions(pub [BTreeSet<Arc<[u8]>>; 3]);

impl Subscriptions {
    /// The count that a confirmation in `scope` carries.
    pub fn count(&self, scope: Scope) -> usize {
        let [channels, patterns, shards] = &self.0;
        if scope == Scope::Shard { shards.len() } else { channels.len() + patterns.len() }
    }
}

pub struct Message {
    pub sharded: bool,
    pub channel: Vec<u8>,
    pub payload: Vec<u8>,
}

impl Message {
    /// Adds the keyspace notifications for `event` to `out`.
    #[cold]
    pub(crate) fn about_key(
        classes: EventClasses,
        event: Event,
        db: usize,
        key: &[u8],
        out: &mut Vec<Self>,
    ) {
        let name = event.name.as_bytes();
        let forms = [
            (EventClasses::KEYSPACE, "keyspace", key, name),
            (EventClasses::KEYEVENT, "keyevent", name, key),
        ];
        for (_, form, suffix, payload) in forms.into_iter().filter(|form| classes.contains(form.0))
        {
            let channel = [format!("__{form}@{db}__:").as_bytes(), suffix].concat();
            out.push(Self { sharded: false, channel, payload: payload.to_vec() });
        }
    }
}

/// In the order of their IDs. Most channels have one or two, which need no allocation.
type Subscribers = SmallVec<[Arc<Client>; 2]>;

fn place_of(client: &Client, group: &Subscribers) -> Result<usize, usize> {
    group.binary_search_by_key(&client.id, |member| member.id)
}

#[derive(Default)]
struct Directory([HashMap<Arc<[u8]>, Subscribers>; 3]);

impl Directory {
    /// The groups that receive a message, each with the pattern that it matched.
    fn audiences<'a>(
        &'a self,
        sharded: bool,
        channel: &'a [u8],
    ) -> impl Iterator<Item = (Option<&'a [u8]>, &'a Subscribers)> {
        let [channels, patterns, shards] = &self.0;
        let exact = if sharded { shards } else { channels }.get(channel);
        let patterns = patterns.iter().take_while(move |_| !sharded);
        let matching = patterns.filter(move |(pattern, _)| mooli_glob::matches(pattern, channel));
        exact
            .map(|group| (None, group))
            .into_iter()
            .chain(matching.map(|(pattern, group)| (Some(&**pattern), group)))
    }

    /// Sends a message, to leave with the transaction's reply, and counts its receivers.
    fn send(&self, keyspace: &Keyspace, sharded: bool, channel: &[u8], payload: &[u8]) -> usize {
        let (mut frame, mut receivers, mut long) = (Reply::borrowing(), 0, None);
        for (pattern, subscribers) in self.audiences(sharded, channel) {
            frame.truncate(0);
            frame.bytes.reserve(channel.len() + payload.len().min(MIN_LOAN_BYTES) + 64);
            match pattern {
                Some(pattern) => {
                    frame.raw(b"*4\r\n$8\r\npmessage\r\n");
                    frame.bulk(pattern);
                }
                None if sharded => frame.raw(b"*3\r\n$8\r\nsmessage\r\n"),
                None => frame.raw(b"*3\r\n$7\r\nmessage\r\n"),
            }
            frame.bulk(channel);
            match payload.len() {
                ..MIN_LOAN_BYTES => frame.bulk(payload),
                len => {
                    frame.bulk_shared(long.get_or_insert_with(|| payload.to_vec().into()), 0..len)
                }
            }
            for client in subscribers {
                frame.bytes[0] = if client.is_resp3() { b'>' } else { b'*' };
                keyspace.push_to(client, &frame);
            }
            receivers += subscribers.len();
        }
        receivers
    }
}

#[derive(Default)]
pub struct Broker {
    directory: Mutex<Directory>,
}

impl Broker {
    /// Subscribes, and returns the count for the confirmation.
    pub fn subscribe(&self, client: &Arc<Client>, scope: Scope, name: &[u8]) -> usize {
        let (mut directory, mut own) = (self.directory.lock(), client.subscriptions.lock());
        let entry = directory.0[scope as usize].entry(name.into());
        own.0[scope as usize].insert(entry.key().clone());
        let group = entry.or_default();
        if let Err(place) = place_of(client, group) {
            group.insert(place, client.clone());
        }
        client.subscribed.store(true, Ordering::Relaxed);
        own.count(scope)
    }

    /// Unsubscribes, and returns the count for the confirmation.
    pub fn unsubscribe(&self, client: &Client, scope: Scope, name: &[u8]) -> usize {
        let (mut directory, mut own) = (self.directory.lock(), client.subscriptions.lock());
        let groups = &mut directory.0[scope as usize];
        if own.0[scope as usize].remove(name)
            && let Some(group) = groups.get_mut(name)
            && let Ok(place) = place_of(client, group)
        {
            group.remove(place);
            if group.is_empty() {
                groups.remove(name);
                shrink_if_sparse(groups);
            }
        }
        client.subscribed.store(own.0.iter().any(|names| !names.is_empty()), Ordering::Relaxed);
        own.count(scope)
    }

    pub(crate) fn unsubscribe_all(&self, client: &Client) {
        for scope in Scope::ALL.into_iter().filter(|_| client.is_subscribed()) {
            client
                .subscribed_to(scope)
                .iter()
                .for_each(|name| _ = self.unsubscribe(client, scope, name));
        }
    }

    /// The names in `scope` that have subscribers.
    pub fn names(&self, scope: Scope) -> Vec<Arc<[u8]>> {
        self.directory.lock().0[scope as usize].keys().cloned().collect()
    }

    pub fn name_count(&self, scope: Scope) -> usize {
        self.directory.lock().0[scope as usize].len()
    }

    pub(crate) fn subscribers(&self, scope: Scope, name: &[u8]) -> Vec<Arc<Client>> {
        let directory = self.directory.lock();
        directory.0[scope as usize].get(name).into_iter().flatten().cloned().collect()
    }

    pub fn subscriber_count(&self, scope: Scope, name: &[u8]) -> usize {
        self.directory.lock().0[scope as usize].get(name).map_or(0, SmallVec::len)
    }
}

impl Keyspace<'_> {
    /// Publishes to this server's subscribers, and counts them. Unless the message is all
    /// that the transaction does, it is kept `until_commit`.
    pub fn publish(
        &mut self,
        sharded: bool,
        channel: &[u8],
        payload: &[u8],
        until_commit: bool,
    ) -> usize {
        let directory = self.engine.pubsub.directory.lock();
        if !until_commit {
            return directory.send(self, sharded, channel, payload);
        }
        self.messages.push(Message {
            sharded,
            channel: channel.to_vec(),
            payload: payload.to_vec(),
        });
        directory.audiences(sharded, channel).map(|(_, subscribers)| subscribers.len()).sum()
    }

    pub(crate) fn deliver_messages(&mut self) {
        let directory = self.engine.pubsub.directory.lock();
        for Message { sharded, channel, payload } in std::mem::take(&mut self.messages) {
            directory.send(self, sharded, &channel, &payload);
        }
    }

    /// Sends a frame that answers no command, to leave once this thread's writes are safe.
    #[inline]
    pub(crate) fn push_to(&self, client: &Client, frame: &Reply) {
        self.pushed_bytes.update(|bytes| bytes.wrapping_add(frame.size()));
        let limit = client.output_limit(self.config()).hard_bytes;
        if !client.mailbox.send(frame, self.needs, if limit == 0 { usize::MAX } else { limit }) {
            self.counters.client_output_buffer_limit_disconnections.add(1);
            tracing::warn!(
                "Closing client {}, which reached its output buffer limit",
                client.endpoints.peer
            );
        }
    }
}
