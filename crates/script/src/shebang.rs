//! The `#!lua` line of a script or library, and the flags that code declares.

use mooli_resp::split_words;

/// A set of the flags in [`Flags::NAMES`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u8);

impl Flags {
    const NAMES: [&str; 5] =
        ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"];
    pub const NO_WRITES: Self = Self(1 << 0);
    pub const ALLOW_OOM: Self = Self(1 << 1);
    pub const ALLOW_STALE: Self = Self(1 << 2);
    pub const NO_CLUSTER: Self = Self(1 << 3);
    pub const ALLOW_CROSS_SLOT_KEYS: Self = Self(1 << 4);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    /// Adds the flag with this name, if there is one.
    pub fn with(self, name: &[u8]) -> Option<Self> {
        let bit = Self::NAMES.iter().position(|known| known.as_bytes() == name)?;
        Some(Self(self.0 | 1 << bit))
    }

    pub fn names(self) -> Vec<&'static str> {
        let named = Self::NAMES.into_iter().enumerate();
        named.filter(|(bit, _)| self.has(Self(1 << bit))).map(|(_, name)| name).collect()
    }
}

fn shown(word: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(word)
}

/// The words of the first line, and the rest with that line's end, which keeps line numbers right.
fn split(source: &[u8]) -> Option<(Vec<Vec<u8>>, &[u8])> {
    let (line, body) = source.split_at(memchr::memchr(b'\n', source)?);
    Some((split_words(line).filter(|words| !words.is_empty())?, body))
}

/// A script's flags and Lua code. Without a shebang it has no flags, not even an empty set: such a
/// script is checked command by command, and not before it starts.
pub fn parse_script(source: &[u8]) -> Result<(Option<Flags>, &[u8]), String> {
    if !source.starts_with(b"#!") {
        return Ok((None, source));
    }
    let (words, body) = split(source).ok_or("ERR Invalid script shebang")?;
    if words[0] != b"#!lua" {
        return Err(format!("ERR Unexpected engine in script shebang: {}", shown(&words[0])));
    }
    let mut flags = Flags::default();
    for option in &words[1..] {
        let names = option
            .strip_prefix(b"flags=")
            .ok_or_else(|| format!("ERR Unknown lua shebang option: {}", shown(option)))?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            flags = flags
                .with(name)
                .ok_or_else(|| format!("ERR Unexpected flag in script shebang: {}", shown(name)))?;
        }
    }
    Ok((Some(flags), body))
}

/// A library's name and Lua code.
pub fn parse_library(source: &[u8]) -> Result<(String, &[u8]), String> {
    if !source.starts_with(b"#!") {
        return Err("ERR Missing library metadata".into());
    }
    let (words, body) = split(source).ok_or("ERR Invalid library metadata")?;
    let mut name = None;
    for word in &words[1..] {
        let Some((_, given)) =
            word.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
        else {
            return Err(format!("ERR Invalid metadata value given: {}", shown(word)));
        };
        if name.replace(given).is_some() {
            return Err("ERR Invalid metadata value, name argument was given multiple times".into());
        }
    }
    let name = valid_name(name.ok_or("ERR Library name was not given")?)?;
    match words[0].get(2..).unwrap_or_default() {
        engine if engine.eq_ignore_ascii_case(b"lua") => Ok((name, body)),
        engine => Err(format!("ERR Engine '{}' not found", shown(engine))),
    }
}

/// Checks the name of a library or function.
pub fn valid_name(name: &[u8]) -> Result<String, &'static str> {
    if name.is_empty() || !name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err("ERR Library names can only contain letters, numbers, or underscores(_) and \
                    must be at least one character long");
    }
    Ok(shown(name).into_owned())
}
