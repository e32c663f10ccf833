//! Lists the members of many archives, here or on workers.

use std::fmt::Debug;
use std::sync::Arc;

use super::stored::{Archives, Listing, Stored};
use crate::error::{Context, Result};
use crate::platform::on_threads;

/// Something that lists archives elsewhere, so that this process need not fetch them.
pub trait Lister: Debug + Send + Sync {
    /// Returns a listing for each archive, in the same order. It blocks.
    fn list(&self, archives: &[Stored]) -> Result<Vec<Listing>>;
}

pub fn list_archives(archives: &[Stored], shelf: &Arc<Archives>) -> Result<Vec<Listing>> {
    on_threads(archives, 1, |archive| archive.members(shelf).about(&archive.name)).into_iter().collect()
}
