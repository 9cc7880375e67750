//! Replies as one line of text each: `OK`, `"text"`, `(integer) 3`, `(nil)`, `(nil array)`,
//! `(error) ERR ...`, `(double) 1.5`, `["a", 3, nil]`, `{"field": "value"}`, `~["member"]` for
//! a set and `>["message"]` for a push.

use mooli_resp::quote;

/// Every reply in `bytes`.
pub fn render(mut bytes: &[u8]) -> Vec<String> {
    std::iter::from_fn(|| (!bytes.is_empty()).then(|| value(&mut bytes, true))).collect()
}

fn value(bytes: &mut &[u8], outermost: bool) -> String {
    let end = bytes.windows(2).position(|pair| pair == b"\r\n").expect("the reply is whole");
    let (kind, line) = (bytes[0], String::from_utf8_lossy(&bytes[1..end]).into_owned());
    *bytes = &bytes[end + 2..];
    let len = || line.parse::<usize>().expect("a length");
    match (kind, line.as_str()) {
        (b'_', _) | (b'$', "-1") => if outermost { "(nil)" } else { "nil" }.into(),
        (b'*', "-1") => "(nil array)".into(),
        (b':', _) if outermost => format!("(integer) {line}"),
        (b'+' | b':', _) => line,
        (b'-', _) => format!("(error) {line}"),
        (b',', _) => format!("(double) {line}"),
        (b'(', _) => format!("(big number) {line}"),
        (b'#', truth) => format!("({})", truth == "t"),
        (b'$' | b'=', _) => {
            let text = quote(&bytes[..len()]);
            *bytes = &bytes[len() + 2..];
            text
        }
        (b'%', _) => {
            let pairs =
                (0..len()).map(|_| format!("{}: {}", value(bytes, false), value(bytes, false)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        _ => {
            let sign = if kind == b'*' { String::new() } else { char::from(kind).into() };
            format!(
                "{sign}[{}]",
                (0..len()).map(|_| value(bytes, false)).collect::<Vec<_>>().join(", ")
            )
        }
    }
}
