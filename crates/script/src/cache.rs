//! Compiled scripts by SHA-1 digest.
//!
//! Scripts that arrive by EVAL are evicted, least recently used first, because some applications
//! generate a new text for every call. Those from SCRIPT LOAD stay until SCRIPT FLUSH.

use std::sync::Arc;

use foldhash::HashMap;

use crate::limits::MAX_EVAL_SCRIPTS;
use crate::machine::{Code, Machine};
use crate::shebang::{self, Flags};

/// In lower-case hexadecimal.
pub type Digest = [u8; 40];

pub const CHUNK_NAME: &std::ffi::CStr = c"@user_script";

pub fn digest(bytes: &[u8]) -> Digest {
    let raw = sha1_smol::Sha1::from(bytes).digest().bytes();
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(raw[at / 2] >> (4 - at % 2 * 4) & 15)])
}

#[derive(Clone, Copy)]
pub struct Script {
    pub digest: Digest,
    pub code: Code,
    pub flags: Option<Flags>,
}

impl Script {
    pub fn compile(
        machine: &mut Machine,
        source: &[u8],
        memory_bytes: usize,
    ) -> Result<Self, String> {
        let (flags, body) = shebang::parse_script(source)?;
        let code = machine
            .compile(body, CHUNK_NAME, memory_bytes)
            .map_err(|error| format!("ERR Error compiling script (new function): {error}"))?;
        Ok(Self { digest: digest(source), code, flags })
    }
}

struct Entry {
    script: Script,
    source: Arc<[u8]>,
    pinned: bool,
    last_use: u64,
}

#[derive(Default)]
pub struct Cache {
    pub machine: Machine,
    entries: HashMap<Digest, Entry>,
    /// Spares EVAL the SHA-1 of a text it has seen, which takes longer than most scripts.
    by_source: HashMap<Arc<[u8]>, Digest>,
    evictable: Vec<Digest>,
    uses: u64,
    /// Since this was last taken.
    pub evictions: u64,
    pub source_bytes: usize,
}

impl Cache {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Takes a digest in either case.
    pub fn peek(&self, digest: &[u8]) -> Option<Script> {
        self.entries.get(&normalized(digest)?).map(|entry| entry.script)
    }

    /// Takes a digest in either case, and counts as a use.
    #[inline]
    pub fn find(&mut self, digest: &[u8]) -> Option<Script> {
        let entry = self.entries.get_mut(&normalized(digest)?)?;
        self.uses += 1;
        entry.last_use = self.uses;
        Some(entry.script)
    }

    /// Finds or compiles `source`. A `pinned` script is never evicted.
    pub fn load(
        &mut self,
        source: &[u8],
        pinned: bool,
        memory_bytes: usize,
    ) -> Result<Script, String> {
        self.uses += 1;
        if let Some(entry) = self.by_source.get(source).and_then(|key| self.entries.get_mut(key)) {
            entry.last_use = self.uses;
            if pinned && !entry.pinned {
                entry.pinned = true;
                self.evictable.retain(|digest| *digest != entry.script.digest);
            }
            return Ok(entry.script);
        }
        let script = Script::compile(&mut self.machine, source, memory_bytes)?;
        if self.entries.contains_key(&script.digest) {
            self.machine.release(script.code);
            return Err("ERR Another script has the same SHA-1 digest".into());
        }
        if !pinned {
            self.make_room();
            self.evictable.push(script.digest);
        }
        let source = Arc::<[u8]>::from(source);
        self.source_bytes += source.len();
        self.by_source.insert(source.clone(), script.digest);
        self.entries.insert(script.digest, Entry { script, source, pinned, last_use: self.uses });
        Ok(script)
    }

    /// The scan costs about as much as the compilation before it, and keeps a use to one store.
    fn make_room(&mut self) {
        if self.evictable.len() < MAX_EVAL_SCRIPTS {
            return;
        }
        let last_use = |&at: &usize| self.entries[&self.evictable[at]].last_use;
        let oldest = (0..self.evictable.len()).min_by_key(last_use).expect("the limit is not 0");
        let entry = self.entries.remove(&self.evictable.swap_remove(oldest));
        let entry = entry.expect("an evictable script is cached");
        self.by_source.remove(&entry.source);
        self.source_bytes -= entry.source.len();
        self.machine.release(entry.script.code);
        self.evictions += 1;
    }
}

#[inline]
fn normalized(digest: &[u8]) -> Option<Digest> {
    let mut digest = Digest::try_from(digest).ok()?;
    digest.make_ascii_lowercase();
    Some(digest)
}
