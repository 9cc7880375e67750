//! `mooli console`: serves the page in `page/`, and relays its commands to a server.
//!
//! The page holds the views. This side holds what must not depend on the page: the credentials,
//! who may enter, and which commands may run. Each request gets a thread, which is plenty for
//! one person's browser and needs no asynchronous runtime.

mod access;
mod api;
mod assets;
mod folders;
mod http;
mod json;
mod policy;
mod servers;
mod status;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use access::Access;
use anyhow::{Context, Result, bail};
use http::{Refusal, Request};
use lexopt::{Arg, Parser, ValueExt};
use policy::Policy;
use servers::Servers;

use crate::client::{Connection, TARGET_USAGE, Target, Value, words};

const USAGE: &str = "\
Usage: mooli console [OPTIONS] [redis://URL]

Serves a web console for a server on 127.0.0.1, and prints a link that opens it once.

Options:
  --listen PORT        The console's own port (default: any free one)
  --read-only          Refuse every command that could change the server";

const REPLY_PATIENCE: Duration = Duration::from_secs(10);
const MAX_OPEN_REQUESTS: usize = 256;

struct Console {
    access: Access,
    servers: Servers,
    policy: Policy,
}

/// Runs the console with the arguments that follow `console`, until the process is ended.
pub fn run(args: &[OsString]) -> Result<()> {
    let mut target = Target { patience: Some(REPLY_PATIENCE), ..Target::local() };
    let (mut port, mut read_only) = (0, false);
    let mut parser = Parser::from_args(args);
    while let Some(arg) = parser.next()? {
        match arg {
            Arg::Long("help") => return Ok(writeln!(io::stdout(), "{USAGE}\n\n{TARGET_USAGE}")?),
            Arg::Long("listen") => {
                port = parser.value()?.parse().context("--listen needs a port")?
            }
            Arg::Long("read-only") => read_only = true,
            Arg::Long(name) => target.set_flag(&format!("--{name}"), &mut parser)?,
            Arg::Short(letter) => target.set_flag(&format!("-{letter}"), &mut parser)?,
            Arg::Value(url) => target.set_url(&url.string()?)?,
        }
    }
    if let Value::Error(message) = Connection::open(&target)?.call(words!["PING"])?
        && message.starts_with("NOAUTH")
    {
        bail!("{target} needs a password: set REDISCLI_AUTH, or put it in the URL");
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("could not listen on port {port}"))?;
    writeln!(io::stdout(), "The console for {target} is running. Press Ctrl-C to stop it.")?;
    let access = Access::new(listener.local_addr()?.port())?;
    let console =
        Arc::new(Console { access, servers: Servers::new(target), policy: Policy { read_only } });
    for stream in listener.incoming().flatten() {
        if Arc::strong_count(&console) <= MAX_OPEN_REQUESTS {
            let console = console.clone();
            // Without a thread the connection closes, which the page reports.
            let _ = thread::Builder::new().spawn(move || console.serve(stream));
        }
    }
    Ok(())
}

impl Console {
    fn serve(&self, mut stream: TcpStream) {
        if let Err(error) = self.answer(&mut stream) {
            let status = error.downcast_ref::<Refusal>().map_or(502, |refusal| refusal.status);
            // The browser may be what failed.
            let _ = http::fail(stream, status, &format!("{error:#}"));
        }
    }

    fn answer(&self, stream: &mut TcpStream) -> Result<()> {
        let request = Request::read(stream.try_clone()?, http::BROWSER_PATIENCE)?;
        self.access.check_place(&request)?;
        let reply = match (request.method.as_str(), request.path.as_str()) {
            ("GET", path) => return assets::send(stream, path),
            ("POST", "/api/enter") => self.access.enter(&request)?.into(),
            ("POST", path) => {
                self.access.check_session(&request)?;
                match path {
                    "/api/status" => status::report(self, request.json()?)?,
                    "/api/scan" => folders::scan(&self.servers, request.json()?)?,
                    "/api/run" => api::run(self, request.json()?)?,
                    "/api/edit" => api::edit(self, request.json()?)?,
                    "/api/line" => api::line(self, request.json()?)?,
                    "/api/catalog" => api::catalog(self)?,
                    "/api/watch" => return watch::relay(&self.servers, request.json()?, stream),
                    _ => bail!(Refusal::new(404, "There is no such page.")),
                }
            }
            _ => bail!(Refusal::new(405, "Only GET and POST are served.")),
        };
        Ok(http::respond(stream, 200, "application/json", reply.to_string().as_bytes())?)
    }
}
