//! Who may use the console.
//!
//! A link's code is traded, once, for the session's token, which the page sends in a header.
//! A cookie would also go to every other program that listens on this machine.

use std::io::{self, Write};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use super::http::{Refusal, Request};

pub struct Access {
    port: u16,
    code: Mutex<String>,
    token: String,
}

impl Access {
    /// Prints the first link.
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self { port, code: Mutex::new(print_link(port, "Open")?), token: secret()? })
    }

    /// Refuses other sites, also those whose name resolves to this machine.
    /// Any port passes, so that the console can be reached through a tunnel.
    pub fn check_place(&self, request: &Request) -> Result<(), Refusal> {
        let host = request.header("host").unwrap_or_default();
        let name = host.split_once(':').map_or(host, |(name, _)| name);
        let same_origin = match request.header("origin") {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => request.method == "GET",
        };
        if same_origin && matches!(name, "127.0.0.1" | "localhost") {
            return Ok(());
        }
        Err(Refusal::new(403, "The console answers only its own page, on 127.0.0.1 or localhost."))
    }

    /// Trades the link's code for the token, and prints the next link.
    pub fn enter(&self, request: &Request) -> Result<String> {
        let mut code = self.code.lock();
        if !bears(request, &code) {
            bail!(Refusal::new(401, "This link has been used, or is not this console's."));
        }
        *code = print_link(self.port, "That link is now used up. For another browser, open")?;
        Ok(self.token.clone())
    }

    pub fn check_session(&self, request: &Request) -> Result<(), Refusal> {
        let refusal = || Refusal::new(401, "Open the link that the console printed.");
        bears(request, &self.token).then_some(()).ok_or_else(refusal)
    }
}

fn bears(request: &Request, secret: &str) -> bool {
    let given = request.header("authorization").and_then(|text| text.strip_prefix("Bearer "));
    given.is_some_and(|given| given.as_bytes().ct_eq(secret.as_bytes()).into())
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn print_link(port: u16, invitation: &str) -> Result<String> {
    let code = secret()?;
    // A script may have read the first link and closed the pipe.
    let _ = writeln!(io::stdout(), "{invitation} http://127.0.0.1:{port}/#enter={code}");
    Ok(code)
}
