//! Where another server is.

use std::fmt;

use crate::syntax::{Integer, Syntax, shown};

const MAX_HOST_BYTES: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// `text`, if it could name a host. Such a name is safe among the fields of INFO.
    pub fn host(text: &[u8]) -> Option<String> {
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b",=\"'".contains(byte);
        let fits = (1..=MAX_HOST_BYTES).contains(&text.len()) && text.iter().all(is_plain);
        fits.then(|| String::from_utf8_lossy(text).into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// A host, or the empty text for none.
pub(crate) struct Host;

impl Syntax<Option<String>> for Host {
    fn parse(&self, text: &[u8], value: &mut Option<String>) -> Result<(), String> {
        let host = || Address::host(text).ok_or("argument must be a host name or an IP address");
        *value = (!text.is_empty()).then(host).transpose()?;
        Ok(())
    }

    fn show(&self, value: &Option<String>) -> Vec<u8> {
        value.clone().unwrap_or_default().into_bytes()
    }

    fn describe(&self) -> String {
        "host".into()
    }
}

pub(crate) struct HostAndPort;

impl Syntax<Option<Address>> for HostAndPort {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Option<Address>) -> Result<(), String> {
        *value = match text.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            _ if text.is_empty() || text.eq_ignore_ascii_case(b"no one") => None,
            [host, number] => {
                let mut port = 0;
                Integer(0..=65535).parse(number, &mut port).map_err(|_| "Invalid master port")?;
                Some(Address { host: Address::host(host).ok_or("Invalid master host")?, port })
            }
            _ => return Err("wrong number of arguments".into()),
        };
        Ok(())
    }

    fn show(&self, value: &Option<Address>) -> Vec<u8> {
        value.iter().flat_map(|Address { host, port }| shown(format!("{host} {port}"))).collect()
    }

    fn describe(&self) -> String {
        "host and port, or `no one`".into()
    }
}
