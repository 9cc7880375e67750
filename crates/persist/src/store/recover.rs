//! Works out which files belong together, and loads them. Nothing here writes.

use mooli_rdb::Metadata;

use super::{Link, Location};
use crate::disk::{Access, File};
use crate::error::{Error, Result};
use crate::import::AppendOnlyFiles;
use crate::log::{Ending, Origin, Segment};
use crate::replay::Apply;
use crate::snapshot::{self, Loaded, Target, aux};

const TORN: &str = "the last write is unfinished and `aof-load-truncated` is `no`";

/// What was loaded, and what has to be tidied before the log can go on.
pub(crate) struct Recovered {
    pub(super) chain: Vec<Link>,
    /// The chain is the segment that still has its provisional name.
    pub(super) adopt_next: bool,
    pub(super) obsolete: Vec<u64>,
    /// Where the chain's last segment ends, if it has no seal.
    pub(super) unsealed: Option<u64>,
    /// What a new segment would follow.
    pub(super) origin: Origin,
    pub(super) supersedes: Option<String>,
    pub(super) snapshot_bytes: u64,
    /// The size of the effects that were replayed, and so are in no snapshot.
    pub replayed_bytes: u64,
    pub torn_bytes: u64,
    /// The snapshot's, unless it was one of Redis' append-only files.
    pub metadata: Metadata,
}

impl Recovered {
    pub fn segments(&self) -> usize {
        self.chain.len()
    }
}

/// Loads the data set at `location`. `announce` is told how many bytes that will take.
pub(crate) fn recover(
    location: &Location,
    target: &impl Target,
    apply: Apply,
    announce: impl FnOnce(u64),
) -> Result<Recovered> {
    let Location { directory, names, .. } = location;
    let dump = directory.open_if_present(&names.snapshot)?;
    let mut segments = Vec::new();
    for sequence in names.sequences(directory)? {
        let file = directory.open(&names.segment(sequence), Access::Read)?;
        segments.push((sequence, Segment::open(file)?));
    }
    let foreign = AppendOnlyFiles::find(directory, &location.append_folder, &location.append_name)?;
    let mut recovered = Recovered {
        chain: Vec::new(),
        adopt_next: false,
        obsolete: segments.iter().map(|(sequence, _)| *sequence).collect(),
        unsealed: None,
        origin: Origin::Empty,
        supersedes: foreign.as_ref().map(AppendOnlyFiles::fingerprint).transpose()?,
        snapshot_bytes: 0,
        replayed_bytes: 0,
        torn_bytes: 0,
        metadata: Metadata::default(),
    };

    if let Some(foreign) = &foreign
        && should_import(location, foreign, dump.as_ref(), &segments)?
    {
        tracing::info!("Loading the append-only files from {}", foreign.first().path.display());
        announce(foreign.size_bytes()?);
        let torn_bytes = foreign.load(target, apply)?;
        if torn_bytes > 0 && !location.load_truncated {
            return Err(Error::Conflict(format!("in the append-only files, {TORN}")));
        }
        return Ok(Recovered { origin: Origin::Memory, torn_bytes, ..recovered });
    }

    let files = dump.iter().chain(segments.iter().map(|(_, segment)| &segment.file));
    announce(files.map(File::size_bytes).sum::<Result<_>>()?);
    let loaded = dump.as_ref().map(|file| snapshot::load(file, target)).transpose()?;
    if let Some(Loaded { checksum, size_bytes, .. }) = loaded {
        (recovered.origin, recovered.snapshot_bytes) = (Origin::Snapshot { checksum }, size_bytes);
    }

    let mark = loaded.as_ref().and_then(|loaded| snapshot::mark(&loaded.metadata));
    recovered.metadata = loaded.map(|loaded| loaded.metadata).unwrap_or_default();
    let marked = |segment: &Segment| mark.filter(|mark| mark.history == segment.header.history);
    let next = directory.open_if_present(&names.next_segment())?.map(Segment::open);
    match next {
        Some(Ok(segment)) if marked(&segment).is_some() => {
            recovered.adopt_next = true;
            segments = vec![(0, segment)];
        }
        Some(Ok(segment)) if segment.holds_writes()? => tracing::warn!(
            "The server stopped while the log was being switched on, so {} cannot be used",
            segment.file.path.display()
        ),
        Some(Err(error @ Error::Io { .. })) => return Err(error),
        _ => {}
    }

    let first = (segments.iter().position(|(_, segment)| marked(segment).is_some()))
        .or_else(|| segments.iter().position(|(_, found)| found.header.origin == recovered.origin));
    match first {
        Some(first) => {
            let skip = marked(&segments[first].1).map_or(0, |mark| mark.position);
            replay_chain(&segments[first..], skip, target, apply, &mut recovered)?;
            if let Some(offset) = recovered.unsealed
                && recovered.torn_bytes > 0
                && !location.load_truncated
            {
                return Err(segments[first + recovered.segments() - 1]
                    .1
                    .file
                    .damaged(offset, TORN));
            }
        }
        None if holds_writes(&segments)? => return Err(mismatch(location, dump.is_some())),
        None => {}
    }
    Ok(recovered)
}

fn holds_writes(segments: &[(u64, Segment)]) -> Result<bool> {
    segments.iter().try_fold(false, |found, (_, segment)| Ok(found || segment.holds_writes()?))
}

fn mismatch(Location { directory, names, .. }: &Location, has_dump: bool) -> Error {
    let (dump, log) = (directory.path(&names.snapshot), directory.path(&names.all_segments()));
    let (dump, log) = (dump.display(), log.display());
    let (problem, without_log) = match has_dump {
        true => {
            (format!("{dump} is not the snapshot that the log {log} follows"), "from the snapshot")
        }
        false => (format!("the log {log} follows a snapshot, but {dump} is missing"), "empty"),
    };
    Error::Conflict(format!(
        "{problem}. To start {without_log} and give up the writes in the log, move {log} away. \
         To keep those writes, put back the snapshot that was there before"
    ))
}

/// Chooses between Redis' append-only files and everything else in the directory.
fn should_import(
    location: &Location,
    foreign: &AppendOnlyFiles,
    dump: Option<&File>,
    segments: &[(u64, Segment)],
) -> Result<bool> {
    let foreign_path = foreign.first().path.display();
    let metadata = dump.map(snapshot::peek).transpose()?.unwrap_or_default();
    let import = match dump {
        Some(dump) if metadata.aux(aux::MOOLI_VERSION).is_some() => {
            if snapshot::text(&metadata, aux::SUPERSEDES) == Some(&foreign.fingerprint()?) {
                return Ok(false);
            }
            return Err(Error::Conflict(format!(
                "{} was saved by mooli and does not include {foreign_path}, which Redis or Valkey \
                 wrote. To start from the snapshot, move the append-only files away. To start \
                 from them, move {}* away",
                dump.path.display(),
                dump.path.display(),
            )));
        }
        None if holds_writes(segments)? => {
            let log = location.directory.path(&location.names.all_segments());
            return Err(Error::Conflict(format!(
                "both the log {} and {foreign_path}, which Redis or Valkey wrote, hold data. \
                 Move away the one that you do not want",
                log.display()
            )));
        }
        None => return Ok(true),
        Some(_) if holds_writes(segments)? => false,
        Some(_) => match (location.append_only, snapshot::text(&metadata, aux::CREATED)) {
            (Some(chosen), _) => chosen,
            (None, created) => {
                !foreign.ended_before(created.and_then(|time| time.parse().ok()).unwrap_or(0))?
            }
        },
    };
    let dump_path = location.directory.path(&location.names.snapshot);
    tracing::warn!(
        "Found both {} and {foreign_path}; using the {}. `appendonly yes` chooses the append-only \
         files, `appendonly no` the snapshot, and otherwise the newer is taken",
        dump_path.display(),
        if import { "append-only files" } else { "snapshot" },
    );
    Ok(import)
}

/// Replays `segments`, leaving out the first `skip` bytes of the first one's effects.
fn replay_chain(
    segments: &[(u64, Segment)],
    mut skip: u64,
    target: &impl Target,
    apply: Apply,
    recovered: &mut Recovered,
) -> Result<()> {
    for pair in segments.windows(2) {
        let (earlier, later) = (&pair[0].1, &pair[1].1);
        if later.header.origin != Origin::Segment(earlier.header.history) {
            let problem = format!("it does not follow {}", earlier.file.path.display());
            return Err(later.file.damaged(0, problem));
        }
    }
    for (index, (sequence, segment)) in segments.iter().enumerate() {
        let Ending { offset, sealed, torn_bytes } = segment.frames(|offset, payload| {
            target.advance(payload.len() as u64);
            let skipped = skip.min(payload.len() as u64);
            skip -= skipped;
            recovered.replayed_bytes += payload.len() as u64 - skipped;
            segment.replay(offset + skipped, &payload[skipped as usize..], apply)
        })?;
        skip = 0;
        let history = segment.header.history;
        recovered.chain.push(Link { sequence: *sequence, history, size_bytes: offset });
        recovered.obsolete.retain(|obsolete| obsolete != sequence);
        recovered.origin = Origin::Segment(history);
        if !sealed {
            // Later segments can only hold writes that were no more synced than this tail.
            for (_, later) in &segments[index + 1..] {
                if later.was_synced()? {
                    return Err(segment.file.damaged(offset, "the rest of the segment is missing"));
                }
            }
            (recovered.unsealed, recovered.torn_bytes) = (Some(offset), torn_bytes);
            break;
        }
    }
    Ok(())
}
