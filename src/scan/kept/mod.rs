//! The columns that earlier statements parsed, kept so that later ones need not read the logs again.
//!
//! An [`Entry`] has some columns of one table for one log, and says which filter its rows passed
//! and where reading stopped. It serves any scan that it covers while the log is the same or has
//! only grown. Kept rows use the memory that statements leave free, and the entries that were used
//! longest ago are dropped first.

mod entry;
mod pool;
mod recorder;
#[cfg(feature = "cli")]
mod sliding;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool};
use parking_lot::Mutex;

pub use self::entry::{Chunk, Entry};
pub use self::recorder::{Place, Recorder};
use super::{Want, Window};
use crate::input::Log;
use crate::read::Bookmark;
use crate::tables::Table;

/// A place in the order in which entries were used.
pub type Use = u64;

#[derive(Debug)]
pub struct Kept {
    /// The memory of the running statements.
    pool: Arc<dyn MemoryPool>,
    window: Window,
    store: Mutex<Store>,
}

#[derive(Debug, Default)]
struct Store {
    /// By their latest use.
    entries: BTreeMap<Use, Arc<Entry>>,
    uses_by_stream: HashMap<String, Vec<Use>>,
    next_use: Use,
    /// The size of the entries, and of the rows that are still being recorded.
    bytes: usize,
    /// For each followed stream, where scans start. Every record before that has left the window.
    floors: HashMap<String, Arc<Bookmark>>,
    /// The ends of the rounds since each floor, which are the floors to come.
    #[cfg(feature = "cli")]
    marks: HashMap<String, std::collections::VecDeque<Arc<Bookmark>>>,
}

impl Kept {
    pub fn new(pool: Arc<dyn MemoryPool>, window: Window) -> Arc<Self> {
        Arc::new(Self { pool, window, store: Mutex::default() })
    }

    /// Every entry that is used from now on has a later use than this.
    pub fn now(&self) -> Use {
        self.store.lock().next_use
    }

    /// The entry that leaves the least of `log` to be read for `want`.
    pub fn find(&self, log: &Log, want: &Want) -> Option<Arc<Entry>> {
        let mut entries = self.entries_of(log);
        entries.retain(|entry| entry.want.covers(want));
        entries.sort_by_key(|entry| (std::cmp::Reverse(entry.bookmark.offset()), entry.bytes));
        let whole = entries.iter().find(|entry| entry.bookmark.ends(log));
        let entry = whole.or_else(|| entries.iter().find(|entry| entry.may_grow_into(log)))?;
        let mut store = self.store.lock();
        if store.remove(entry) {
            store.insert(Arc::clone(entry));
        }
        Some(Arc::clone(entry))
    }

    /// What to read and keep for a scan that no entry covers.
    ///
    /// Someone who asks for the same columns under a second filter is likely to try a third, so
    /// then all rows are kept. The exception is `lines` in plain text, where a search of the file
    /// is as quick as a search of the kept text.
    pub fn widen(&self, log: &Log, want: &Want) -> Want {
        let was_asked = |entry: &Arc<Entry>| {
            entry.want.has_columns_of(want)
                && !want.filter.implies(&entry.want.filter)
                && !(want.table == Table::lines() && entry.bookmark.is_in_plain_text())
        };
        match self.entries_of(log).iter().any(was_asked) {
            true => Want::new(want.table, want.projection.clone(), self.window.sieve()),
            false => want.clone(),
        }
    }

    pub fn floor(&self, log: &Log) -> Option<Arc<Bookmark>> {
        self.store.lock().floors.get(&log.stream).cloned()
    }

    pub fn forget(&self, entry: &Arc<Entry>) {
        self.store.lock().remove(entry);
    }

    /// The entries that may be of `log`. Those of an earlier content of its files are dropped.
    fn entries_of(&self, log: &Log) -> Vec<Arc<Entry>> {
        let mut store = self.store.lock();
        let uses = store.uses_by_stream.get(&log.stream).into_iter().flatten();
        let (current, outdated): (Vec<_>, Vec<_>) = uses
            .map(|used| Arc::clone(&store.entries[used]))
            .partition(|entry| log.is_same(entry.bookmark.log()) || entry.may_grow_into(log));
        for entry in &outdated {
            store.remove(entry);
        }
        current
    }

    /// Adds an entry in place of those that it covers, with the columns of any that has the same rows.
    fn add(&self, mut entry: Entry) {
        let others = self.entries_of(entry.bookmark.log());
        for other in &others {
            entry.add_columns_of(other);
        }
        let mut store = self.store.lock();
        for other in others.iter().filter(|other| entry.want.covers(&other.want)) {
            store.remove(other);
        }
        store.insert(Arc::new(entry));
    }

    /// Counts `bytes` as kept if there is room for them once entries from before `since` are dropped.
    /// Sparing the later ones stops a scan that is larger than memory from dropping its own rows in turn.
    fn claim(&self, bytes: usize, since: Use) -> bool {
        let mut store = self.store.lock();
        let fits = self.room().checked_sub(bytes).is_some_and(|room| store.shrink_to(room, since));
        store.bytes += if fits { bytes } else { 0 };
        fits
    }

    fn release(&self, bytes: usize) {
        self.store.lock().bytes -= bytes;
    }

    /// Drops entries until they fit beside what the statements use.
    fn make_way(&self) {
        self.store.lock().shrink_to(self.room(), Use::MAX);
    }

    fn room(&self) -> usize {
        match self.pool.memory_limit() {
            MemoryLimit::Finite(limit) => limit.saturating_sub(self.pool.reserved()),
            MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
        }
    }

    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.store.lock().bytes
    }
}

impl Store {
    fn insert(&mut self, entry: Arc<Entry>) {
        self.bytes += entry.bytes;
        self.uses_by_stream.entry(entry.bookmark.log().stream.clone()).or_default().push(self.next_use);
        self.entries.insert(self.next_use, entry);
        self.next_use += 1;
    }

    /// Returns false if the entry had been dropped already.
    fn remove(&mut self, entry: &Arc<Entry>) -> bool {
        let stream = &entry.bookmark.log().stream;
        let Some(uses) = self.uses_by_stream.get_mut(stream) else { return false };
        let Some(index) = uses.iter().position(|used| Arc::ptr_eq(&self.entries[used], entry)) else { return false };
        self.entries.remove(&uses.swap_remove(index));
        if uses.is_empty() {
            self.uses_by_stream.remove(stream);
        }
        self.bytes -= entry.bytes;
        true
    }

    /// Drops entries that were last used before `since`. Returns whether at most `bytes` are left.
    fn shrink_to(&mut self, bytes: usize, since: Use) -> bool {
        while self.bytes > bytes
            && let Some(oldest) = self.entries.range(..since).next().map(|(_, entry)| Arc::clone(entry))
        {
            self.remove(&oldest);
        }
        self.bytes <= bytes
    }
}
