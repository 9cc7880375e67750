//! The payloads of DUMP and FUNCTION DUMP: a body, an RDB version and a checksum.

use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;

use crate::cursor::Cursor;
use crate::dialect::{Encoding, Version};
use crate::error::{Fault, ensure};
use crate::file::opcode;
use crate::put::Put;
use crate::{checksum, value};

const USUAL_BYTES: usize = 8 << 10;

fn close(mut body: Vec<u8>, version: Version) -> Vec<u8> {
    body.extend(version.number().to_le_bytes());
    body.extend(checksum::of(&body).to_le_bytes());
    body
}

/// The value of `record`, without its key and deadline.
pub fn dump(record: &Record) -> Vec<u8> {
    let type_byte = value::type_byte(record);
    let mut body = Vec::with_capacity(USUAL_BYTES + record.sampled_bytes(1));
    body.push(type_byte);
    value::encode(record, &mut body);
    close(body, value::version_for(type_byte))
}

/// The sources of function libraries.
pub fn dump_functions(sources: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut body = Vec::new();
    for source in sources {
        body.push(opcode::FUNCTION);
        body.put_string(source.as_ref());
    }
    close(body, Version::PORTABLE)
}

/// A payload whose version and checksum are right. Its body has yet to be validated.
pub struct Payload<'a> {
    body: &'a [u8],
    version: Version,
}

impl<'a> Payload<'a> {
    pub fn verify(bytes: &'a [u8]) -> Option<Self> {
        let (covered, stored) = bytes.split_last_chunk()?;
        let (body, version) = covered.split_last_chunk()?;
        let version = Version::new(u16::from_le_bytes(*version)).ok()?;
        (checksum::of(covered) == u64::from_le_bytes(*stored)).then_some(Self { body, version })
    }

    pub fn record(
        &self,
        key: &[u8],
        deadline: Option<u64>,
        limits: NodeLimits,
    ) -> Result<Record, Fault> {
        let mut input = Cursor::new(self.body);
        let encoding = Encoding::of(input.byte()?, self.version, &input)?;
        value::decode(encoding, &mut input, key, deadline, limits)
    }

    pub fn functions(&self) -> Result<Vec<Vec<u8>>, Fault> {
        let (mut input, mut sources) = (Cursor::new(self.body), Vec::new());
        while !input.is_empty() {
            ensure(input.byte()? == opcode::FUNCTION, "given type is not a function")?;
            sources.push(input.string()?.to_vec());
        }
        Ok(sources)
    }
}
