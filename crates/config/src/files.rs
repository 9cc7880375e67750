//! Reading and replacing the small text files that hold settings and users.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Reads a configuration or ACL file.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read_text(File::open(path)?)
}

pub(crate) fn read_text(source: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    if source.take(MAX_FILE_BYTES + 1).read_to_end(&mut text)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MB", MAX_FILE_BYTES >> 20)));
    }
    if text.contains(&0) {
        return Err(io::Error::other("it holds zero bytes; if it is UTF-16, save it as UTF-8"));
    }
    Ok(text)
}

/// Replaces a file's contents so that a crash leaves the old or the new. The file keeps its
/// permissions and a link to it stays a link; a new file is private to its owner.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    draft.write_all(contents)?;
    if let Ok(metadata) = path.metadata() {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(directory)?.sync_all()
}
