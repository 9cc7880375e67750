//! `mooli check`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};

/// Verifies or salvages what `args` name, and returns the report.
pub fn check(args: &[OsString]) -> Result<String> {
    Ok(match args {
        [flag, path] | [path, flag] if flag == "--salvage" => {
            mooli_persist::salvage(Path::new(path))?
        }
        [path] if !path.as_encoded_bytes().starts_with(b"-") => {
            mooli_persist::check(Path::new(path))?
        }
        _ => bail!("usage: mooli check [--salvage] PATH"),
    })
}
