//! Reads the user's text, leaving out the byte order mark that some editors put before it.

use std::io::{self, BufRead, StdinLock};
use std::path::Path;

use anyhow::{Context, Result};

const MARK: &[u8] = "\u{feff}".as_bytes();

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let text = std::fs::read(path).with_context(|| unreadable(path))?;
    Ok(text.strip_prefix(MARK).unwrap_or(&text).to_vec())
}

pub fn unreadable(path: &Path) -> String {
    format!("could not read {}", path.display())
}

pub fn standard_input() -> io::Result<StdinLock<'static>> {
    let mut input = io::stdin().lock();
    if input.fill_buf()?.starts_with(MARK) {
        input.consume(MARK.len());
    }
    Ok(input)
}
