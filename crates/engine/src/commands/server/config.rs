//! CONFIG, which reads and changes the settings of a running server.

use mooli_config::{Config, SetError};
use parking_lot::Mutex;

use crate::settings::Rejected;
use crate::state::Conditions;
use crate::{Args, Arity, Command, Context, Error, Flags, Result};

pub const CONFIG: Command =
    Command::container("config", &[GET, SET, RESETSTAT, REWRITE, Command::HELP])
        .summary("Reads and changes settings.");

const ADMIN: &[Flags] = &[Flags::ADMIN, Flags::NOSCRIPT, Flags::LOADING, Flags::STALE];

/// Settings that the loading of data depends on.
const FIXED_WHILE_LOADING: [&[u8]; 3] = [b"appendonly", b"dbfilename", b"dir"];

impl From<SetError> for Error {
    fn from(error: SetError) -> Self {
        Self::other(format_args!("ERR {error}"))
    }
}

impl From<Rejected> for Error {
    fn from(Rejected { setting, cause }: Rejected) -> Self {
        SetError::Rejected { name: setting.into(), cause }.into()
    }
}

const GET: Command = Command::new("get", get)
    .summary("Gives the settings whose names match any of the patterns.")
    .syntax("parameter [parameter ...]")
    .arity(Arity::AtLeast(3))
    .flags(ADMIN);

fn get(cx: &mut Context, args: Args) -> Result<()> {
    let found = cx.engine.settings.get().matching(args.rest().iter().copied());
    cx.reply.map(found.len());
    for (name, value) in found {
        cx.reply.bulk(name);
        cx.reply.bulk(value);
    }
    Ok(())
}

const SET: Command = Command::new("set", set)
    .summary("Changes all of the given settings, or none.")
    .syntax("parameter value [parameter value ...]")
    .arity(Arity::AtLeast(4))
    .flags(ADMIN);

fn set(cx: &mut Context, args: Args) -> Result<()> {
    let (changes, []) = args.rest().as_chunks() else { return Err(Error::Syntax) };
    let sets = |setting: &[u8]| changes.iter().any(|[name, _]| name.eq_ignore_ascii_case(setting));
    let mut has_new_password = false;
    cx.engine.reconfigure(|config| {
        let changed = config.with_changes(changes, cx.session.client.endpoints.is_local);
        let is_loading = cx.engine.state.is(Conditions::LOADING);
        if is_loading && FIXED_WHILE_LOADING.into_iter().any(sets) {
            return Err(Error::Loading);
        }
        let changed = changed?;
        has_new_password = changed.requirepass != config.requirepass;
        *config = changed;
        Ok(())
    })?;
    // Not a listener: one that was told to go back could not restore passwords set by ACL.
    if has_new_password {
        cx.engine.apply_requirepass();
    }
    // Later commands of the same transaction must see the change.
    cx.engine.settings.refresh(&mut cx.keyspace.settings);
    cx.reply.ok();
    Ok(())
}

const RESETSTAT: Command = Command::new("resetstat", resetstat)
    .summary("Sets the counters of INFO to zero.")
    .arity(Arity::Exactly(2))
    .flags(ADMIN);

fn resetstat(cx: &mut Context, _: Args) -> Result<()> {
    cx.engine.stats.reset();
    cx.engine.acl.reset_statistics();
    cx.reply.ok();
    Ok(())
}

const REWRITE: Command = Command { name: "rewrite", handler: rewrite, ..RESETSTAT }
    .summary("Updates the configuration file to give the running settings.");

fn rewrite(cx: &mut Context, _: Args) -> Result<()> {
    // Older settings must never overwrite newer ones.
    static REWRITING: Mutex<()> = Mutex::new(());
    let _rewriting = REWRITING.lock();
    let mut config = Config::clone(&cx.engine.settings.get());
    if config.file.is_none() {
        return Err(Error::other("ERR The server is running without a config file"));
    }
    if config.aclfile.is_none() {
        config.users = cx.engine.acl.directives(&config);
    }
    (cx.engine.services()?.rewrite_config)(&config)
        .map_err(|error| Error::other(format_args!("ERR Rewriting config file: {error}")))?;
    cx.reply.ok();
    Ok(())
}
