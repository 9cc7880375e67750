//! What a replica says once it has asked for the stream.

use mooli_resp::{Limits, Parsed, Parser, ProtocolError, parse_integer};

/// An offset up to which a replica has the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Received(u64),
    Synced(u64),
}

/// Removes the whole commands from `input`. All but the offsets in REPLCONF is passed over.
pub fn take_reports(
    input: &mut Vec<u8>,
    mut hear: impl FnMut(Report),
) -> Result<(), ProtocolError> {
    let (mut at, mut words) = (0, Vec::new());
    while let Parsed::Command(len) | Parsed::Inline(len, _) =
        Parser::default().parse(&input[at..], Limits::TRUSTED, &mut words)?
    {
        at += len;
        if let [name, options @ ..] = &words[..]
            && name.eq_ignore_ascii_case(b"replconf")
        {
            options.as_chunks().0.iter().filter_map(report).for_each(&mut hear);
        }
        words.clear();
    }
    input.drain(..at);
    Ok(())
}

fn report([option, value]: &[&[u8]; 2]) -> Option<Report> {
    let offset = parse_integer(value)?.try_into().ok()?;
    if option.eq_ignore_ascii_case(b"ack") {
        Some(Report::Received(offset))
    } else {
        option.eq_ignore_ascii_case(b"fack").then_some(Report::Synced(offset))
    }
}
