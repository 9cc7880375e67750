//! What the two ends of a replication link read: a primary's answer to PSYNC with the bounds of its
//! snapshot, and a replica's reports. Neither may depend on how the bytes arrive.
//!
//! The snapshot's contents are left to the `rdb` target, and the stream's commands to `dispatch`.

#![no_main]

use std::io::{self, Read};

use mooli_replication::fuzzing::{Answer, Inflow, Payload, Report, read_answer, take_reports};
use mooli_resp::{ProtocolError, encode_command};

const ID: &str = "0123456789012345678901234567890123456789";

/// Delivers `step` bytes at a time, and then closes.
struct Trickle<'a> {
    unsent: &'a [u8],
    step: usize,
    input: Vec<u8>,
}

impl Inflow for Trickle<'_> {
    fn input(&mut self) -> &mut Vec<u8> {
        &mut self.input
    }

    fn receive(&mut self) -> io::Result<bool> {
        let piece = self.unsent.chunks(self.step).next().ok_or(io::ErrorKind::UnexpectedEof)?;
        self.input.extend(piece);
        self.unsent = &self.unsent[piece.len()..];
        Ok(true)
    }
}

/// The answer, its snapshot, and the stream after that.
fn sync(bytes: &[u8], step: usize) -> Option<(Answer, Vec<u8>, Vec<u8>)> {
    let (mut wire, mut snapshot) = (Trickle { unsent: bytes, step, input: Vec::new() }, Vec::new());
    let answer = read_answer(&mut wire, true).ok()?;
    if let Answer::Full { .. } = answer {
        Payload::open(&mut wire).ok()?.read_to_end(&mut snapshot).ok()?;
    }
    Some((answer, snapshot, [&wire.input, wire.unsent].concat()))
}

fn check_any_answer(bytes: &[u8], step: usize) {
    let (whole, trickled) = (sync(bytes, usize::MAX), sync(bytes, step));
    // A mark ends a snapshot only if nothing has followed it yet.
    assert!(whole == trickled || bytes.windows(5).any(|part| part == b"$EOF:"));
    if let Some((_, snapshot, stream)) = trickled {
        assert!(bytes.ends_with(&stream) && snapshot.len() + stream.len() < bytes.len());
    }
}

fn check_sound_answer(bytes: &[u8], step: usize) {
    let (snapshot, stream) = bytes.split_at(bytes.len() / 2);
    let check = |heading: String, tail: &[u8], stream: &[u8]| {
        let start = format!("\n+FULLRESYNC {ID} {step}\r\n\n{heading}\r\n");
        let answer = Answer::Full { id: ID.into(), offset: step as u64 };
        let found = sync(&[start.as_bytes(), snapshot, tail].concat(), step);
        assert_eq!(found, Some((answer, snapshot.to_vec(), stream.to_vec())));
    };
    check(format!("${}", snapshot.len()), stream, stream);
    let marked = [snapshot, ID.as_bytes()].concat();
    if marked.windows(ID.len()).position(|part| part == ID.as_bytes()) == Some(snapshot.len()) {
        check(format!("$EOF:{ID}"), ID.as_bytes(), b"");
    }
}

fn reports(bytes: &[u8], step: usize) -> (Vec<Report>, Result<(), ProtocolError>) {
    let (mut input, mut heard) = (Vec::new(), Vec::new());
    let outcome = bytes.chunks(step).try_for_each(|piece| {
        input.extend(piece);
        take_reports(&mut input, |report| heard.push(report))
    });
    (heard, outcome)
}

fn check_reports(bytes: &[u8], step: usize) {
    let found = reports(bytes, usize::MAX);
    assert_eq!(reports(bytes, step), found);
    let mut encoded = Vec::new();
    for report in &found.0 {
        let (option, offset) = match report {
            Report::Received(offset) => ("ACK", offset.to_string()),
            Report::Synced(offset) => ("FACK", offset.to_string()),
        };
        encode_command(&mut encoded, &["REPLCONF", option, &offset].map(str::as_bytes));
    }
    assert_eq!(reports(&encoded, step), (found.0, Ok(())));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, input)) = bytes.split_first() else { return };
    let checks = [check_any_answer, check_sound_answer, check_reports];
    checks[usize::from(choice >> 6) % checks.len()](input, usize::from(choice & 0x3f) + 1);
});
