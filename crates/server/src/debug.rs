//! DEBUG, which `enable-debug-command` unlocks. Most of Redis' subcommands show internals that
//! mooli lacks.

use std::time::Duration;

use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Result};

/// It is not a container, because the lock comes before any complaint about the subcommand.
pub(crate) const DEBUG: Command = Command::new("debug", debug)
    .summary("Stalls every command that uses the data, to test how clients cope.")
    .syntax("<SLEEP seconds | HELP>")
    .arity(Arity::AtLeast(2))
    .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::ROAMS]);

fn debug(cx: &mut Context, mut args: Args) -> Result<()> {
    if !cx.keyspace.config().enable_debug_command.allows(cx.session.client.endpoints.is_local) {
        return Err(Error::other(
            "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", \
             you can run it from a local connection, otherwise you need to set this option in the \
             configuration file, and then restart the server.",
        ));
    }
    if args.len() == 2 && args.eat("SLEEP") {
        let pause = Duration::try_from_secs_f64(args.double()?).map_err(|_| Error::NotFloat)?;
        cx.keyspace.lock_all();
        std::thread::sleep(pause);
        cx.reply.ok();
    } else if args.len() == 1 && args.eat("HELP") {
        let title = "DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:";
        cx.reply.help([title, "SLEEP seconds", &format!("    {}", DEBUG.summary)]);
    } else {
        let start = "ERR unknown subcommand or wrong number of arguments for '";
        return Err(Error::quoting(start, args.bytes()?, "'. Try DEBUG HELP."));
    }
    Ok(())
}
