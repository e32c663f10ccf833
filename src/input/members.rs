//! The members of archives. An archive is unpacked once to list them, and again whenever one is read
//! after the [`Shelf`] has let go of it. So a thousand archives need the disk of only a few.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::location::fatal;
use super::{Found, Location, Part, Region, archive, copies};
use crate::error::{Context, Result};

/// How many archives stay unpacked.
const SHELVED_MAX: usize = 32;

/// The members of one archive, or `None` if the file turned out not to be one.
pub type Listing = Option<Vec<Found>>;

/// Something that lists archives elsewhere, so that this process need not fetch them.
pub trait Lister: Debug + Send + Sync {
    /// Returns a listing for each archive, in the same order. It blocks.
    fn list(&self, archives: &[Found]) -> Result<Vec<Listing>>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub archive: Arc<Part>,
    /// Its place among the members, in order of name.
    index: usize,
    #[serde(skip)]
    pub shelf: Arc<Shelf>,
}

/// The archives that were read last, the latest at the back.
#[derive(Debug, Default)]
pub struct Shelf(Mutex<VecDeque<(Arc<Part>, Arc<Unpacked>)>>);

/// Where the copy of each member is. It stays locked while the archive is being unpacked.
type Unpacked = Mutex<Option<Vec<Location>>>;

impl Member {
    /// Its bytes, of which there were `bytes` when it was listed. This may unpack the archive.
    pub(super) fn region(&self, bytes: u64) -> io::Result<Region> {
        let unpacked = self.shelf.place_of(&self.archive);
        let mut unpacked = unpacked.lock();
        if unpacked.is_none() {
            let members = archive::unpack_again(&Found::of(Part::clone(&self.archive), &"".into()))?;
            *unpacked = Some(members.into_iter().map(|member| member.part.location).collect());
        }
        match unpacked.iter().flatten().nth(self.index) {
            Some(Location::Spooled(region)) if region.len() == bytes => Ok(region.clone()),
            _ => Err(fatal("the archive changed during the query; run it again")),
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.index == other.index && self.archive.is_same(&other.archive)
    }
}

impl Shelf {
    /// Lists the archives here, on several threads.
    pub fn list(self: &Arc<Self>, archives: &[Found]) -> Result<Vec<Listing>> {
        let threads = tokio::runtime::Handle::try_current().map_or(1, |runtime| runtime.metrics().num_workers());
        let list_one = |archive: &Found| self.list_one(archive);
        std::thread::scope(|scope| {
            let start = |share| scope.spawn(move || <[Found]>::iter(share).map(list_one).collect::<Vec<_>>());
            let shares: Vec<_> = archives.chunks(archives.len().div_ceil(threads).max(1)).map(start).collect();
            let join = |share: std::thread::ScopedJoinHandle<'_, _>| {
                share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            shares.into_iter().flat_map(join).collect()
        })
    }

    fn list_one(self: &Arc<Self>, found: &Found) -> Result<Listing> {
        let Some(mut members) = archive::unpack(found).about(&found.part.name)? else { return Ok(None) };
        let archive = Arc::new(found.part.clone());
        let copies = members.iter().map(|member| member.part.location.clone()).collect();
        let unpacked = Arc::new(Mutex::new(Some(copies)));
        // Comparing the members reads them, so it has a shelf from which no other archive can push this one.
        let shelf = Arc::new(Self(Mutex::new([(Arc::clone(&archive), Arc::clone(&unpacked))].into())));
        for (index, member) in members.iter_mut().enumerate() {
            if matches!(member.part.location, Location::Spooled(_)) {
                let (archive, shelf) = (Arc::clone(&archive), Arc::clone(&shelf));
                member.part.location = Location::Member(Member { archive, index, shelf });
            }
        }
        copies::skip_among_members(&mut members)?;
        *self.place_of(&archive).lock() = unpacked.lock().take();
        self.adopt(&archive, &mut members);
        Ok(Some(members))
    }

    /// Makes `members` read `archive` by way of this shelf, wherever they were listed.
    pub(super) fn adopt(self: &Arc<Self>, archive: &Arc<Part>, members: &mut [Found]) {
        for found in members {
            if let Location::Member(member) = &mut found.part.location {
                (member.archive, member.shelf) = (Arc::clone(archive), Arc::clone(self));
            }
        }
    }

    fn place_of(&self, archive: &Arc<Part>) -> Arc<Unpacked> {
        let mut shelved = self.0.lock();
        let known = shelved.iter().position(|(known, _)| known.is_same(archive));
        let entry = known.and_then(|index| shelved.remove(index));
        let (archive, unpacked) = entry.unwrap_or_else(|| (Arc::clone(archive), Arc::default()));
        if shelved.len() == SHELVED_MAX {
            shelved.pop_front();
        }
        shelved.push_back((archive, Arc::clone(&unpacked)));
        unpacked
    }
}
