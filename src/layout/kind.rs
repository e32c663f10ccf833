//! `kind export logs`.
//!
//! ```text
//! RUN/NODE/journal.log
//! RUN/NODE/pods/...
//! ```

use super::path::Path;
use super::place::Place;

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let top = path.tops(&[&["kind-version.txt"], &["docker-info.txt"], &["podman-info.txt"]]).next()?;
    let place = Place::in_run(top.directory);
    Some(if let [node, _, ..] = top.below { place.on_node(node) } else { place })
}
