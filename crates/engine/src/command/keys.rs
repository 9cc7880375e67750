//! Where a command's keys are among its words, and what it does to them.

use mooli_resp::parse_integer;

bitflags::bitflags! {
    /// Redis' key-specification flags, in the order that COMMAND shows them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u16 {
        /// Reads the value or its metadata, and changes nothing.
        const RO = 1;
        /// Changes the value, knowing what it was.
        const RW = 1 << 1;
        /// Overwrites the value.
        const OW = 1 << 2;
        /// Removes the key.
        const RM = 1 << 3;
        /// Shows or uses the stored data, so the user needs read permission.
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        /// Not a key, but routed like one.
        const NOT_KEY = 1 << 8;
    }
}

/// Lists the positions of keys in a call.
pub type Finder = fn(&[&[u8]], &mut dyn FnMut(usize));
/// Works out what one call does to its keys.
pub type Refiner = fn(&[&[u8]]) -> Access;

#[derive(Clone, Copy, Debug)]
pub enum Search {
    /// Every `step`th word from `first` to `last`, which counts from the end if negative.
    Range { first: usize, last: isize, step: usize },
    /// The word at `count_at` says how many keys follow it, `step` words apart.
    Counted { count_at: usize, step: usize },
    /// Only the command's own option parser can tell.
    Custom(Finder),
    /// Keys that the call does not name, if this says that it reaches any. Such a call roams.
    Unnamed(fn(&[&[u8]]) -> bool),
}

/// One run of keys. By default the command only looks at their metadata.
#[derive(Clone, Copy, Debug)]
pub struct Keys {
    pub search: Search,
    /// The most that any call does to these keys.
    pub access: Access,
    pub refine: Option<Refiner>,
}

impl Keys {
    const fn new(search: Search) -> Self {
        Self { search, access: Access::RO, refine: None }
    }

    pub const fn at(position: usize) -> Self {
        Self::range(position, position as isize, 1)
    }

    /// Every word from `first` on.
    pub const fn from(first: usize) -> Self {
        Self::range(first, -1, 1)
    }

    pub const fn range(first: usize, last: isize, step: usize) -> Self {
        Self::new(Search::Range { first, last, step })
    }

    /// As many keys as the word at `count_at` says, right after it.
    pub const fn counted(count_at: usize) -> Self {
        Self::counted_every(count_at, 1)
    }

    pub const fn counted_every(count_at: usize, step: usize) -> Self {
        Self::new(Search::Counted { count_at, step })
    }

    /// The keys that `finder` lists. They must be all that the handler touches.
    pub const fn found_by(finder: Finder) -> Self {
        Self::new(Search::Custom(finder))
    }

    /// The keys that a call goes on to find by itself, if `reaches` says that it does.
    pub const fn unnamed_if(reaches: fn(&[&[u8]]) -> bool) -> Self {
        Self::new(Search::Unnamed(reaches))
    }

    const fn with(mut self, access: Access) -> Self {
        self.access = self.access.union(access);
        self
    }

    const fn writing(mut self, mode: Access, access: Access) -> Self {
        self.access = self.access.difference(Access::RO);
        self.with(mode).with(access)
    }

    pub const fn read(self) -> Self {
        self.with(Access::ACCESS)
    }

    pub const fn update(self) -> Self {
        self.writing(Access::RW, Access::UPDATE)
    }

    pub const fn insert(self) -> Self {
        self.writing(Access::RW, Access::INSERT)
    }

    pub const fn delete(self) -> Self {
        self.writing(Access::RW, Access::DELETE)
    }

    pub const fn overwrite(self) -> Self {
        self.writing(Access::OW, Access::UPDATE)
    }

    /// Writes the key only if it is missing.
    pub const fn create(self) -> Self {
        self.writing(Access::OW, Access::INSERT)
    }

    pub const fn remove(self) -> Self {
        self.writing(Access::RM, Access::DELETE)
    }

    pub const fn not_key(self) -> Self {
        Self { access: Access::NOT_KEY, ..self }
    }

    /// For a command whose options decide what it does to these keys.
    pub const fn refined_by(self, refine: Refiner) -> Self {
        Self { refine: Some(refine), ..self }
    }

    /// What this call does to these keys.
    pub fn access_in(&self, words: &[&[u8]]) -> Access {
        self.refine.map_or(self.access, |refine| refine(words))
    }

    #[inline(always)]
    pub(super) fn find(&self, words: &[&[u8]], mut found: impl FnMut(usize)) -> bool {
        let (mut position, last, step) = match self.search {
            Search::Range { first, last: last @ 0.., step } => (first, last as usize, step),
            Search::Range { first, last, step } => {
                (first, words.len().saturating_add_signed(last), step)
            }
            Search::Counted { count_at, step } => {
                let count = words.get(count_at).and_then(|word| parse_integer(word));
                let Some(count) = count.and_then(|count| usize::try_from(count).ok()) else {
                    return false;
                };
                (count_at + 1, count.saturating_mul(step).saturating_add(count_at), step)
            }
            Search::Unnamed(reaches) => return !reaches(words),
            Search::Custom(finder) => {
                // Listed first, so that `found` need not live in memory for the usual searches.
                let mut positions = Vec::new();
                finder(words, &mut |position| positions.push(position));
                positions.into_iter().for_each(found);
                return true;
            }
        };
        while position <= last && last < words.len() {
            found(position);
            position += step;
        }
        last < words.len()
    }
}
