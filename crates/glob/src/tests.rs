use super::*;

#[test]
fn elements_and_quirks() {
    let cases = [
        ("h?llo", "hello", true),
        ("h?llo", "hllo", false),
        ("h*llo", "hllo", true),
        ("h*llo", "hello!", false),
        ("a*a", "a", false),
        ("*ab*ab", "abab", true),
        ("h[ae]llo", "hallo", true),
        ("h[^e]llo", "hello", false),
        ("[z-a]", "m", true),
        ("[*]x", "*x", true),
        ("*[*]*", "abc", false),
        ("[a-]", "^", true),
        ("[]", "]", false),
        ("[^]", "x", true),
        ("[ab", "b", true),
        ("[", "[", false),
        (r"[\]]", "]", true),
        (r"\*", "*", true),
        (r"\*", "a", false),
        (r"a\", r"a\", true),
        ("", "", true),
        ("", "a", false),
        ("*", "", true),
        ("**", "", false),
        ("a**", "a", true),
        ("A", "a", false),
        ("user:*", "user:", true),
        ("user:*", "user;1", false),
        ("shop:order:*", "shop:order:1", true),
        ("shop:order:*", "shop:ordex:1", false),
        ("shop:order:*", "shup:order:1", false),
    ];
    for (pattern, text, expected) in cases {
        assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} on {text}");
        assert_eq!(Pattern::new(pattern.as_bytes()).matches(text.as_bytes()), expected);
    }
}

#[test]
fn case_can_be_ignored() {
    assert!(matches_ignoring_case(b"MAX*MEM*[A-Z]", b"maxmemory"));
    assert!(!matches_ignoring_case(br"[\A]", b"a"));
}

#[test]
fn many_stars_neither_miss_nor_explode() {
    let pattern = b"a*".repeat(1100);
    assert!(matches(&pattern, &[b'a'; 1100]));
    assert!(!matches(&pattern, &[b'a'; 1099]));
    assert!(!matches(&[pattern, b"b".to_vec()].concat(), &[b'a'; 100_000]));
    assert!(matches(&b"*?".repeat(50_000), &[b'a'; 50_000]));
}

/// Tries every way to spend each star.
fn backtracking(matcher: Matcher, pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        ([b'*', rest @ ..], _) => (0..=text.len()).any(|n| backtracking(matcher, rest, &text[n..])),
        (_, []) => false,
        (_, [byte, text @ ..]) => {
            let (accepted, rest) = matcher.step(pattern, *byte);
            accepted && backtracking(matcher, rest, text)
        }
    }
}

#[test]
fn leftmost_placement_agrees_with_backtracking() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut word = |alphabet: &[u8]| -> Vec<u8> {
        (0..rng.usize(1..8)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
    };
    for round in 0..50_000 {
        let (pattern, text) = (word(br"aabA****?[]^-\"), word(b"aaabA*]"));
        let cut = &text[..round % (text.len() + 1)];
        assert_eq!(Pattern::new(&pattern).matches(cut), matches(&pattern, cut));
        let matcher = Matcher { ignore_case: round % 2 == 0 };
        assert_eq!(
            matcher.whole(&pattern, &text),
            backtracking(matcher, &pattern, &text),
            "{} on {}",
            pattern.escape_ascii(),
            text.escape_ascii()
        );
    }
}
