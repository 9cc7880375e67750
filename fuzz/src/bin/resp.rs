//! Requests, the words and numbers in them, and replies as the console reads them. The parser must
//! find the same commands however the bytes arrive, and they must survive being written out again.

#![no_main]

use mooli_fuzz::Value;
use mooli_resp::float::{DoubleBuffer, LongDouble, parse_double, parse_double_lenient};
use mooli_resp::{
    Limits, Parsed, Parser, ProtocolError, encode_command, parse_integer, quote, split_words,
};

fn commands(
    input: &[u8],
    step: usize,
    limits: Limits,
) -> (Vec<Vec<Vec<u8>>>, Option<ProtocolError>) {
    let (mut parser, mut found, mut start, mut end) = (Parser::default(), Vec::new(), 0, 0);
    let mut earliest_end = 0;
    loop {
        let mut args = Vec::new();
        let (len, words) = match parser.parse(&input[start..end], limits, &mut args) {
            Ok(Parsed::Command(len)) => (len, args.iter().map(|arg| arg.to_vec()).collect()),
            Ok(Parsed::Inline(len, words)) => (len, words),
            Ok(Parsed::Incomplete) if end < input.len() => {
                if let Some(awaited) = parser.awaited(&input[start..end]) {
                    assert!(awaited.len <= limits.max_bulk_bytes);
                    earliest_end = end + awaited.missing;
                }
                end = input.len().min(end + step);
                continue;
            }
            unfinished => return (found, unfinished.err()),
        };
        assert!(len > 0 && (earliest_end..=end).contains(&(start + len)));
        found.push(words);
        start += len;
    }
}

fn check_numbers(word: &[u8]) {
    let text = str::from_utf8(word).unwrap_or_default();
    let canonical = text.parse::<i64>().ok().filter(|integer| integer.to_string() == text);
    assert_eq!(parse_integer(word), canonical);

    let lenient = parse_double_lenient(word).map(f64::to_bits);
    if let Some(double) = parse_double(word) {
        assert_eq!(lenient, Some(double.to_bits()));
        assert_eq!(text.parse().unwrap_or(double).to_bits(), double.to_bits());
        let again = parse_double(DoubleBuffer::new().format(double));
        assert_eq!(again.map(f64::to_bits), Some(double.to_bits()));
    }
    if let Some(sum) = LongDouble::parse(word).and_then(|number| number.checked_add(number)) {
        let printed = sum.to_string();
        assert!(LongDouble::parse(printed.as_bytes()).is_some(), "{printed}");
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, input)) = bytes.split_first() else { return };
    if choice & 0x40 != 0 {
        check_numbers(input);
        assert_eq!(split_words(quote(input).as_bytes()), Some(vec![input.to_vec()]));
        return;
    }
    if choice & 0x20 != 0 {
        return drop(Value::read(&mut &*input));
    }
    let limits = Limits { max_bulk_bytes: 1 << 20, authenticated: choice & 0x80 == 0 };
    let step = usize::from(choice & 0x1f) + 1;
    let mut found = commands(input, input.len(), limits);
    assert_eq!(commands(input, step, limits), found);

    found.0.retain(|words| !words.is_empty());
    let mut encoded = Vec::new();
    for words in &found.0 {
        encode_command(&mut encoded, &Vec::from_iter(words.iter().map(Vec::as_slice)));
    }
    let limits = Limits { authenticated: true, ..limits };
    assert_eq!(commands(&encoded, step, limits), (found.0, None));
});
