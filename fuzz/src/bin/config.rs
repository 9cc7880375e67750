//! Configuration files, flags and `CONFIG SET`. Whatever is accepted must survive a rewrite.

#![no_main]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use mooli_config::{Config, lines};
use mooli_resp::split_words;

const FILE: &str = "mooli.conf";
const INCLUDED: &str = "included.conf";

static NAMES: LazyLock<Vec<&[u8]>> = LazyLock::new(|| {
    Config::default().matching([&b"*"[..]]).into_iter().map(|(name, _)| name).collect()
});

/// Lets the first two bytes of a line stand for the name of a setting.
fn with_names(input: &[u8]) -> Vec<u8> {
    let named = input.split_inclusive(|&byte| byte == b'\n').map(|line| match line {
        [high @ 0xc0..0xe0, low, rest @ ..] => {
            let index = usize::from(u16::from_be_bytes([*high, *low])) % NAMES.len();
            [NAMES[index], b" ", rest].concat()
        }
        _ => line.to_vec(),
    });
    named.collect::<Vec<_>>().concat()
}

/// Keeps the fuzzer from reading any file but its own.
fn includes_another_file(text: &[u8]) -> bool {
    lines(text).filter_map(split_words).any(|words| match &words[..] {
        [name, path] if name.eq_ignore_ascii_case(b"include") => path != INCLUDED.as_bytes(),
        _ => false,
    })
}

fn check_rewrite(config: &Config) {
    config.rewrite().expect("what loaded can be written");
    let again = Config::from_args([FILE]).expect("what was written loads");
    for name in NAMES.iter() {
        assert_eq!(config.get(name), again.get(name), "{}", name.escape_ascii());
    }
    let users = |config: &Config| {
        Vec::from_iter(config.users.iter().map(|user| (user.name.clone(), user.rules.clone())))
    };
    assert_eq!(users(config), users(&again));
}

fn run(input: &[u8]) {
    let mut parts = input.splitn(4, |&byte| byte == b'|').map(with_names);
    let [file, changes, flags, included] = [(); 4].map(|()| parts.next().unwrap_or_default());
    let lowercase_flags = flags.to_ascii_lowercase();
    if includes_another_file(&file)
        || includes_another_file(&included)
        || lowercase_flags.windows(7).any(|word| word == b"include")
    {
        return;
    }
    fs::write(FILE, file).unwrap();
    fs::write(INCLUDED, included).unwrap();

    let flags = Vec::from_iter(lines(&flags).map(|line| [b"--", line].concat()));
    let flags = flags.iter().flat_map(|flag| flag.splitn(2, |&byte| byte == b' '));
    let flags = flags.filter(|&word| word != b"-").map(OsStr::from_bytes);
    let Ok(mut config) = Config::from_args([OsStr::new(FILE)].into_iter().chain(flags)) else {
        return;
    };
    for change in changes.split(|&byte| byte == b'\n') {
        let mut words = change.splitn(2, |&byte| byte == b' ');
        let change = [(); 2].map(|()| words.next().unwrap_or_default());
        if let Ok(changed) = config.with_changes(&[change], true) {
            config = changed;
        }
    }
    check_rewrite(&config);
}

libfuzzer_sys::fuzz_target!(
    init: std::env::set_current_dir(tempfile::tempdir().unwrap().keep()).unwrap(),
    |input: &[u8]| run(input)
);
