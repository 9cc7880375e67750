//! Reads the append-only files that Redis and Valkey leave. Nothing here changes them.

use std::io::Read;
use std::time::{Duration, SystemTime};

use crate::disk::{Access, Directory, File};
use crate::error::{Error, Result};
use crate::replay::{Apply, replay};
use crate::snapshot::{self, Target};

const READ_BYTES: usize = 1 << 20;
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// The base file and the increments, in order; before Redis 7, a single file.
pub(crate) struct AppendOnlyFiles(Vec<File>);

impl AppendOnlyFiles {
    /// `folder` and `name` are the settings `appenddirname` and `appendfilename`.
    pub fn find(directory: &Directory, folder: &str, name: &str) -> Result<Option<Self>> {
        let Some(manifest) = directory.open_if_present(&format!("{folder}/{name}.manifest"))?
        else {
            return Ok(directory.open_if_present(name)?.map(|file| Self(vec![file])));
        };
        let open = |name: &String| directory.open(&format!("{folder}/{name}"), Access::Read);
        let files: Vec<_> = listed(&manifest)?.iter().map(open).collect::<Result<_>>()?;
        Ok((!files.is_empty()).then_some(Self(files)))
    }

    pub fn first(&self) -> &File {
        &self.0[0]
    }

    pub fn size_bytes(&self) -> Result<u64> {
        self.0.iter().map(File::size_bytes).sum()
    }

    /// Changes when Redis writes to the files or rewrites them, but not when they are copied.
    pub fn fingerprint(&self) -> Result<String> {
        let mut sample = Vec::new();
        for file in &self.0 {
            sample.extend(file.read(file.size_bytes()?.saturating_sub(4096), 4096)?);
        }
        Ok(format!("{}-{:08x}", self.size_bytes()?, crc_fast::crc32_iscsi(&sample)))
    }

    /// Whether the last write certainly came before this Unix time.
    pub fn ended_before(&self, seconds: u64) -> Result<bool> {
        let mut latest = SystemTime::UNIX_EPOCH;
        for file in &self.0 {
            latest = latest.max(file.with(|file| file.modified())?);
        }
        let latest = latest.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Ok(latest + Duration::from_secs(1) < Duration::from_secs(seconds))
    }

    /// Returns the size of the unfinished write at the end, which is left out.
    pub fn load(&self, target: &impl Target, apply: Apply) -> Result<u64> {
        self.load_files(target, apply).map_err(|error| match error {
            // These files are not ours to salvage.
            Error::Damaged { path, offset, problem } => {
                let problem = format!("{problem}. The tool redis-check-aof may repair the file");
                Error::Unusable { path, offset, problem }
            }
            other => other,
        })
    }

    fn load_files(&self, target: &impl Target, apply: Apply) -> Result<u64> {
        let mut torn_bytes = 0;
        for (index, file) in self.0.iter().enumerate() {
            let preamble = file.read(0, 6)?;
            let start = match preamble.starts_with(b"REDIS") || preamble == b"VALKEY" {
                true => snapshot::load(file, target)?.size_bytes,
                false => 0,
            };
            let end = file.filled_bytes()?.max(start);
            let reached = replay_file(file, start, end, target, apply)?;
            if reached < end && index + 1 < self.0.len() {
                return Err(file.damaged(reached, "the file ends inside a command or transaction"));
            }
            torn_bytes = end - reached;
        }
        Ok(torn_bytes)
    }
}

/// Returns the offset at which the last whole transaction ends.
fn replay_file(
    file: &File,
    start: u64,
    end: u64,
    target: &impl Target,
    apply: Apply,
) -> Result<u64> {
    let mut source = file.reader(start).take(end - start);
    let (mut offset, mut bytes) = (start, Vec::new());
    loop {
        // A transaction that is larger than the buffer is parsed again as that doubles.
        let wanted = bytes.len().max(READ_BYTES) as u64;
        let got =
            source.by_ref().take(wanted).read_to_end(&mut bytes).map_err(|e| file.error(e))?;
        if got == 0 {
            return Ok(offset);
        }
        let done = replay(file, offset, &bytes, apply)?;
        bytes.drain(..done);
        offset += done as u64;
        target.advance(done as u64);
    }
}

/// The files that a manifest lists as current: the base, then the increments.
fn listed(manifest: &File) -> Result<Vec<String>> {
    let text = manifest.read(0, MAX_MANIFEST_BYTES)?;
    let (mut names, mut offset) = (Vec::new(), 0);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        if !line.starts_with(b"#") && !line.trim_ascii().is_empty() {
            match entry(line) {
                Some((name, b'b')) => names.insert(0, name),
                Some((name, b'i')) => names.push(name),
                Some((_, b'h')) => {}
                _ => return Err(manifest.unusable(offset, "the line does not describe a file")),
            }
        }
        offset += line.len() as u64;
    }
    Ok(names)
}

fn entry(line: &[u8]) -> Option<(String, u8)> {
    let words = mooli_resp::split_words(line)?;
    let value = |key: &[u8]| words.chunks_exact(2).find(|pair| pair[0] == key).map(|pair| &pair[1]);
    let name =
        String::from_utf8(value(b"file")?.clone()).ok().filter(|name| !name.contains('/'))?;
    Some((name, *value(b"type")?.first()?))
}
