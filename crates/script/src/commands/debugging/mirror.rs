//! The keyspace of an ordinary debugging run: an empty engine, filled from the server's on demand.
//!
//! A key is copied when a command first names it, from every database, since MOVE and COPY name
//! one key in two. A command that ranges over the keyspace has all the rest copied first. The
//! server's stripes are held only for each copy, so the copies are not from one instant.

use std::collections::HashSet;

use mooli_collections::Record;
use mooli_engine::keyspace::Locks;
use mooli_engine::{
    Client, Context, Engine, Error, Flags, Keyspace, Nesting, Origin, Result, Session,
};
use mooli_resp::Reply;

const KEYS_PER_STEP: usize = 256;

pub fn scratch_engine(server: &Engine) -> Engine {
    let config = server.settings.get();
    let mut scratch = Engine::new((*config).clone(), server.clock.clone(), server.clock.ticks());
    crate::install(&mut scratch);
    scratch
}

pub struct Mirror<'e> {
    server: Keyspace<'e>,
    /// Has the permissions of the client.
    session: Session,
    copied: HashSet<Box<[u8]>>,
    is_complete: bool,
    room_bytes: usize,
}

impl<'e> Mirror<'e> {
    pub fn new(server: &'e Engine, client: &Client, room_bytes: usize) -> Self {
        let mut session = Session::internal(server, Origin::Client);
        session.act_for(client);
        let (server, copied) = (Keyspace::new(server), HashSet::new());
        Self { server, session, copied, is_complete: false, room_bytes }
    }

    /// Asks something about a call, as the server sees it; `None` if it is not a valid one.
    fn ask<T>(&mut self, args: &[&[u8]], question: impl FnOnce(&mut Context) -> T) -> Option<T> {
        let Self { server: keyspace, session, .. } = self;
        let (engine, reply, nesting) = (keyspace.engine, &mut Reply::default(), Nesting::Script);
        let command =
            engine.commands.find(args).filter(|command| command.arity.allows(args.len()))?;
        Some(question(&mut Context {
            engine,
            keyspace,
            reply,
            session,
            host: &mut (),
            command,
            nesting,
        }))
    }

    pub fn permits(&mut self, args: &[&[u8]]) -> bool {
        self.ask(args, |cx| cx.permits(cx.command, args)).unwrap_or(false)
    }

    /// Checks the user's permissions, and copies into `scratch` whatever the command may look at.
    pub fn prepare(&mut self, scratch: &mut Keyspace, args: &[&[u8]]) -> Result<()> {
        let mut keys = Vec::new();
        let roams = self.ask(args, |cx| {
            if cx.command.flags.contains(Flags::NOSCRIPT) {
                return Ok(false);
            }
            cx.authorize(args)?;
            cx.command.find_keys(args, |position, _| keys.push(args[position]));
            let roams =
                cx.command.flags.contains(Flags::ROAMS) || cx.command.reaches_unnamed_keys(args);
            // SORT would ask this itself, but of the scratch engine.
            if roams && !keys.is_empty() && !cx.may_read_any_key(args) {
                return Err(Error::other("ERR Debugging this command needs access to all keys"));
            }
            Ok(roams)
        });
        let roams = roams.transpose()?.unwrap_or(false);
        if self.is_complete {
            return Ok(());
        }
        keys.into_iter().try_for_each(|key| self.copy(scratch, key))?;
        if roams { self.copy_all(scratch) } else { Ok(()) }
    }

    fn read<T>(&mut self, locks: Locks, work: impl FnOnce(&mut Keyspace) -> T) -> Result<T> {
        const ATTEMPTS: usize = 1000;
        let mut work = Some(work);
        (0..ATTEMPTS)
            .find_map(|_| {
                self.server.transact(locks, |server| work.take().map(|work| work(server))).ok()?
            })
            .ok_or_else(|| {
                Error::other("BUSY The debugger cannot read keys that a script is holding")
            })
    }

    fn copy(&mut self, scratch: &mut Keyspace, name: &[u8]) -> Result<()> {
        if self.copied.contains(name) {
            return Ok(());
        }
        let key = self.server.key(name);
        let records: Vec<(usize, Record)> =
            self.read(Locks::Stripes(&[key.stripe()]), |server| {
                let copy = |db| server.in_db(db, |server| Some((db, server.peek(key)?.clone())));
                (0..scratch.engine.databases).filter_map(copy).collect()
            })?;
        let bytes =
            name.len() + records.iter().map(|(_, record)| record.memory_bytes()).sum::<usize>();
        self.room_bytes = self.room_bytes.checked_sub(bytes).ok_or_else(|| {
            Error::other("ERR The debugger's copy of the data would exceed the script memory limit")
        })?;
        for (db, record) in records {
            scratch.in_db(db, |scratch| {
                let mut entry = scratch.entry_any(scratch.key(name));
                entry.put(record);
                entry.changed_quietly(0);
            });
        }
        self.copied.insert(name.into());
        Ok(())
    }

    fn copy_all(&mut self, scratch: &mut Keyspace) -> Result<()> {
        for db in 0..scratch.engine.databases {
            let mut cursor = 0;
            loop {
                let mut names = Vec::new();
                cursor = self.read(Locks::Roaming, |server| {
                    let note = |record: &Record| names.push(record.key().to_vec());
                    server.in_db(db, |server| server.scan(cursor, KEYS_PER_STEP, note))
                })?;
                names.iter().try_for_each(|name| self.copy(scratch, name))?;
                if cursor == 0 {
                    break;
                }
            }
        }
        self.is_complete = true;
        Ok(())
    }
}
