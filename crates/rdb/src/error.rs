//! Why RDB input was rejected.

/// What is wrong with a piece of RDB input.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the data ends too early")]
    Truncated,
    #[error("not an RDB file")]
    NotRdb,
    #[error("RDB version {0} is not supported")]
    Version(u16),
    #[error("the checksum does not match, so some earlier byte has changed")]
    Checksum,
    #[error("mooli cannot hold {0}")]
    Unsupported(String),
    #[error("the collection is empty")]
    Empty,
    #[error("{0}")]
    Invalid(&'static str),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Fault::Invalid(otherwise)) }
}

/// A failure to read a snapshot.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{}{fault}", name(key.as_deref()))]
    Rejected {
        /// Where the offending item starts. Everything before it is well framed.
        offset: u64,
        key: Option<Vec<u8>>,
        fault: Fault,
    },
}

fn name(key: Option<&[u8]>) -> String {
    const SHOWN_BYTES: usize = 200;
    key.map(|key| format!("key \"{}\": ", key[..key.len().min(SHOWN_BYTES)].escape_ascii()))
        .unwrap_or_default()
}
