//! What nodes say to each other. A frame is a four-byte length, a byte for its kind, and a body:
//! JSON, except that published messages and shipments of keys are left as they are.

use std::io;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failover::Note;
use crate::raft::{Call, Return};
use crate::topology::{BusAddress, Change, NodeId, Rejection};

pub const JSON: u8 = b'j';
pub const PUBLICATION: u8 = b'p';
pub const SHIPMENT: u8 = b's';

pub const HEADER_BYTES: usize = 5;
const MAX_JSON_BYTES: u32 = 32 << 20;
pub const MAX_PUBLICATION_BYTES: u32 = 1 << 30;

/// What only the Raft leader can do.
#[derive(Clone, Serialize, Deserialize)]
pub enum Petition {
    Commit(Vec<Change>),
    /// Name a log index that covers every change so far.
    Latest,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Raft {
        group: u64,
        to: u64,
        call: Box<Call>,
    },
    /// A node that does not lead passes it on, once.
    Leader {
        group: u64,
        petition: Petition,
        pass_on: bool,
    },
    /// Starts a meeting.
    Greet,
    /// Start a group, unless you have one.
    Found,
    /// Join this group.
    Invite {
        group: u64,
        sponsor: BusAddress,
    },
    /// It gets no response.
    Note(Note),
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Raft(Return),
    /// A log index, and whether the changes there were made.
    Index(u64, Result<(), Rejection>),
    /// Nothing was done, as the node knows no leader of that group.
    NoLeader,
    /// The changes may or may not be committed.
    Undecided,
    Greeting {
        node: NodeId,
        group: Option<u64>,
    },
    /// Success, or an error for the client.
    Done(Result<(), String>),
}

pub fn malformed(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.to_string())
}

pub fn frame(kind: u8, parts: &[&[u8]]) -> Vec<u8> {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let mut frame = Vec::with_capacity(HEADER_BYTES + length);
    frame.extend((length as u32).to_be_bytes());
    frame.push(kind);
    parts.iter().for_each(|part| frame.extend_from_slice(part));
    frame
}

/// The kind of a frame, and the length of its body.
pub fn parse_header([length @ .., kind]: [u8; HEADER_BYTES]) -> io::Result<(u8, usize)> {
    let length = u32::from_be_bytes(length);
    match (kind, length) {
        (JSON, ..=MAX_JSON_BYTES) | (PUBLICATION | SHIPMENT, ..=MAX_PUBLICATION_BYTES) => {
            Ok((kind, length as usize))
        }
        _ => Err(malformed(format_args!("a frame of kind {kind} and {length} bytes"))),
    }
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    frame(JSON, &[&serde_json::to_vec(message).expect("all keys of maps are text or numbers")])
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    // The parser's own message would put the peer's text into the log.
    serde_json::from_slice(body)
        .map_err(|error| malformed(format_args!("bad JSON at byte {}", error.column())))
}

/// A published message on its way to other nodes' subscribers.
pub struct Publication<'a> {
    pub group: u64,
    pub sharded: bool,
    pub channel: &'a [u8],
    pub payload: &'a [u8],
}

impl Publication<'_> {
    pub fn encode(&self) -> Vec<u8> {
        let (group, length) = (self.group.to_be_bytes(), (self.channel.len() as u32).to_be_bytes());
        frame(PUBLICATION, &[&group, &[self.sharded.into()], &length, self.channel, self.payload])
    }
}

/// Published messages that arrived together. They share one buffer, and one transaction.
pub struct Run {
    bodies: Vec<u8>,
    outlines: Vec<Outline>,
}

/// A [`Publication`] whose channel and payload are places in a run's buffer.
struct Outline {
    group: u64,
    sharded: bool,
    channel: Range<usize>,
    payload: Range<usize>,
}

impl Outline {
    /// Decodes the body that runs from `start` to the end of `bodies`.
    fn of(bodies: &[u8], start: usize) -> io::Result<Self> {
        let decode = || {
            let (group, rest) = bodies[start..].split_first_chunk()?;
            let (sharded, rest) = rest.split_first()?;
            let (length, rest) = rest.split_first_chunk()?;
            let payload = rest.get(u32::from_be_bytes(*length) as usize..)?;
            let [channel_at, payload_at] = [rest, payload].map(|tail| bodies.len() - tail.len());
            Some(Self {
                group: u64::from_be_bytes(*group),
                sharded: *sharded != 0,
                channel: channel_at..payload_at,
                payload: payload_at..bodies.len(),
            })
        };
        decode().ok_or_else(|| malformed("a message that is cut short"))
    }
}

impl Run {
    pub fn starting_with(body: Vec<u8>) -> io::Result<Self> {
        Ok(Self { outlines: vec![Outline::of(&body, 0)?], bodies: body })
    }

    pub fn push(&mut self, body: &[u8]) -> io::Result<()> {
        let start = self.bodies.len();
        self.bodies.extend_from_slice(body);
        self.outlines.push(Outline::of(&self.bodies, start)?);
        Ok(())
    }

    pub fn publications(&self) -> impl Iterator<Item = Publication<'_>> {
        self.outlines.iter().map(|outline| Publication {
            group: outline.group,
            sharded: outline.sharded,
            channel: &self.bodies[outline.channel.clone()],
            payload: &self.bodies[outline.payload.clone()],
        })
    }
}
