//! How values of the common types are read and shown, with Redis' error texts.

use std::ffi::OsStr;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use mooli_resp::parse_integer;

/// The spelling of a setting whose value is a `T`.
pub(crate) trait Syntax<T>: Send + Sync + 'static {
    /// Whether a file may give the value as several words.
    const IS_LIST: bool = false;

    /// Updates `value` from `text`, or leaves it alone and says what is wrong.
    fn parse(&self, text: &[u8], value: &mut T) -> Result<(), String>;

    /// The value as `CONFIG GET` reports it, which `parse` reads back.
    fn show(&self, value: &T) -> Vec<u8>;

    /// What may be written, in Markdown.
    fn describe(&self) -> String;
}

pub(crate) const INT_MAX: i128 = i32::MAX as i128;
pub(crate) const LONG_MAX: i128 = i64::MAX as i128;
pub(crate) const MB: i128 = 1 << 20;

/// Reads a size such as `100`, `1k` (1000) or `1kb` (1024).
pub(crate) fn size_bytes(text: &[u8]) -> Option<u64> {
    let (digits, unit) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    let factor = match unit.to_ascii_lowercase().as_slice() {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"kb" => 1 << 10,
        b"m" => 1_000_000,
        b"mb" => 1 << 20,
        b"g" => 1_000_000_000,
        b"gb" => 1 << 30,
        _ => return None,
    };
    str::from_utf8(digits).ok()?.parse::<u64>().ok()?.checked_mul(factor)
}

fn within<T: TryFrom<i128>>(number: i128, range: &RangeInclusive<i128>) -> Result<T, String> {
    T::try_from(number).ok().filter(|_| range.contains(&number)).ok_or_else(|| {
        format!("argument must be between {} and {} inclusive", range.start(), range.end())
    })
}

fn describe_range(range: &RangeInclusive<i128>) -> String {
    if *range.end() >= INT_MAX {
        format!("{} or more", range.start())
    } else {
        format!("{} to {}", range.start(), range.end())
    }
}

pub(crate) fn shown(value: impl Display) -> Vec<u8> {
    value.to_string().into_bytes()
}

pub(crate) struct YesNo;

impl Syntax<bool> for YesNo {
    fn parse(&self, text: &[u8], value: &mut bool) -> Result<(), String> {
        *value = match text.to_ascii_lowercase().as_slice() {
            b"yes" => true,
            b"no" => false,
            _ => return Err("argument must be 'yes' or 'no'".into()),
        };
        Ok(())
    }

    fn show(&self, value: &bool) -> Vec<u8> {
        shown(if *value { "yes" } else { "no" })
    }

    fn describe(&self) -> String {
        "`yes`, `no`".into()
    }
}

pub(crate) struct Integer(pub RangeInclusive<i128>);

impl Integer {
    fn read<T: TryFrom<i128>>(text: &[u8], range: &RangeInclusive<i128>) -> Result<T, String> {
        within(
            parse_integer(text).ok_or("argument couldn't be parsed into an integer")?.into(),
            range,
        )
    }
}

impl<T: TryFrom<i128> + Display> Syntax<T> for Integer {
    fn parse(&self, text: &[u8], value: &mut T) -> Result<(), String> {
        *value = Self::read(text, &self.0)?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        shown(value)
    }

    fn describe(&self) -> String {
        describe_range(&self.0)
    }
}

pub(crate) struct Size(pub RangeInclusive<i128>);

impl<T: TryFrom<i128> + Display> Syntax<T> for Size {
    fn parse(&self, text: &[u8], value: &mut T) -> Result<(), String> {
        let size = size_bytes(text).ok_or("argument must be a memory value")?;
        *value = within(size.into(), &self.0)?;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        shown(value)
    }

    fn describe(&self) -> String {
        match self.0.start() {
            0 => "size".into(),
            least => format!("size, {least} or more"),
        }
    }
}

pub(crate) struct Seconds;

impl Syntax<Duration> for Seconds {
    fn parse(&self, text: &[u8], value: &mut Duration) -> Result<(), String> {
        *value = Duration::from_secs(Integer::read(text, &(0..=INT_MAX))?);
        Ok(())
    }

    fn show(&self, value: &Duration) -> Vec<u8> {
        shown(value.as_secs())
    }

    fn describe(&self) -> String {
        "seconds".into()
    }
}

/// Like [`Seconds`], but not zero.
pub(crate) struct SomeSeconds;

impl Syntax<Duration> for SomeSeconds {
    fn parse(&self, text: &[u8], value: &mut Duration) -> Result<(), String> {
        *value = Duration::from_secs(Integer::read(text, &(1..=INT_MAX))?);
        Ok(())
    }

    fn show(&self, value: &Duration) -> Vec<u8> {
        Seconds.show(value)
    }

    fn describe(&self) -> String {
        "seconds, 1 or more".into()
    }
}

pub(crate) struct Milliseconds;

impl Syntax<Duration> for Milliseconds {
    fn parse(&self, text: &[u8], value: &mut Duration) -> Result<(), String> {
        *value = Duration::from_millis(Integer::read(text, &(0..=LONG_MAX))?);
        Ok(())
    }

    fn show(&self, value: &Duration) -> Vec<u8> {
        shown(value.as_millis())
    }

    fn describe(&self) -> String {
        "milliseconds".into()
    }
}

/// Microseconds, or -1 for none.
pub(crate) struct Microseconds;

impl Syntax<Option<Duration>> for Microseconds {
    fn parse(&self, text: &[u8], value: &mut Option<Duration>) -> Result<(), String> {
        let micros: i64 = Integer::read(text, &(-1..=LONG_MAX))?;
        *value = micros.try_into().ok().map(Duration::from_micros);
        Ok(())
    }

    fn show(&self, value: &Option<Duration>) -> Vec<u8> {
        value.map_or_else(|| shown(-1), |duration| shown(duration.as_micros()))
    }

    fn describe(&self) -> String {
        "microseconds, or -1".into()
    }
}

pub(crate) struct FileMode;

impl Syntax<u32> for FileMode {
    fn parse(&self, text: &[u8], value: &mut u32) -> Result<(), String> {
        let mode = u32::from_str_radix(&String::from_utf8_lossy(text), 8)
            .map_err(|_| "argument couldn't be parsed as an octal number")?;
        if mode > 0o777 {
            return Err("argument must be between 0 and 777 inclusive".into());
        }
        *value = mode;
        Ok(())
    }

    fn show(&self, value: &u32) -> Vec<u8> {
        shown(format_args!("{value:o}"))
    }

    fn describe(&self) -> String {
        "octal mode".into()
    }
}

/// A host name or address, or nothing.
pub(crate) struct Label;

impl Syntax<String> for Label {
    fn parse(&self, text: &[u8], value: &mut String) -> Result<(), String> {
        if text.len() > 255 {
            return Err("Hostnames must be less than 256 characters".into());
        }
        if !text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-.:".contains(byte)) {
            return Err(
                "Hostnames may only contain alphanumeric characters, hyphens or dots".into()
            );
        }
        *value = String::from_utf8_lossy(text).into_owned();
        Ok(())
    }

    fn show(&self, value: &String) -> Vec<u8> {
        value.clone().into()
    }

    fn describe(&self) -> String {
        "host".into()
    }
}

/// Any bytes.
pub(crate) struct Text;

impl Syntax<Vec<u8>> for Text {
    fn parse(&self, text: &[u8], value: &mut Vec<u8>) -> Result<(), String> {
        *value = text.to_vec();
        Ok(())
    }

    fn show(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }

    fn describe(&self) -> String {
        "text".into()
    }
}

/// Any bytes, which a file may give as several words.
pub(crate) struct Phrase;

impl Syntax<Vec<u8>> for Phrase {
    const IS_LIST: bool = true;

    fn parse(&self, text: &[u8], value: &mut Vec<u8>) -> Result<(), String> {
        Text.parse(text, value)
    }

    fn show(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }

    fn describe(&self) -> String {
        "words".into()
    }
}

/// A path, or the empty text for none.
pub(crate) struct OptionalPath;

impl Syntax<Option<PathBuf>> for OptionalPath {
    fn parse(&self, text: &[u8], value: &mut Option<PathBuf>) -> Result<(), String> {
        *value = (!text.is_empty()).then(|| OsStr::from_bytes(text).into());
        Ok(())
    }

    fn show(&self, value: &Option<PathBuf>) -> Vec<u8> {
        value.as_ref().map(|path| path.as_os_str().as_bytes().to_vec()).unwrap_or_default()
    }

    fn describe(&self) -> String {
        "path".into()
    }
}

/// A directory that exists. As with `cd`, a relative path starts from the previous value.
pub(crate) struct Directory;

impl Syntax<PathBuf> for Directory {
    fn parse(&self, text: &[u8], value: &mut PathBuf) -> Result<(), String> {
        if text.is_empty() {
            return Err("dir can't be empty".into());
        }
        let path = value.join(OsStr::from_bytes(text)).canonicalize().map_err(|e| e.to_string())?;
        if !path.is_dir() {
            return Err("Not a directory".into());
        }
        *value = path;
        Ok(())
    }

    fn show(&self, value: &PathBuf) -> Vec<u8> {
        value.as_os_str().as_bytes().to_vec()
    }

    fn describe(&self) -> String {
        "path".into()
    }
}

/// A name within `dir`. It holds the setting's name, which Redis puts in its errors.
pub(crate) struct FileName(pub &'static str);

impl Syntax<String> for FileName {
    fn parse(&self, text: &[u8], value: &mut String) -> Result<(), String> {
        let name = str::from_utf8(text).map_err(|_| format!("{} must be UTF-8", self.0))?;
        if name.is_empty() {
            return Err(format!("{} can't be empty", self.0));
        }
        if name.contains(['/', '\\', '\0']) || matches!(name, "." | "..") {
            return Err(format!("{} can't be a path, just a filename", self.0));
        }
        *value = name.into();
        Ok(())
    }

    fn show(&self, value: &String) -> Vec<u8> {
        shown(value)
    }

    fn describe(&self) -> String {
        "file name".into()
    }
}

/// One of some words, each of which stands for a value.
pub(crate) struct OneOf<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq + Sync> Syntax<T> for OneOf<T> {
    fn parse(&self, text: &[u8], value: &mut T) -> Result<(), String> {
        *value = self.0[position(self.0.iter().map(|(word, _)| *word), text)?].1;
        Ok(())
    }

    fn show(&self, value: &T) -> Vec<u8> {
        self.0
            .iter()
            .find(|(_, meaning)| meaning == value)
            .map(|(w, _)| shown(w))
            .unwrap_or_default()
    }

    fn describe(&self) -> String {
        describe_words(self.0.iter().map(|(word, _)| *word))
    }
}

/// One of some words.
pub(crate) struct Word(pub &'static [&'static str]);

impl Syntax<&'static str> for Word {
    fn parse(&self, text: &[u8], value: &mut &'static str) -> Result<(), String> {
        *value = self.0[position(self.0.iter().copied(), text)?];
        Ok(())
    }

    fn show(&self, value: &&'static str) -> Vec<u8> {
        shown(value)
    }

    fn describe(&self) -> String {
        describe_words(self.0.iter().copied())
    }
}

fn position<'a>(
    words: impl Iterator<Item = &'a str> + Clone,
    text: &[u8],
) -> Result<usize, String> {
    words.clone().position(|word| word.as_bytes().eq_ignore_ascii_case(text)).ok_or_else(|| {
        format!("argument(s) must be one of the following: {}", Vec::from_iter(words).join(", "))
    })
}

fn describe_words<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
