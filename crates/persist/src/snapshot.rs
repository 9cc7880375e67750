//! Loads a snapshot on every core, and says where it stands in the log.

use std::io::Read;
use std::num::NonZero;
use std::thread;

use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;
use mooli_rdb::{Batch, Fault, Metadata, Reader, Version};
use parking_lot::Mutex;

use crate::disk::File;
use crate::error::{Error, Result};
use crate::log::{HistoryId, Mark};

const MIN_BYTES_PER_THREAD: u64 = 512 << 10;
/// Enough for the target to overlap their cache misses.
const RECORDS_PER_INSERT: usize = 256;

/// The auxiliary fields that mooli reads.
pub(crate) mod aux {
    pub const CREATED: &str = "ctime";
    pub const MOOLI_VERSION: &str = "mooli-ver";
    pub const HISTORY: &str = "mooli-history";
    pub const POSITION: &str = "mooli-position";
    /// No fencing token given so far is greater.
    pub const FENCE: &str = "mooli-fence";
    /// The fingerprint of the Redis append-only files that this data set has superseded.
    pub const SUPERSEDES: &str = "mooli-supersedes";
}

/// Where loaded data goes.
pub(crate) trait Target: Sync {
    fn limits(&self) -> NodeLimits;
    /// Takes all of `records`, or names one that cannot be taken and says why.
    fn insert(&self, database: u64, records: &mut Vec<Record>) -> Result<(), (Record, Fault)>;
    /// Called on several threads at once when the checksum has matched. Fails with a repeated key.
    fn index(&self) -> Result<(), Record> {
        Ok(())
    }
    /// Hears the bound on the fencing tokens that the snapshot's server had given.
    fn raise_token_floor(&self, _floor: u64) {}
    /// Called last, with the snapshot's function libraries.
    fn complete(&self, functions: &[Vec<u8>]) -> Result<(), String>;
    /// Reports that `bytes` more of the files have been read.
    fn advance(&self, bytes: u64);
}

pub(crate) struct Loaded {
    pub version: Version,
    pub metadata: Metadata,
    pub checksum: u64,
    pub size_bytes: u64,
}

pub(crate) fn mark(metadata: &Metadata) -> Option<Mark> {
    let history = u128::from_str_radix(text(metadata, aux::HISTORY)?, 16).ok()?;
    let position = text(metadata, aux::POSITION)?.parse().ok()?;
    Some(Mark { history: HistoryId(history), position })
}

pub(crate) fn text<'a>(metadata: &'a Metadata, name: &str) -> Option<&'a str> {
    str::from_utf8(metadata.aux(name)?).ok()
}

/// The auxiliary fields at the start of `file`, before its checksum is known.
pub(crate) fn peek(file: &File) -> Result<Metadata> {
    let mut reader = Reader::new(file.reader(0)).map_err(|error| explain(file, error))?;
    reader.fill(&mut Batch::default()).map_err(|error| explain(file, error))?;
    Ok(reader.metadata)
}

pub(crate) fn load(file: &File, target: &impl Target) -> Result<Loaded> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = cores.min((file.size_bytes()? / MIN_BYTES_PER_THREAD) as usize);
    let loaded = read(file.reader(0), threads, target).map_err(|error| explain(file, error))?;
    index(threads, target).map_err(|problem| file.unusable(0, problem))?;
    complete(&loaded.metadata, target).map_err(|problem| file.unusable(0, problem))?;
    Ok(loaded)
}

/// Puts what has been read and indexed into service.
pub(crate) fn complete(metadata: &Metadata, target: &impl Target) -> Result<(), String> {
    if let Some(floor) = text(metadata, aux::FENCE).and_then(|digits| digits.parse().ok()) {
        target.raise_token_floor(floor);
    }
    target.complete(&metadata.functions)
}

/// Builds the tables of what has been [`read`].
pub(crate) fn index(threads: usize, target: &impl Target) -> Result<(), String> {
    let outcome = on_threads(threads, || target.index()).into_iter().collect::<Result<(), _>>();
    outcome.map_err(|record| format!("the key \"{}\" is repeated", record.key().escape_ascii()))
}

/// Runs `work` on this thread and as many others as make up `threads`.
fn on_threads<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(&work)).collect();
        let joined = others.into_iter().map(|other| other.join().expect("loading does not panic"));
        [work()].into_iter().chain(joined).collect()
    })
}

struct Shared<R> {
    reader: Reader<R>,
    failed: bool,
}

pub(crate) fn read(
    source: impl Read + Send,
    threads: usize,
    target: &impl Target,
) -> Result<Loaded, mooli_rdb::Error> {
    let shared = Mutex::new(Shared { reader: Reader::new(source)?, failed: false });
    let work = || load_batches(&shared, target).inspect_err(|_| shared.lock().failed = true).err();
    // Threads fail in any order, and the earliest fault is the one to report.
    let failure = on_threads(threads, work).into_iter().flatten().min_by_key(|error| match error {
        mooli_rdb::Error::Io(_) => 0,
        mooli_rdb::Error::Rejected { offset, .. } => *offset,
    });
    let reader = shared.into_inner().reader;
    let (version, checksum, size_bytes) = (reader.version(), reader.checksum(), reader.offset());
    failure.map_or(Ok(Loaded { version, checksum, size_bytes, metadata: reader.metadata }), Err)
}

fn load_batches(
    shared: &Mutex<Shared<impl Read>>,
    target: &impl Target,
) -> Result<(), mooli_rdb::Error> {
    let (mut batch, limits) = (Batch::default(), target.limits());
    let (mut database, mut records) = (0, Vec::new());
    loop {
        let offset = {
            let Shared { reader, failed } = &mut *shared.lock();
            let offset = reader.offset();
            if *failed || !reader.fill(&mut batch).inspect_err(|_| *failed = true)? {
                return Ok(());
            }
            target.advance(reader.offset() - offset);
            offset
        };
        let insert =
            |database, records: &mut Vec<Record>| {
                target.insert(database, records).map_err(|(record, fault)| {
                    mooli_rdb::Error::Rejected { offset, key: Some(record.key().into()), fault }
                })
            };
        batch.decode(limits, |entry| {
            if entry.database != database || records.len() == RECORDS_PER_INSERT {
                insert(std::mem::replace(&mut database, entry.database), &mut records)?;
            }
            records.push(entry.record);
            Ok(())
        })?;
        insert(database, &mut records)?;
    }
}

fn explain(file: &File, error: mooli_rdb::Error) -> Error {
    match error {
        mooli_rdb::Error::Io(source) => file.error(source),
        mooli_rdb::Error::Rejected { offset, ref fault, .. } => match fault {
            Fault::Unsupported(_) | Fault::Version(_) => file.unusable(offset, &error),
            _ => file.damaged(offset, &error),
        },
    }
}
