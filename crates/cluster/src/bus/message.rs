//! What nodes say to each other. A frame is a four-byte length, a byte for its kind, and a body:
//! JSON, except that published messages and shipments of keys are left as they are.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failover::Note;
use crate::raft::{Call, Return};
use crate::topology::{BusAddress, Change, NodeId, Rejection};

pub const JSON: u8 = b'j';
pub const PUBLICATION: u8 = b'p';
pub const SHIPMENT: u8 = b's';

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
    let mut frame = Vec::with_capacity(5 + length);
    frame.extend((length as u32).to_be_bytes());
    frame.push(kind);
    parts.iter().for_each(|part| frame.extend_from_slice(part));
    frame
}

/// Takes a whole frame of this kind off the front of `bytes`, and returns its body.
pub fn take_frame<'a>(bytes: &mut &'a [u8], kind: u8) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let rest = rest.strip_prefix(&[kind])?;
    let (body, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    *bytes = rest;
    Some(body)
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

impl<'a> Publication<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let (group, length) = (self.group.to_be_bytes(), (self.channel.len() as u32).to_be_bytes());
        frame(PUBLICATION, &[&group, &[self.sharded.into()], &length, self.channel, self.payload])
    }

    pub fn decode(body: &'a [u8]) -> Option<Self> {
        let (group, rest) = body.split_first_chunk()?;
        let (sharded, rest) = rest.split_first()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (channel, payload) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        Some(Self { group: u64::from_be_bytes(*group), sharded: *sharded != 0, channel, payload })
    }
}
