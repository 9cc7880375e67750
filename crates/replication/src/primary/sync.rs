//! Answers PSYNC and SYNC, on a thread that lasts until the replica is ready for the stream.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use mio::{Interest, Token};
use mooli_engine::snapshot::Snapshot;
use mooli_engine::{Engine, Keyspace, Session};
use mooli_rdb::{Version, Writer};
use mooli_server::Transport;

use super::spool::Spool;
use super::{Feed, Introduction, Stage};
use crate::Replication;
use crate::history::{BlankStart, random_id};
use crate::restart::Place;
use crate::wire::{Wire, closed};

const KEEP_ALIVE: Duration = Duration::from_secs(1);

pub struct Request {
    pub introduction: Introduction,
    /// The stream that the replica has followed, and how much of it it has.
    pub known: Option<(String, u64)>,
    /// The asker is this server's primary, and wants the roles swapped.
    pub is_failover: bool,
}

struct Sync<'a> {
    engine: &'a Engine,
    replication: &'a Replication,
    introduction: &'a Introduction,
    /// Until it has become part of a feed.
    session: &'a mut Option<Session>,
    wire: Wire<'a>,
}

pub fn serve(engine: &Engine, transport: Transport, session: Session, request: &Request) {
    let (replication, client) = (&**Replication::of(engine), session.client.clone());
    if request.is_failover {
        replication.promote();
    }
    let check = || match client.mailbox.is_killed() || replication.has_ended(engine) {
        true => Err(closed()),
        false => Ok(()),
    };
    let (mut session, introduction) = (Some(session), &request.introduction);
    let wire = Wire::new(transport, engine.settings.get().repl_timeout, &check);
    let outcome = wire.and_then(|wire| {
        Sync { engine, replication, introduction, session: &mut session, wire }.run(request)
    });

    let mut hub = replication.hub.lock();
    let feed = hub.feeds.iter_mut().find(|feed| feed.id() == client.id);
    if let Some(feed) = feed.filter(|feed| feed.is_live()) {
        let registry = replication.registry.get().expect("replication was started");
        let attach = |(mut transport, stage): (Transport, Stage)| {
            let interest = Interest::READABLE | Interest::WRITABLE;
            registry.register(transport.source(), Token(client.id as usize), interest)?;
            (feed.transport, feed.stage, feed.last_heard) =
                (Some(transport), stage, Instant::now());
            Ok(())
        };
        match outcome.and_then(attach) {
            Ok(()) if introduction.wants_only_snapshot => feed.dismiss("it has the snapshot"),
            Ok(()) => {}
            Err(error) => feed.dismiss(error),
        }
    }
    drop(hub);
    session.iter_mut().for_each(|session| session.close(engine));
}

impl<'a> Sync<'a> {
    fn run(mut self, request: &Request) -> io::Result<(Transport, Stage)> {
        let counters = Keyspace::new(self.engine).counters;
        let stage = match request.known.as_ref().and_then(|(id, at)| self.resume(id, *at)) {
            Some(answer) => {
                counters.sync_partial_ok.add(1);
                self.wire.send(answer.as_bytes())?;
                Stage::Streaming
            }
            None => {
                counters.sync_partial_err.add(request.known.is_some().into());
                counters.sync_full.add(1);
                self.send_snapshot(request.known.as_ref().map(|(id, _)| &**id))?
            }
        };
        Ok((self.wire.into_transport()?, stage))
    }

    fn feed(&mut self, offset: u64) -> Feed {
        Feed::new(self.session.take().expect("a replica gets one feed"), self.introduction, offset)
    }

    /// The answer that accepts a partial resync, if the backlog allows one.
    fn resume(&mut self, id: &str, offset: u64) -> Option<String> {
        let mut hub = self.replication.hub.lock();
        let is_held = (hub.backlog.start()..=hub.backlog.end()).contains(&offset);
        if !is_held || !hub.history.includes(id, offset) {
            return None;
        }
        let feed = hub.feeds.push_mut(self.feed(offset));
        tracing::info!("Replica {} resumes from offset {offset}", feed.address);
        Some(match self.introduction.follows_branches {
            true => format!("+CONTINUE {}\r\n", hub.history.id),
            false => "+CONTINUE\r\n".into(),
        })
    }

    /// Starts a snapshot, with a feed from the same instant, unless one is running.
    fn try_cut(&mut self) -> Option<(Snapshot<'a>, Place)> {
        let (engine, replication) = (self.engine, self.replication);
        let database = replication.applying.try_lock_for(KEEP_ALIVE)?;
        let outcome = engine.cut(|cut| {
            replication.keep_history(engine, cut);
            let mut hub = replication.hub.lock();
            let snapshot = hub.history.is_kept.then(|| cut.snapshot())??;
            let offset = hub.backlog.end();
            hub.feeds.push(self.feed(offset));
            Some((snapshot, Place { id: hub.history.id.clone(), offset, database: *database }))
        });
        outcome.ok().flatten()
    }

    /// `known` is the stream that the replica has followed so far.
    fn send_snapshot(&mut self, known: Option<&str>) -> io::Result<Stage> {
        let mut kept_alive = Instant::now();
        let (snapshot, place) = loop {
            if let Some(cut) = self.try_cut() {
                break cut;
            }
            self.wire.wait(Duration::from_millis(10))?;
            if kept_alive.elapsed() >= KEEP_ALIVE {
                kept_alive = Instant::now();
                self.wire.send(b"\n")?;
            }
        };
        let start = self.replication.hub.lock().blank_start.clone();
        let is_stranger = start.zip(known).is_some_and(|(start, id)| !start.has_issued(id));
        let Self { engine, introduction, wire, .. } = self;
        tracing::info!("Sending a snapshot to a replica, at offset {}", place.offset);
        if introduction.acknowledges {
            wire.send(format!("+FULLRESYNC {} {}\r\n", place.id, place.offset).as_bytes())?;
        }
        let (mut spool, end_mark) = (Spool::new(engine, wire), random_id());
        match introduction.finds_end_mark {
            true => write!(spool, "$EOF:{end_mark}\r\n")?,
            false => _ = spool.hold()?,
        }
        // The version comes before it is known whether any field has a deadline. Redis reads
        // those under the older version too, and the older Redis reads the rest.
        let version =
            if introduction.reads_valkey_9 { Version::VALKEY_9 } else { Version::PORTABLE };
        let mut writer = Writer::new(spool, version);
        place.labels().into_iter().for_each(|(name, value)| writer.aux(name, value));
        if is_stranger {
            writer.aux(BlankStart::LABEL, 1);
        }
        mooli_persist::write_snapshot(engine, snapshot, &mut writer, |_| Ok(()))?;
        let mut spool = writer.finish(version)?;
        if introduction.finds_end_mark {
            spool.write_all(end_mark.as_bytes())?;
            spool.finish(|_| String::new())?;
            Ok(Stage::Loading)
        } else {
            spool.finish(|length| format!("${length}\r\n"))?;
            Ok(Stage::Streaming)
        }
    }
}
