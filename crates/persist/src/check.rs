//! `mooli check`: verifies files with the code that start-up uses, and salvages them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;
use mooli_rdb::Fault;
use parking_lot::Mutex;

use crate::disk::{Access, Directory, Disk, File, RealDisk};
use crate::error::{Error, Result};
use crate::log::{MAGIC, Segment};
use crate::names::Names;
use crate::replay::{Failure, Run};
use crate::snapshot::{self, Target};
use crate::store::{Location, recover};

const COPY_BYTES: u64 = 1 << 20;

#[derive(Default)]
struct Census {
    /// By database and type.
    keys: Mutex<BTreeMap<(u64, &'static str), u64>>,
    libraries: Mutex<usize>,
}

impl Target for Census {
    fn limits(&self) -> NodeLimits {
        NodeLimits::default()
    }

    fn insert(&self, database: u64, records: &mut Vec<Record>) -> Result<(), (Record, Fault)> {
        let mut keys = self.keys.lock();
        records
            .drain(..)
            .for_each(|record| *keys.entry((database, record.kind().name())).or_default() += 1);
        Ok(())
    }

    fn complete(&self, sources: &[Vec<u8>]) -> Result<(), String> {
        *self.libraries.lock() += sources.len();
        Ok(())
    }

    fn advance(&self, _bytes: u64) {}
}

impl Census {
    fn lines(self) -> Vec<String> {
        let keys = self.keys.into_inner();
        let mut lines = vec![format!("keys in the snapshot: {}", keys.values().sum::<u64>())];
        let line = |((database, kind), count)| format!("  db {database}, {kind}: {count}");
        lines.extend(keys.into_iter().map(line));
        lines.push(format!("function libraries in the snapshot: {}", self.libraries.into_inner()));
        lines
    }
}

fn counting(commands: &mut usize) -> impl FnMut(&Run) -> Result<(), Failure> {
    |run| {
        *commands +=
            run.commands().filter(|words| !words[0].eq_ignore_ascii_case(b"select")).count();
        Ok(())
    }
}

/// The directory that `path` is or is in, and the name of the file, if it is one.
fn split(path: &Path) -> (Arc<dyn Disk>, Option<String>) {
    let name = path.file_name().filter(|_| !path.is_dir());
    let parent = name.map_or(path, |_| path.parent().unwrap_or(path));
    let parent = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
    (Arc::new(RealDisk::new(parent.into())), name.map(|name| name.to_string_lossy().into_owned()))
}

/// Verifies a snapshot, a log segment or a whole directory, and describes what it holds.
pub fn check(path: &Path) -> Result<String> {
    let (disk, name) = split(path);
    check_on(disk, name.as_deref())
}

/// [`check`] for the file called `name` on any disk, or without a name, for the disk.
pub fn check_on(disk: Arc<dyn Disk>, name: Option<&str>) -> Result<String> {
    let directory = Directory(disk);
    let Some(name) = name else {
        return Ok(data_set(&Location::new(directory, "dump.rdb"))?.join("\n"));
    };
    let (file, set) = (directory.open(name, Access::Read)?, Names::of_segment(name));
    if set.is_none() && file.read(0, MAGIC.len() as u64)? != MAGIC {
        return Ok(snapshot_file(&file)?.join("\n"));
    }
    let lines = segment_file(file)?;
    if let Some((names, _)) = set
        && names.sequences(&directory)?.len() > 1
    {
        // A missing end or a missing neighbour only shows among the other segments.
        data_set(&Location::new(directory, &names.snapshot))?;
    }
    Ok(lines.join("\n"))
}

fn snapshot_file(file: &File) -> Result<Vec<String>> {
    let census = Census::default();
    let loaded = snapshot::load(file, &census)?;
    let (path, version) = (file.path.display(), loaded.version.number());
    let mut lines = vec![format!("{path}: a sound snapshot, RDB version {version}")];
    let aux = |(name, value): &(Vec<u8>, Vec<u8>)| {
        format!("{}: {}", name.escape_ascii(), value[..value.len().min(80)].escape_ascii())
    };
    lines.extend(loaded.metadata.aux.iter().map(aux));
    lines.extend(census.lines());
    Ok(lines)
}

fn segment_file(file: File) -> Result<Vec<String>> {
    let (segment, mut commands) = (Segment::open(file)?, 0);
    let ending = segment
        .frames(|offset, payload| segment.replay(offset, payload, &mut counting(&mut commands)))?;
    Ok(vec![
        format!("{}: a sound log segment", segment.file.path.display()),
        format!("history: {}", segment.header.history),
        format!("commands: {commands}"),
        format!("closed: {}", if ending.sealed { "yes" } else { "no" }),
        format!("bytes of an unfinished write: {}", ending.torn_bytes),
    ])
}

fn data_set(location: &Location) -> Result<Vec<String>> {
    let (census, mut commands, mut size_bytes) = (Census::default(), 0, 0);
    let recovered =
        recover(location, &census, &mut counting(&mut commands), |bytes| size_bytes = bytes)?;
    let path = location.directory.path("");
    if size_bytes == 0 {
        return Err(Error::Conflict(format!("{} holds no data files", path.display())));
    }
    let mut lines = vec![format!("{}: the files are sound and belong together", path.display())];
    lines.extend(census.lines());
    lines.push(format!("log segments: {}", recovered.segments()));
    lines.push(format!("commands after the snapshot: {commands}"));
    lines.push(format!("bytes of an unfinished write: {}", recovered.torn_bytes));
    Ok(lines)
}

/// Like [`check`], but replaces a damaged file with what precedes the damage.
/// The original, and any log that depends on the lost part, get the suffix `.damaged`.
pub fn salvage(path: &Path) -> Result<String> {
    let (disk, name) = split(path);
    let (damaged, offset, problem) = match check_on(disk.clone(), name.as_deref()) {
        Err(Error::Damaged { path, offset, problem }) => (path, offset, problem),
        outcome => return outcome,
    };
    let name = damaged.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let segment = Names::of_segment(&name);
    let location =
        Location::new(Directory(disk), segment.as_ref().map_or(&name, |s| &s.0.snapshot));
    let Location { directory, names, .. } = &location;
    let _lock = location.lock(false)?;
    let original = directory.open(&name, Access::Read)?;
    let is_log = segment.is_some() || original.read(0, MAGIC.len() as u64)? == MAGIC;
    if offset == 0 && !is_log {
        return Err(original.unusable(0, format!("{problem}, so nothing can be salvaged")));
    }

    let mut lines = vec![format!("{} is damaged at offset {offset}: {problem}", damaged.display())];
    let draft_name = names.unfinished_snapshot();
    if offset > 0 {
        // A snapshot's checksum of zero says, truthfully, that nothing vouches for it.
        let ending: &[u8] = if is_log { &[] } else { b"\xff\0\0\0\0\0\0\0\0" };
        copy_start(&original, offset, ending, &directory.open(&draft_name, Access::Create)?)?;
    }
    let first_dependent = segment.as_ref().map_or(0, |(_, sequence)| sequence + 1);
    let dependents = names.sequences(directory)?.into_iter().filter(|&n| n >= first_dependent);
    for name in dependents.rev().map(|sequence| names.segment(sequence)).chain([name.clone()]) {
        lines.push(format!("kept {name} as {}", set_aside(directory, &name)?));
    }
    if offset > 0 {
        directory.rename(&draft_name, &name)?;
        lines.push(format!("{name} now holds its first {offset} bytes"));
    }
    if !is_log {
        lines
            .push("warning: a snapshot has one checksum, so salvaged values are unverified".into());
    }
    Ok(lines.join("\n"))
}

fn copy_start(from: &File, len: u64, ending: &[u8], to: &File) -> Result<()> {
    for offset in (0..len).step_by(COPY_BYTES as usize) {
        to.write_at(offset, &from.read(offset, COPY_BYTES.min(len - offset))?)?;
    }
    to.write_at(len, ending)?;
    to.sync()
}

fn set_aside(directory: &Directory, name: &str) -> Result<String> {
    let (taken, mut aside) = (directory.list()?, format!("{name}.damaged"));
    while taken.contains(&aside) {
        aside += ".damaged";
    }
    directory.rename(name, &aside).map(|()| aside)
}
