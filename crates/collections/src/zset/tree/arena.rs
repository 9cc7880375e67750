//! Nodes that refer to one another by number.

use std::ops::{Index, IndexMut};

pub type NodeId = u32;

#[derive(Clone, Default)]
pub(super) struct Arena<T> {
    /// Freed nodes stay, holding their default value.
    pub nodes: Vec<T>,
    free: Vec<NodeId>,
}

impl<T: Default> Arena<T> {
    pub fn add(&mut self, node: T) -> NodeId {
        if let Some(id) = self.free.pop() {
            self[id] = node;
            return id;
        }
        if self.nodes.len() == self.nodes.capacity() {
            self.nodes.reserve_exact(self.nodes.len() / 2 + 1);
        }
        self.nodes.push(node);
        (self.nodes.len() - 1) as NodeId
    }

    pub fn take(&mut self, id: NodeId) -> T {
        self.free.push(id);
        std::mem::take(&mut self[id])
    }

    pub fn memory_bytes(&self) -> usize {
        mooli_heap::allocation_size(self.nodes.capacity() * size_of::<T>())
            + mooli_heap::allocation_size(self.free.capacity() * size_of::<NodeId>())
    }
}

impl<T> Index<NodeId> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: NodeId) -> &T {
        &self.nodes[id as usize]
    }
}

impl<T> IndexMut<NodeId> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.nodes[id as usize]
    }
}
