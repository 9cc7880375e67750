//! Runs commands and prints their replies, keeping what a new connection must be told again.

use std::io::{self, Write};

use anyhow::Result;

use super::options::Options;
use crate::client::{Connection, MAX_REDIRECTS, Redirect, Target, Value, Words, keyword, words};
use crate::format;

pub struct Session {
    target: Target,
    connection: Option<Connection>,
    in_transaction: bool,
    cluster: bool,
    raw: bool,
}

impl Session {
    pub fn open(options: &Options) -> Result<Self> {
        Ok(Self {
            connection: Some(Connection::open(&options.target)?),
            target: options.target.clone(),
            in_transaction: false,
            cluster: options.cluster,
            raw: options.raw,
        })
    }

    pub fn prompt(&self) -> String {
        let database = Some(self.target.database).filter(|number| *number != 0);
        let database = database.map(|number| format!("[{number}]")).unwrap_or_default();
        match &self.connection {
            Some(_) if self.in_transaction => format!("{}{database}(TX)> ", self.target),
            Some(_) => format!("{}{database}> ", self.target),
            None => "not connected> ".into(),
        }
    }

    /// Prints the reply to `command`, and says whether it was not an error.
    /// After a subscription or MONITOR, it prints for as long as the connection lasts.
    pub fn run(&mut self, command: &Words) -> Result<bool> {
        let name = keyword(command, 0);
        let reply = match self.call(command) {
            Err(error) if name == "shutdown" && error.is::<io::Error>() => return Ok(true),
            outcome => outcome?,
        };
        let succeeded = !matches!(reply, Value::Error(_));
        if succeeded && format::is_report(command) && !self.in_transaction {
            io::stdout().write_all(&format::raw(&reply))?;
            return Ok(true);
        }
        self.print(&reply)?;
        let streams = matches!(&*name, "subscribe" | "psubscribe" | "ssubscribe" | "monitor");
        if streams && succeeded && !self.in_transaction {
            if !self.raw {
                eprintln!("Reading messages... (press Ctrl-C to quit)");
            }
            loop {
                let message = self.use_connection(Connection::read)?;
                self.print(&message)?;
            }
        }
        Ok(succeeded)
    }

    pub fn call(&mut self, command: &Words) -> Result<Value> {
        let mut reply = self.use_connection(|connection| connection.call(command.clone()))?;
        // Going elsewhere would run the command outside its transaction.
        let hops = if self.cluster && !self.in_transaction { MAX_REDIRECTS } else { 0 };
        for _ in 0..hops {
            let Some(redirect) = Redirect::of(&reply, &self.target.address) else { break };
            if !self.raw {
                let Redirect { slot, address, .. } = &redirect;
                eprintln!("-> Redirected to slot [{slot}] located at {address}");
            }
            (self.target, self.connection) = (self.target.at(redirect.address), None);
            reply = self.use_connection(|connection| {
                if redirect.asking {
                    connection.call(words!["ASKING"])?;
                }
                connection.call(command.clone())
            })?;
        }
        while matches!(&reply, Value::Push(parts) if parts.first().is_some_and(is_invalidation)) {
            if !self.raw {
                self.print(&reply)?;
            }
            reply = self.use_connection(Connection::read)?;
        }
        self.remember(command, &reply);
        Ok(reply)
    }

    pub fn print(&self, reply: &Value) -> io::Result<()> {
        let mut text = if self.raw {
            format::raw(reply)
        } else {
            format::annotated(reply, mooli_resp::quote).into()
        };
        text.push(b'\n');
        io::stdout().write_all(&text)
    }

    /// Connects if need be. A command is never sent twice: it may have run before the failure.
    pub fn use_connection<T>(
        &mut self,
        work: impl FnOnce(&mut Connection) -> io::Result<T>,
    ) -> Result<T> {
        let mut connection =
            self.connection.take().map_or_else(|| Connection::open(&self.target), Ok)?;
        let outcome = work(&mut connection).inspect_err(|_| self.in_transaction = false)?;
        self.connection = Some(connection);
        Ok(outcome)
    }

    fn remember(&mut self, command: &Words, reply: &Value) {
        let target = &mut self.target;
        match (keyword(command, 0).as_str(), &command[1..]) {
            ("exec" | "discard", []) => self.in_transaction = false,
            _ if matches!(reply, Value::Error(_)) => {}
            ("reset", _) => {
                (self.in_transaction, target.database, target.resp3) = (false, 0, false)
            }
            _ if self.in_transaction => {}
            ("multi", _) => self.in_transaction = true,
            ("select", _) => target.database = keyword(command, 1).parse().unwrap_or(0),
            ("hello", [version, ..]) => target.resp3 = version == b"3",
            ("auth", [user @ .., password]) => {
                (target.user, target.password) = (user.first().cloned(), Some(password.clone()));
            }
            _ => {}
        }
    }
}

/// Client tracking sends these between replies.
fn is_invalidation(kind: &Value) -> bool {
    kind.bytes() == b"invalidate"
}
