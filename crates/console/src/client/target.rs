//! Which server to reach and how, from the flags that both clients share.

use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lexopt::{Parser, ValueExt};
use percent_encoding::percent_decode_str;

pub const TARGET_USAGE: &str = "\
Connection:
  -h HOST, -p PORT     The server (default: 127.0.0.1 and 6379)
  -s PATH              A Unix socket instead
  -u URL               redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS
  -a PASSWORD          The password. REDISCLI_AUTH keeps it out of the process list
  --user NAME          The ACL user
  -n DB                The database
  --tls                Use TLS, and verify the server with the system's authorities
  --cacert FILE        Trust these authorities instead
  --cert FILE          A client certificate, with --key FILE
  --sni NAME           The name to verify, if it is not the host";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `host:port`, where the host may be an IPv6 address with or without brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Some(Self { host: host.trim_matches(['[', ']']).into(), port: port.parse().ok()? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

#[derive(Clone, Default)]
pub struct Tls {
    pub enabled: bool,
    pub authorities: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub name: Option<String>,
}

#[derive(Clone)]
pub struct Target {
    pub address: Address,
    /// Takes the place of the address.
    pub socket: Option<PathBuf>,
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
    pub database: u32,
    pub resp3: bool,
    pub tls: Tls,
    /// How long to wait for a reply.
    pub patience: Option<Duration>,
}

impl Target {
    /// The local server, with the password that the environment gives.
    pub fn local() -> Self {
        Self {
            address: Address { host: "127.0.0.1".into(), port: 6379 },
            socket: None,
            user: None,
            password: std::env::var_os("REDISCLI_AUTH").map(OsStringExt::into_vec),
            database: 0,
            resp3: false,
            tls: Tls::default(),
            patience: None,
        }
    }

    /// The same credentials, for another node.
    pub fn at(&self, address: Address) -> Self {
        Self { address, socket: None, ..self.clone() }
    }

    /// Applies one of the flags in [`TARGET_USAGE`], and refuses any other.
    pub fn set_flag(&mut self, flag: &str, parser: &mut Parser) -> Result<()> {
        match flag {
            "-h" => self.address.host = parser.value()?.string()?,
            "-p" => self.address.port = parser.value()?.parse().context("-p needs a port")?,
            "-s" => self.socket = Some(parser.value()?.into()),
            "-u" => self.set_url(&parser.value()?.string()?)?,
            "-a" | "--pass" => self.password = Some(parser.value()?.into_vec()),
            "--user" => self.user = Some(parser.value()?.into_vec()),
            "-n" => self.database = parser.value()?.parse().context("-n needs a database")?,
            "--tls" => self.tls.enabled = true,
            "--cacert" => self.tls.authorities = Some(parser.value()?.into()),
            "--cert" => self.tls.certificate = Some(parser.value()?.into()),
            "--key" => self.tls.key = Some(parser.value()?.into()),
            "--sni" => self.tls.name = Some(parser.value()?.string()?),
            _ => bail!("there is no option {flag}; see --help"),
        }
        Ok(())
    }

    /// Errors never repeat the URL, which may hold a password.
    pub fn set_url(&mut self, url: &str) -> Result<()> {
        let rest = match url.split_once("://") {
            Some(("redis" | "valkey", rest)) => rest,
            Some(("rediss" | "valkeys", rest)) => {
                self.tls.enabled = true;
                rest
            }
            _ => bail!("the URL must start with redis:// or rediss://"),
        };
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = credentials.split_once(':').unwrap_or(("", credentials));
        let decode = |text: &str| (!text.is_empty()).then(|| percent_decode_str(text).collect());
        self.user = decode(user).or(self.user.take());
        self.password = decode(password).or(self.password.take());

        let (place, database) = rest.split_once('/').unwrap_or((rest, ""));
        if place.contains(':') && !place.ends_with(']') {
            self.address = Address::parse(place).context("the URL's port is not valid")?;
        } else if !place.is_empty() {
            self.address.host = place.trim_matches(['[', ']']).into();
        }
        if !database.is_empty() {
            self.database = database.parse().context("the URL's database is not a number")?;
        }
        Ok(())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.socket {
            Some(path) => path.display().fmt(f),
            None => self.address.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_give_every_part() {
        let mut target = Target::local();
        target.set_url("rediss://ann:p%40ss:w@[::1]:7000/3").unwrap();
        assert_eq!((target.to_string().as_str(), target.database), ("[::1]:7000", 3));
        assert_eq!(target.user.as_deref(), Some(&b"ann"[..]));
        assert_eq!(target.password.as_deref(), Some(&b"p@ss:w"[..]));
        assert!(target.tls.enabled);
        for bad in ["http://a", "redis://a:99999", "redis://a/x"] {
            assert!(target.set_url(bad).is_err());
        }
    }
}
