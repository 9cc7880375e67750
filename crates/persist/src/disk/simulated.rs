//! A disk in memory that fills up, fails at a chosen step and loses power.
//!
//! A power cut keeps what was synced. Each other sector keeps any one of the
//! contents it has had since, each file any one of its sizes, and each change to
//! the directory is kept or lost by itself.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::{Access, Disk, DiskFile};

const SECTOR_BYTES: usize = 512;
/// Reserving grows a file by at most this much, which keeps the tests quick.
const RESERVE_BYTES: usize = 1500;

/// A name that goes and one that comes, at once.
type Change = (Option<String>, Option<(String, usize)>);

#[derive(Clone, Default)]
pub(crate) struct SimulatedDisk(Arc<Mutex<State>>);

#[derive(Clone, Default)]
struct State {
    /// For each file: its synced contents, then each later state.
    files: Vec<Vec<Vec<u8>>>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Those made to the directory since it was synced.
    changes: Vec<Change>,
    steps: u64,
    failing: std::ops::Range<u64>,
    full: bool,
}

impl State {
    fn step(&mut self) -> io::Result<()> {
        self.steps += 1;
        if self.failing.contains(&self.steps) { Err(io::Error::other("simulated")) } else { Ok(()) }
    }

    fn contents(&self, file: usize) -> &Vec<u8> {
        self.files[file].last().unwrap()
    }

    fn change(&mut self, file: usize, change: impl FnOnce(&mut Vec<u8>)) {
        let mut contents = self.contents(file).clone();
        change(&mut contents);
        self.files[file].push(contents);
    }

    fn relink(&mut self, gone: Option<&str>, come: Option<(&str, usize)>) {
        let change = (gone.map(String::from), come.map(|(name, file)| (name.into(), file)));
        apply(&mut self.names, &change);
        self.changes.push(change);
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into())
    }
}

fn apply(names: &mut BTreeMap<String, usize>, change: &Change) {
    change.0.iter().for_each(|gone| _ = names.remove(gone));
    names.extend(change.1.clone());
}

impl SimulatedDisk {
    /// Makes the changes with these numbers fail, counting from 1. A failing write is half done.
    pub fn fail_steps(&self, steps: std::ops::Range<u64>) {
        self.0.lock().failing = steps;
    }

    pub fn steps(&self) -> u64 {
        self.0.lock().steps
    }

    /// A full disk lets no file grow.
    pub fn set_full(&self, full: bool) {
        self.0.lock().full = full;
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        let state = self.0.lock();
        state.contents(state.find(name).unwrap()).clone()
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        self.open(name, Access::Create).unwrap().write_at(0, bytes, &[]).unwrap();
    }

    /// The disk as a killed process leaves it: whole, but no more synced than it was.
    pub fn after_kill(&self) -> Self {
        Self(Arc::new(Mutex::new(State { steps: 0, failing: 0..0, ..self.0.lock().clone() })))
    }

    pub fn after_power_cut(&self, rng: &mut fastrand::Rng) -> Self {
        let state = self.0.lock();
        let mut names = state.synced_names.clone();
        state.changes.iter().filter(|_| rng.bool()).for_each(|change| apply(&mut names, change));
        let mut survivor = |states: &Vec<Vec<u8>>| {
            let mut contents = vec![0; rng.choice(states).unwrap().len()];
            for (index, sector) in contents.chunks_mut(SECTOR_BYTES).enumerate() {
                let kept = rng.choice(states).unwrap().iter().skip(index * SECTOR_BYTES);
                sector.iter_mut().zip(kept).for_each(|(byte, kept)| *byte = *kept);
            }
            vec![contents]
        };
        let files = state.files.iter().map(&mut survivor).collect();
        let state = State { files, synced_names: names.clone(), names, ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }
}

impl Disk for SimulatedDisk {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn open(&self, name: &str, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.0.lock();
        if access == Access::Create {
            state.step()?;
            match state.find(name) {
                Ok(file) => state.change(file, Vec::clear),
                Err(_) => {
                    let file = state.files.len();
                    state.files.push(vec![Vec::new()]);
                    state.relink(None, Some((name, file)));
                }
            }
        }
        Ok(Box::new(SimulatedFile(self.clone(), state.find(name)?)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        let file = state.find(from)?;
        state.step().map(|()| state.relink(Some(from), Some((to, file))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.find(name)?;
        state.step().map(|()| state.relink(Some(name), None))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.lock();
        state.step()?;
        state.synced_names = state.names.clone();
        state.changes.clear();
        Ok(())
    }
}

struct SimulatedFile(SimulatedDisk, usize);

impl SimulatedFile {
    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.0.0.lock()
    }
}

impl DiskFile for SimulatedFile {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.state().contents(self.1).len() as u64)
    }

    fn modified(&self) -> io::Result<SystemTime> {
        Ok(SystemTime::UNIX_EPOCH)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let state = self.state();
        io::Read::read(&mut state.contents(self.1).get(offset as usize..).unwrap_or(&[]), buffer)
    }

    fn write_at(&self, offset: u64, head: &[u8], body: &[u8]) -> io::Result<()> {
        let (mut state, mut bytes, start) = (self.state(), [head, body].concat(), offset as usize);
        let mut outcome = state.step().inspect_err(|_| bytes.truncate(bytes.len() / 2));
        let room = state.contents(self.1).len().saturating_sub(start);
        if state.full && bytes.len() > room {
            bytes.truncate(room);
            outcome = Err(ErrorKind::StorageFull.into());
        }
        state.change(self.1, |contents| {
            contents.resize(contents.len().max(start + bytes.len()), 0);
            contents[start..][..bytes.len()].copy_from_slice(&bytes);
        });
        outcome
    }

    fn reserve(&self, size_bytes: u64) -> io::Result<()> {
        let mut state = self.state();
        state.step()?;
        if state.full {
            return Err(ErrorKind::StorageFull.into());
        }
        let len = state.contents(self.1).len();
        let grown = (size_bytes as usize).clamp(len, len + RESERVE_BYTES);
        state.change(self.1, |contents| contents.resize(grown, 0));
        Ok(())
    }

    fn truncate(&self, size_bytes: u64) -> io::Result<()> {
        let mut state = self.state();
        state.step()?;
        state.change(self.1, |contents| contents.resize(size_bytes as usize, 0));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.state();
        state.step()?;
        state.files[self.1] = vec![state.contents(self.1).clone()];
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(true)
    }
}
