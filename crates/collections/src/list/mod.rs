//! The interface that records expect of this type.

#[derive(Clone, Default)]
pub struct LargeList;

impl LargeList {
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
}
