//! Requests. The parser must find the same commands however the bytes arrive.

#![no_main]

use mooli_resp::{Limits, Parsed, Parser, ProtocolError};

fn commands(
    input: &[u8],
    step: usize,
    limits: Limits,
) -> (Vec<Vec<Vec<u8>>>, Option<ProtocolError>) {
    let (mut parser, mut found, mut start, mut end) = (Parser::default(), Vec::new(), 0, 0);
    loop {
        let mut args = Vec::new();
        let (len, words) = match parser.parse(&input[start..end], limits, &mut args) {
            Ok(Parsed::Command(len)) => (len, args.iter().map(|arg| arg.to_vec()).collect()),
            Ok(Parsed::Inline(len, words)) => (len, words),
            Ok(Parsed::Incomplete) if end < input.len() => {
                end = input.len().min(end + step);
                continue;
            }
            unfinished => return (found, unfinished.err()),
        };
        assert!(len > 0 && start + len <= end);
        found.push(words);
        start += len;
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, input)) = bytes.split_first() else { return };
    let limits = Limits { max_bulk_bytes: 1 << 20, authenticated: choice & 0x80 == 0 };
    let step = usize::from(choice & 0x1f) + 1;
    assert_eq!(commands(input, step, limits), commands(input, input.len(), limits));
});
