//! Glob patterns, against a model that tracks every length of text that a prefix can match.

#![no_main]

enum Element {
    Star,
    /// Which bytes it accepts.
    One(Box<dyn Fn(u8) -> bool>),
}

type Fold = fn(&u8) -> u8;

fn class(pattern: &mut &[u8], fold: Fold) -> Element {
    let negated = pattern.first() == Some(&b'^');
    *pattern = &pattern[usize::from(negated)..];
    let (mut escaped, mut ranges) = (Vec::new(), Vec::new());
    while let Some(&byte) = pattern.split_off_first() {
        let mut ends = [byte; 2];
        if byte == b']' {
            break;
        } else if byte == b'\\' && !pattern.is_empty() {
            escaped.extend(pattern.split_off_first().copied());
            continue;
        } else if let [b'-', to, rest @ ..] = pattern {
            (ends[1], *pattern) = (*to, rest);
        }
        ends.sort_by_key(|end| end.cast_signed());
        ranges.push(fold(&ends[0]).cast_signed()..=fold(&ends[1]).cast_signed());
    }
    Element::One(Box::new(move |byte| {
        let in_range = ranges.iter().any(|range| range.contains(&fold(&byte).cast_signed()));
        (in_range || escaped.contains(&byte)) != negated
    }))
}

fn element(pattern: &mut &[u8], fold: Fold) -> Option<Element> {
    let literal = match *pattern.split_off_first()? {
        b'*' => return Some(Element::Star),
        b'?' => return Some(Element::One(Box::new(|_| true))),
        b'[' => return Some(class(pattern, fold)),
        b'\\' => pattern.split_off_first().copied().unwrap_or(b'\\'),
        literal => literal,
    };
    Some(Element::One(Box::new(move |byte| fold(&byte) == fold(&literal))))
}

fn model(mut pattern: &[u8], text: &[u8], fold: Fold) -> bool {
    if text.is_empty() {
        return pattern.is_empty() || pattern == b"*";
    }
    let mut lengths = vec![0];
    while let Some(element) = element(&mut pattern, fold) {
        let Some(&shortest) = lengths.first() else { return false };
        lengths = match element {
            Element::Star => (shortest..=text.len()).collect(),
            Element::One(accepts) => {
                lengths.retain(|&len| text.get(len).is_some_and(|&byte| accepts(byte)));
                lengths.into_iter().map(|len| len + 1).collect()
            }
        };
    }
    lengths.last() == Some(&text.len())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (pattern, text) = match bytes.iter().position(|&byte| byte == b'\n') {
        Some(end) => (&bytes[..end], &bytes[end + 1..]),
        None => (bytes, bytes),
    };
    assert_eq!(mooli_glob::matches(pattern, text), model(pattern, text, |&byte| byte));
    assert_eq!(
        mooli_glob::matches_ignoring_case(pattern, text),
        model(pattern, text, u8::to_ascii_lowercase)
    );
});
