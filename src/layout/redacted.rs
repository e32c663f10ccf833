//! What `klogq redact` writes.

use super::path::Path;
use super::place::Place;

/// It is put in the top directory of a run that has directories below it.
pub const MARKER: &str = "klogq-redacted.txt";

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    path.tops(&[&[MARKER]]).next().map(|top| Place::in_run(top.directory))
}
