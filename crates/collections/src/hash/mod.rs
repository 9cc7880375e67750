//! The interface that records expect of this type.

#[derive(Clone, Default)]
pub struct LargeHash;

impl LargeHash {
    pub fn len(&self) -> usize {
        unimplemented!()
    }
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
    pub fn memory_bytes(&self) -> usize {
        unimplemented!()
    }
    pub fn compact(&mut self, _cursor: u64) -> u64 {
        unimplemented!()
    }
    pub fn prefetch(&self, _member: &[u8], _stage: crate::Stage) {
        unimplemented!()
    }
}

/// No field of this hash expires before this time.
pub(crate) fn due(_record: &crate::Record) -> u64 {
    crate::NEVER
}
