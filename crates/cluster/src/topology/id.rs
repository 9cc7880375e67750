//! The names of nodes and shards.

use std::fmt;

use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};

/// Shown as forty hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(pub [u8; 20]);

pub type NodeId = Id;
pub type ShardId = Id;

pub(crate) fn random_bytes() -> [u8; 32] {
    generate(&SystemRandom::new()).expect("the system gave random bytes at start-up").expose()
}

pub(crate) fn random_number() -> u64 {
    u64::from_le_bytes(*random_bytes().first_chunk().expect("there are 32"))
}

impl Id {
    pub(crate) fn random() -> Self {
        Self(*random_bytes().first_chunk().expect("there are 32"))
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
        let (pairs, []) = text.as_chunks() else { return None };
        let bytes = pairs.iter().map(|&[high, low]| Some(digit(high)? << 4 | digit(low)?));
        bytes.collect::<Option<Vec<_>>>()?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(text.as_bytes()).ok_or("an ID is 40 hexadecimal digits")
    }
}

/// One run of a node. A restart may lose the latest writes, so only a life can be in sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Life {
    pub node: NodeId,
    /// Rises with every start.
    pub boot: u64,
}

impl Life {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (node, boot) = text.split_once(':')?;
        Some(Self { node: Id::parse(node.as_bytes())?, boot: boot.parse().ok()? })
    }
}

impl fmt::Display for Life {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.boot)
    }
}
