//! AUTH and the subcommands of ACL.

use std::path::PathBuf;
use std::sync::Arc;

use mooli_resp::Reply;

use super::request::{Reason, Request};
use super::rule::{BadRule, RuleError};
use super::selector::Selector;
use super::user::{User, hex_digits};
use super::{Category, DEFAULT_USER, Grammar, Users, file};
use crate::info::Fields;
use crate::{Args, Arity, Command, Context, Error, Flags, Refusal, Result};

const ANYONE: &[Flags] = &[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE];
const ADMIN: &[Flags] = &[Flags::ADMIN, Flags::NOSCRIPT, Flags::LOADING, Flags::STALE];

#[derive(Debug, thiserror::Error)]
enum AclError {
    #[error(
        "ERR AUTH <password> called without any password configured for the default user. Are you \
         sure your configuration is correct?"
    )]
    NoPassword,
    #[error("ERR The 'default' user cannot be removed")]
    DefaultUser,
    #[error(
        "ERR ACL GENPASS argument must be the number of bits for the output password, a positive \
         number up to 4096"
    )]
    PasswordBits,
    #[error(
        "ERR This Redis instance is not configured to use an ACL file. You may want to specify \
         users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a \
         Redis configuration file set) in order to store users in the Redis configuration."
    )]
    NoFile,
    #[error(
        "ERR There was an error trying to save the ACLs. Please check the server logs for more \
         information"
    )]
    NotSaved,
}

impl Refusal for AclError {}

pub const AUTH: Command = Command::new("auth", auth)
    .summary("Logs the connection in.")
    .syntax("[username] password")
    .arity(Arity::AtLeast(2))
    .flags(ANYONE)
    .flags(&[Flags::FAST, Flags::NO_AUTH, Flags::ALLOW_BUSY]);

fn auth(cx: &mut Context, args: Args) -> Result<()> {
    match *args.words() {
        [_, _] if cx.engine.acl.default_has_no_password() => Err(AclError::NoPassword.into()),
        [command, password] => cx.authenticate(command, DEFAULT_USER, password),
        [command, name, password] => cx.authenticate(command, name, password),
        _ => Err(Error::Syntax),
    }?;
    cx.reply.ok();
    Ok(())
}

pub const ACL: Command = Command::container(
    "acl",
    &[
        CAT,
        DELUSER,
        DRYRUN,
        GENPASS,
        GETUSER,
        LIST,
        LOAD,
        LOG,
        SAVE,
        SETUSER,
        USERS,
        WHOAMI,
        Command::HELP,
    ],
)
.summary("Manages users and their permissions.");

/// The one optional argument of a subcommand.
fn optional<'a>(args: Args<'a>) -> Result<Option<&'a [u8]>> {
    match args.rest() {
        [] | [_] => Ok(args.rest().first().copied()),
        _ => Err(args.bad_subcommand()),
    }
}

const CAT: Command = Command::new("cat", cat)
    .summary("Lists the categories, or the commands in one.")
    .syntax("[category]")
    .arity(Arity::AtLeast(2))
    .flags(ANYONE);

fn cat(cx: &mut Context, args: Args) -> Result<()> {
    let Some(name) = optional(args)? else {
        cx.reply.each(Category::all().names(), Reply::bulk);
        return Ok(());
    };
    let category =
        Category::named(name).ok_or_else(|| Error::quoting("ERR Unknown category '", name, "'"))?;
    let members = cx.engine.commands.all().iter().filter(|c| Category::of(c).contains(category));
    cx.reply.each(members, |reply, command| reply.bulk(&command.full_name));
    Ok(())
}

const SETUSER: Command = Command::new("setuser", setuser)
    .summary("Creates or changes a user, by all of the rules or none.")
    .syntax("username [rule [rule ...]]")
    .arity(Arity::AtLeast(3))
    .flags(ADMIN);

fn setuser(cx: &mut Context, mut args: Args) -> Result<()> {
    let (name, grammar) = (args.bytes()?, Grammar::of(cx.engine));
    file::check_name(name).map_err(|cause| Error::other(format_args!("ERR {cause}")))?;
    let outcome = cx.engine.edit_users(|users| {
        let user =
            users.get(name).map_or_else(|| User::new(grammar.all_channels), |u| User::clone(u));
        user.with_rules(args.rest(), grammar).map(|user| users.insert(name.into(), Arc::new(user)))
    });
    let replaced = outcome.map_err(|BadRule { rule, error, .. }| match error {
        RuleError::OpenSelector => {
            Error::quoting(&format!("ERR {error} starting at '"), &rule, "'.")
        }
        _ => Error::quoting("ERR Error in ACL SETUSER modifier '", &rule, &format!("': {error}")),
    })?;
    if replaced.is_some() {
        cx.close_revoked();
    }
    cx.reply.ok();
    Ok(())
}

const DELUSER: Command = Command::new("deluser", deluser)
    .summary("Deletes users, and closes their connections.")
    .syntax("username [username ...]")
    .arity(Arity::AtLeast(3))
    .flags(ADMIN);

fn deluser(cx: &mut Context, args: Args) -> Result<()> {
    if args.rest().contains(&DEFAULT_USER) {
        return Err(AclError::DefaultUser.into());
    }
    let names = args.rest().iter();
    let deleted =
        cx.engine.edit_users(|users| names.filter_map(|name| users.remove(*name)).count());
    cx.close_revoked();
    cx.reply.count(deleted);
    Ok(())
}

const GETUSER: Command = Command::new("getuser", getuser)
    .summary("Describes a user.")
    .syntax("username")
    .arity(Arity::Exactly(3))
    .flags(ADMIN);

fn getuser(cx: &mut Context, mut args: Args) -> Result<()> {
    let reply = &mut *cx.reply;
    let Some(user) = cx.engine.acl.user(args.bytes()?) else {
        reply.null();
        return Ok(());
    };
    reply.map(6);
    reply.bulk("flags");
    let flags = user.flags();
    reply.set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.field("passwords").bulks(&user.passwords);
    describe_selector(reply, &user.root);
    reply.field("selectors").array(user.selectors.len());
    for selector in &user.selectors {
        reply.map(3);
        describe_selector(reply, selector);
    }
    Ok(())
}

fn describe_selector(reply: &mut Reply, selector: &Selector) {
    let fields = [
        ("commands", selector.command_rules()),
        ("keys", selector.key_rules()),
        ("channels", selector.channel_rules()),
    ];
    for (name, rules) in fields {
        reply.bulk(name);
        reply.bulk(rules.join(&b' '));
    }
}

const LIST: Command = Command::new("list", list)
    .summary("Gives each user as a line of an ACL file.")
    .arity(Arity::Exactly(2))
    .flags(ADMIN);

fn list(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.bulks(cx.engine.acl.users.lock().iter().map(|(name, user)| file::line(name, user)));
    Ok(())
}

const USERS: Command =
    Command { name: "users", handler: users, ..LIST }.summary("Names the users.");

fn users(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.bulks(cx.engine.acl.users.lock().keys());
    Ok(())
}

const WHOAMI: Command = Command::new("whoami", whoami)
    .summary("Names the connection's user.")
    .arity(Arity::Exactly(2))
    .flags(ANYONE);

fn whoami(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.bulk(cx.session.client.login.user());
    Ok(())
}

const DRYRUN: Command = Command::new("dryrun", dryrun)
    .summary("Says whether a user may make a call, without making it.")
    .syntax("username command [arg [arg ...]]")
    .arity(Arity::AtLeast(4))
    .flags(ADMIN);

fn dryrun(cx: &mut Context, mut args: Args) -> Result<()> {
    let (name, words) = (args.bytes()?, args.rest());
    let missing = |kind, name| Error::quoting(kind, name, "' not found");
    let user = cx.engine.acl.user(name).ok_or_else(|| missing("ERR User '", name))?;
    let command =
        cx.engine.commands.find(words).ok_or_else(|| missing("ERR Command '", words[0]))?;
    if !command.arity.allows(words.len()) {
        return Err(Error::Other(Error::WrongArity.message(&command.full_name).into()));
    }
    match user.check(command, Request::Call(words)) {
        Ok(()) => cx.reply.ok(),
        Err(denial) => cx.reply.bulk(denial.explanation(name)),
    }
    Ok(())
}

const GENPASS: Command = Command::new("genpass", genpass)
    .summary("Makes up a password of 256 random bits, or as many as asked.")
    .syntax("[bits]")
    .arity(Arity::AtLeast(2))
    .flags(ANYONE);

fn genpass(cx: &mut Context, mut args: Args) -> Result<()> {
    let bits = match optional(args)?.map_or(Ok(256), |_| args.integer())? {
        bits @ 1..=4096 => bits as usize,
        _ => return Err(AclError::PasswordBits.into()),
    };
    let mut bytes = vec![0; bits.div_ceil(8)];
    (cx.engine.services()?.fill_random)(&mut bytes)
        .map_err(|error| Error::other(format_args!("ERR No random bytes: {error}")))?;
    cx.reply.bulk(Vec::from_iter(hex_digits(&bytes).take(bits.div_ceil(4))));
    Ok(())
}

fn acl_file(cx: &Context) -> Result<PathBuf> {
    Ok(cx.keyspace.config().aclfile.clone().ok_or(AclError::NoFile)?)
}

const LOAD: Command = Command { name: "load", handler: load, ..LIST }
    .summary("Replaces all users with those of the ACL file, if the whole file is valid.");

fn load(cx: &mut Context, _: Args) -> Result<()> {
    let loaded =
        cx.engine.read_acl_file(&acl_file(cx)?, cx.engine.services()?).map_err(|error| {
            Error::other(format_args!(
                "ERR {error}. WARNING: ACL errors detected, no change to the previously active ACL \
             rules was performed"
            ))
        })?;
    cx.engine.edit_users(|users| *users = loaded);
    cx.close_revoked();
    cx.reply.ok();
    Ok(())
}

const SAVE: Command =
    Command { name: "save", handler: save, ..LIST }.summary("Writes the users to the ACL file.");

fn save(cx: &mut Context, _: Args) -> Result<()> {
    let (path, services, grammar) = (acl_file(cx)?, cx.engine.services()?, Grammar::of(cx.engine));
    let _saving = cx.engine.acl.saving.lock();
    let text = file::write(&cx.engine.acl.users.lock());
    // The format has no quoting, so a pattern that ends in `)` would end its selector early.
    let reads_back = |users: Users| file::write(&users) == text;
    let outcome = if file::parse(&path, &text, grammar, User::new(false)).is_ok_and(reads_back) {
        (services.replace_file)(&path, &text)
    } else {
        Err(std::io::Error::other("a selector has a pattern that the file cannot hold"))
    };
    if let Err(error) = outcome {
        tracing::warn!("Could not save the users to {}: {error}", path.display());
        return Err(AclError::NotSaved.into());
    }
    cx.reply.ok();
    Ok(())
}

const LOG: Command = Command::new("log", log)
    .summary("Lists the latest denied calls and failed logins, or forgets them.")
    .syntax("[count | RESET]")
    .arity(Arity::AtLeast(2))
    .flags(ADMIN);

fn log(cx: &mut Context, mut args: Args) -> Result<()> {
    let (reply, now_ms) = (&mut *cx.reply, cx.engine.clock.now_ms());
    let entries = &mut cx.engine.acl.log.lock().entries;
    let count = match optional(args)? {
        None => 10,
        Some(_) if args.eat("reset") => {
            entries.clear();
            reply.ok();
            return Ok(());
        }
        Some(_) => usize::try_from(args.integer()?).unwrap_or(0),
    };
    reply.array(count.min(entries.len()));
    for entry in entries.iter().take(count) {
        let incident = &entry.incident;
        let reason = match incident.reason {
            Reason::Command => "command",
            Reason::Key => "key",
            Reason::Channel => "channel",
            Reason::Auth => "auth",
        };
        reply.map(10);
        reply.field("count").count(entry.count);
        reply.field("reason").bulk(reason);
        reply.field("context").bulk(incident.context);
        reply.field("object").bulk(&incident.object);
        reply.field("username").bulk(&incident.username);
        reply.field("age-seconds").double(now_ms.saturating_sub(entry.updated_ms) as f64 / 1000.0);
        reply.field("client-info").bulk(&entry.client_info);
        reply.field("entry-id").count(entry.id);
        reply.field("timestamp-created").integer(entry.created_ms as i64);
        reply.field("timestamp-last-updated").integer(entry.updated_ms as i64);
    }
    Ok(())
}

/// The fields of INFO's statistics section.
pub fn report(cx: &mut Context, fields: &mut Fields) {
    let totals = cx.engine.acl.log.lock().totals;
    let reasons = [
        ("auth", Reason::Auth),
        ("cmd", Reason::Command),
        ("key", Reason::Key),
        ("channel", Reason::Channel),
    ];
    for (name, reason) in reasons {
        fields.add(format_args!("acl_access_denied_{name}"), totals[reason as usize]);
    }
}
