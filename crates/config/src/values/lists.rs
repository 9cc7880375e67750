//! Settings whose value is a list of words.

use mooli_resp::parse_integer;

use crate::syntax::{Syntax, Word, shown};
use crate::words::parts;

const MAX_BIND_ADDRESSES: usize = 16;

fn joined(words: impl IntoIterator<Item = impl ToString>) -> Vec<u8> {
    shown(words.into_iter().map(|word| word.to_string()).collect::<Vec<_>>().join(" "))
}

/// An address to listen on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress {
    /// An IP address, a host name, `*` for all of IPv4 or `::*` for all of IPv6.
    pub address: String,
    /// Whether to go on without it if the machine has no such address.
    pub optional: bool,
}

impl BindAddress {
    pub(crate) fn new(word: &str) -> Self {
        let optional = word.strip_prefix('-');
        Self { address: optional.unwrap_or(word).into(), optional: optional.is_some() }
    }

    /// The address in a form that a resolver takes.
    pub fn host(&self) -> &str {
        match self.address.as_str() {
            "*" => "0.0.0.0",
            "::*" => "::",
            address => address,
        }
    }
}

pub(crate) struct Addresses;

impl Syntax<Vec<BindAddress>> for Addresses {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<BindAddress>) -> Result<(), String> {
        let text = str::from_utf8(text).map_err(|_| "Bind addresses must be UTF-8.")?;
        let words = text.split_ascii_whitespace();
        if words.clone().count() > MAX_BIND_ADDRESSES {
            return Err("Too many bind addresses specified.".into());
        }
        *value = words.map(BindAddress::new).collect();
        Ok(())
    }

    fn show(&self, value: &Vec<BindAddress>) -> Vec<u8> {
        joined(value.iter().map(|b| format!("{}{}", if b.optional { "-" } else { "" }, b.address)))
    }

    fn describe(&self) -> String {
        format!("up to {MAX_BIND_ADDRESSES} addresses")
    }
}

/// Take a snapshot once `seconds` have passed since the last, if there were `changes` writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaveRule {
    pub seconds: u64,
    pub changes: u64,
}

pub(crate) struct SaveRules;

impl Syntax<Vec<SaveRule>> for SaveRules {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<SaveRule>) -> Result<(), String> {
        let count = |text: &[u8]| u64::try_from(parse_integer(text)?).ok();
        let rule = |pair: &[&[u8]]| {
            let seconds = count(pair[0]).filter(|&seconds| seconds > 0)?;
            Some(SaveRule { seconds, changes: count(pair.get(1)?)? })
        };
        let rules: Option<_> = parts(text).chunks(2).map(rule).collect();
        *value = rules.ok_or("Invalid save parameters")?;
        Ok(())
    }

    fn show(&self, value: &Vec<SaveRule>) -> Vec<u8> {
        joined(value.iter().flat_map(|rule| [rule.seconds, rule.changes]))
    }

    fn describe(&self) -> String {
        "pairs of seconds and writes".into()
    }
}

pub(crate) struct Percentiles;

impl Syntax<Vec<f64>> for Percentiles {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<f64>) -> Result<(), String> {
        let percentile = |part: &[u8]| match String::from_utf8_lossy(part).parse::<f64>() {
            Ok(number @ 0.0..=100.0) => Ok(number),
            Ok(number) if !number.is_nan() => {
                Err("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
            }
            _ => Err("Invalid latency-tracking-info-percentiles parameters"),
        };
        *value = parts(text).into_iter().map(percentile).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn show(&self, value: &Vec<f64>) -> Vec<u8> {
        joined(value)
    }

    fn describe(&self) -> String {
        "numbers from 0 to 100".into()
    }
}

/// The options of `SHUTDOWN` that a signal stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShutdownOptions {
    pub save: bool,
    pub nosave: bool,
    pub now: bool,
    pub force: bool,
}

pub(crate) struct ShutdownWords;

impl ShutdownWords {
    const WORDS: Word = Word(&["default", "save", "nosave", "now", "force"]);
}

impl Syntax<ShutdownOptions> for ShutdownWords {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut ShutdownOptions) -> Result<(), String> {
        let mut parts = parts(text);
        if parts.is_empty() {
            parts.push(b"");
        }
        let mut options = ShutdownOptions::default();
        for part in parts {
            let mut word = "";
            Self::WORDS.parse(part, &mut word)?;
            options.save |= word == "save";
            options.nosave |= word == "nosave";
            options.now |= word == "now";
            options.force |= word == "force";
        }
        if options.save && options.nosave {
            return Err("shutdown options SAVE and NOSAVE can't be used simultaneously".into());
        }
        *value = options;
        Ok(())
    }

    fn show(&self, value: &ShutdownOptions) -> Vec<u8> {
        let is_default = *value == ShutdownOptions::default();
        let chosen = [is_default, value.save, value.nosave, value.now, value.force];
        joined(Self::WORDS.0.iter().zip(chosen).filter(|(_, on)| *on).map(|(word, _)| word))
    }

    fn describe(&self) -> String {
        format!("any of {}", Self::WORDS.describe())
    }
}

/// The versions of TLS on offer. At least one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TlsProtocols {
    pub v1_2: bool,
    pub v1_3: bool,
}

pub(crate) struct ProtocolNames;

impl Syntax<TlsProtocols> for ProtocolNames {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut TlsProtocols) -> Result<(), String> {
        let parts = parts(text);
        let mut protocols = TlsProtocols { v1_2: parts.is_empty(), v1_3: parts.is_empty() };
        for part in parts {
            match part.to_ascii_lowercase().as_slice() {
                b"tlsv1.2" => protocols.v1_2 = true,
                b"tlsv1.3" => protocols.v1_3 = true,
                _ => return Err("mooli speaks only TLSv1.2 and TLSv1.3".into()),
            }
        }
        *value = protocols;
        Ok(())
    }

    fn show(&self, value: &TlsProtocols) -> Vec<u8> {
        shown(match (value.v1_2, value.v1_3) {
            (true, false) => "TLSv1.2",
            (false, true) => "TLSv1.3",
            _ => "",
        })
    }

    fn describe(&self) -> String {
        "any of `TLSv1.2`, `TLSv1.3`".into()
    }
}
