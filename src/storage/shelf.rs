//! Keeps the archives that were read last unpacked, so that a thousand of them need the disk of only a few.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::region::Region;

/// How many archives stay unpacked.
const SHELVED_MAX: usize = 32;

/// The copy of each member of an archive, or `None` until it is unpacked. It stays locked during the unpacking.
pub type Copies = Mutex<Option<Vec<Option<Region>>>>;

/// The archive that was read last is at the back.
#[derive(Debug)]
pub struct Shelf<Archive>(Mutex<VecDeque<(Archive, Arc<Copies>)>>);

impl<Archive> Default for Shelf<Archive> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Archive: Clone + PartialEq> Shelf<Archive> {
    pub fn place_of(&self, archive: &Archive) -> Arc<Copies> {
        let mut shelved = self.0.lock();
        let known = shelved.iter().position(|(known, _)| known == archive);
        let entry = known.and_then(|index| shelved.remove(index));
        let (archive, copies) = entry.unwrap_or_else(|| (archive.clone(), Arc::default()));
        if shelved.len() == SHELVED_MAX {
            shelved.pop_front();
        }
        shelved.push_back((archive, Arc::clone(&copies)));
        copies
    }
}
