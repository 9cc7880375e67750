//! Function libraries: named sources whose top-level code registers the functions for FCALL.
//!
//! A change to the set of libraries happens whole or not at all.

mod register;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::limits;
use crate::machine::{Code, Machine};
use crate::shebang::{self, Flags};

pub struct Function {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
    pub code: Code,
}

pub struct Library {
    pub name: String,
    pub source: Arc<[u8]>,
    pub functions: Vec<Arc<Function>>,
    /// How much its loading added to the heap.
    heap_bytes: usize,
}

/// What to do about the libraries that are there already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// Keep them, and refuse a name that is taken.
    Append,
    /// Drop those whose name is taken.
    Replace,
    /// Drop them all.
    Flush,
}

/// The bounds on a library's top-level code.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub time: Option<Duration>,
    pub memory_bytes: usize,
}

impl Allowance {
    /// What was once accepted must load again, on a slower day or under a smaller `maxmemory`.
    pub fn for_reloading() -> Self {
        Self { time: None, memory_bytes: limits::memory_bytes(0) }
    }
}

#[derive(Default)]
pub struct Libraries {
    pub machine: Machine,
    pub catalog: Catalog,
}

#[derive(Default)]
pub struct Catalog {
    libraries: BTreeMap<String, Library>,
    /// By lower-case name, with the library's name.
    functions: HashMap<Vec<u8>, (Arc<Function>, String)>,
    /// The sum over the libraries.
    heap_bytes: usize,
}

impl Catalog {
    pub fn libraries(&self) -> impl ExactSizeIterator<Item = &Library> {
        self.libraries.values()
    }

    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    /// Names match in any case.
    #[inline]
    pub fn function(&self, name: &[u8]) -> Option<&Function> {
        let mut short = [0; 64];
        let found = match short.get_mut(..name.len()) {
            Some(lower) => {
                lower.copy_from_slice(name);
                lower.make_ascii_lowercase();
                self.functions.get(&*lower)
            }
            None => self.functions.get(&name.to_ascii_lowercase()),
        };
        found.map(|(function, _)| &**function)
    }

    fn check_names(&self, incoming: &[Library], policy: Policy) -> Result<(), String> {
        let mut libraries = HashSet::new();
        for Library { name, .. } in incoming {
            let taken = policy == Policy::Append && self.libraries.contains_key(name);
            if taken || !libraries.insert(name) {
                return Err(format!("ERR Library {name} already exists"));
            }
        }
        let mut functions = HashSet::new();
        for function in incoming.iter().flat_map(|library| &library.functions) {
            let key = function.key();
            let owner = self.functions.get(&key).filter(|_| policy != Policy::Flush);
            if owner.is_some_and(|(_, owner)| !libraries.contains(owner)) || !functions.insert(key)
            {
                return Err(format!("ERR Function {} already exists", function.name));
            }
        }
        Ok(())
    }
}

impl Function {
    fn key(&self) -> Vec<u8> {
        self.name.to_ascii_lowercase().into_bytes()
    }
}

impl Libraries {
    /// Loads one library and returns its name.
    pub fn load(
        &mut self,
        source: &[u8],
        policy: Policy,
        allowance: Allowance,
    ) -> Result<String, String> {
        let (name, _) = shebang::parse_library(source)?;
        if policy == Policy::Append && self.catalog.libraries.contains_key(&name) {
            return Err(format!("ERR Library '{name}' already exists"));
        }
        self.restore([source], policy, allowance)?;
        Ok(name)
    }

    /// Loads all of `sources`, or none.
    pub fn restore<'a>(
        &mut self,
        sources: impl IntoIterator<Item = &'a [u8]>,
        policy: Policy,
        allowance: Allowance,
    ) -> Result<(), String> {
        let mut incoming = Vec::new();
        let evaluated = sources.into_iter().try_for_each(|source| {
            register::evaluate(&mut self.machine, source, allowance).map(|new| incoming.push(new))
        });
        if let Err(error) = evaluated.and_then(|()| self.catalog.check_names(&incoming, policy)) {
            incoming.iter().for_each(|library| self.release(library));
            return Err(error);
        }
        let doomed: Vec<_> = match policy {
            Policy::Flush => self.catalog.libraries.keys().cloned().collect(),
            _ => incoming.iter().map(|library| library.name.clone()).collect(),
        };
        for name in doomed {
            self.delete(&name);
        }
        for library in incoming {
            for function in &library.functions {
                let owned = (function.clone(), library.name.clone());
                self.catalog.functions.insert(function.key(), owned);
            }
            self.catalog.heap_bytes += library.heap_bytes;
            self.catalog.libraries.insert(library.name.clone(), library);
        }
        Ok(())
    }

    /// Returns whether there was such a library.
    pub fn delete(&mut self, name: &str) -> bool {
        let Some(library) = self.catalog.libraries.remove(name) else { return false };
        for function in &library.functions {
            self.catalog.functions.remove(&function.key());
        }
        self.catalog.heap_bytes -= library.heap_bytes;
        self.release(&library);
        true
    }

    /// Loads every library afresh, as a restart would, if calls have left more than `bytes` in
    /// their local variables. Failing calls instead would let one library disable all the others.
    #[inline]
    pub fn limit_locals(&mut self, bytes: usize) {
        if self.machine.state.lua().holds_more_than(self.catalog.heap_bytes + bytes) {
            self.reload(bytes);
        }
    }

    #[cold]
    fn reload(&mut self, bytes: usize) {
        tracing::warn!("Resetting the local variables of all libraries: they exceed {bytes} bytes");
        let mut fresh = Self::default();
        let sources = self.catalog.libraries().map(|library| &*library.source);
        match fresh.restore(sources, Policy::Append, Allowance::for_reloading()) {
            Ok(()) => *self = fresh,
            Err(error) => tracing::error!("Could not load the libraries again: {error}"),
        }
    }

    fn release(&mut self, library: &Library) {
        library.functions.iter().for_each(|function| self.machine.release(function.code));
    }
}
