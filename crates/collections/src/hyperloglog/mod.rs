//! HyperLogLog sketches, byte for byte in Redis' format.
//!
//! A sketch is an ordinary string: `HYLL`, an encoding byte, three spare bytes, a cached count
//! (little-endian; its top bit marks it stale), then 16,384 registers, either run-length coded
//! or six bits each. Clients can write any bytes there, so nothing here trusts them.

mod dense;
mod estimate;
mod register;
mod sparse;
#[cfg(test)]
mod tests;
mod union;

pub use register::Register;
use sparse::Bookmark;
pub use union::Union;

const REGISTERS: usize = 1 << 14;
const MAGIC: &[u8] = b"HYLL";
const ENCODING: usize = 4;
const CACHE: std::ops::Range<usize> = 8..HEADER_BYTES;
const STALE: u8 = 0x80;
const HEADER_BYTES: usize = 16;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SketchError {
    /// The header or the length is not that of a sketch.
    NotASketch,
    /// The runs of a sparse sketch do not add up to its registers.
    Corrupt,
}

type Result<T> = std::result::Result<T, SketchError>;

/// The bytes of a sketch whose header has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Sketch<B>(B);

impl<B: AsRef<[u8]>> Sketch<B> {
    pub fn new(bytes: B) -> Result<Self> {
        let is_valid =
            bytes.as_ref().split_at_checked(HEADER_BYTES).is_some_and(|(header, body)| {
                header.starts_with(MAGIC)
                    && (header[ENCODING] == SPARSE
                        || header[ENCODING] == DENSE && body.len() == dense::BYTES)
            });
        if is_valid { Ok(Self(bytes)) } else { Err(SketchError::NotASketch) }
    }

    pub fn into_bytes(self) -> B {
        self.0
    }

    pub fn to_owned(&self) -> Sketch<Vec<u8>> {
        Sketch(self.0.as_ref().to_vec())
    }

    pub fn is_dense(&self) -> bool {
        self.0.as_ref()[ENCODING] == DENSE
    }

    fn body(&self) -> &[u8] {
        &self.0.as_ref()[HEADER_BYTES..]
    }

    pub fn cached_count(&self) -> Option<u64> {
        let cache = self.0.as_ref()[CACHE].first_chunk::<8>()?;
        (cache[7] & STALE == 0).then(|| u64::from_le_bytes(*cache))
    }

    /// Estimates the number of distinct elements from the registers.
    pub fn count(&self) -> Result<u64> {
        if self.is_dense() {
            let mut union = Union::default();
            return union.include(self).map(|()| union.count());
        }
        let mut histogram = [0; 64];
        sparse::for_each_run(self.body(), |run, rank| {
            histogram[usize::from(rank)] += run.len() as u32
        })?;
        Ok(estimate::cardinality(&histogram))
    }
}

impl<B: AsRef<[u8]> + AsMut<[u8]>> Sketch<B> {
    pub fn cache_count(&mut self, count: u64) {
        self.0.as_mut()[CACHE].copy_from_slice(&count.to_le_bytes());
    }

    pub fn forget_count(&mut self) {
        self.0.as_mut()[CACHE.end - 1] |= STALE;
    }

    /// Takes on the registers of a union that includes this sketch, which is dense.
    pub fn assign_dense(&mut self, union: &Union) {
        union.write_dense(&mut self.0.as_mut()[HEADER_BYTES..]);
        self.forget_count();
    }

    /// Adds to a dense sketch, which never changes its length, and says whether it changed.
    pub fn add_dense(&mut self, register: Register) -> bool {
        debug_assert!(self.is_dense());
        let has_changed = dense::raise(&mut self.0.as_mut()[HEADER_BYTES..], register);
        if has_changed {
            self.forget_count();
        }
        has_changed
    }
}

/// A sketch of nothing, with its count marked stale as Redis leaves it on creation.
impl Default for Sketch<Vec<u8>> {
    fn default() -> Self {
        let mut sketch = Self([MAGIC, &[SPARSE], &[0; 11], &sparse::EMPTY].concat());
        sketch.forget_count();
        sketch
    }
}

impl Sketch<Vec<u8>> {
    /// Adds to a sketch and says whether it changed. A sparse one turns dense rather than grow
    /// past `sparse_max_bytes`.
    pub fn add(&mut self, register: Register, sparse_max_bytes: usize) -> Result<bool> {
        self.add_after(&mut Bookmark::default(), register, sparse_max_bytes)
    }

    fn add_after(
        &mut self,
        bookmark: &mut Bookmark,
        register: Register,
        sparse_max_bytes: usize,
    ) -> Result<bool> {
        if !self.is_dense() {
            match sparse::raise(&mut self.0, bookmark, register, sparse_max_bytes)? {
                sparse::Raised::No => return Ok(false),
                sparse::Raised::Yes => {
                    self.forget_count();
                    return Ok(true);
                }
                sparse::Raised::DoesNotFit => self.make_dense()?,
            }
        }
        Ok(self.add_dense(register))
    }

    fn make_dense(&mut self) -> Result<()> {
        let mut union = Union::default();
        union.include(self)?;
        self.store_dense(&union);
        Ok(())
    }

    fn store_dense(&mut self, union: &Union) {
        self.0.resize(HEADER_BYTES + dense::BYTES, 0);
        self.0[ENCODING] = DENSE;
        union.write_dense(&mut self.0[HEADER_BYTES..]);
    }

    /// Takes on the registers of a union that includes this sketch.
    pub fn assign(&mut self, union: &Union, sparse_max_bytes: usize) -> Result<()> {
        if union.has_dense_source {
            self.store_dense(union);
        } else {
            let mut bookmark = Bookmark::default();
            for register in union.raised() {
                self.add_after(&mut bookmark, register, sparse_max_bytes)?;
            }
        }
        self.forget_count();
        Ok(())
    }
}
