//! `kubectl cluster-info dump --output-directory`.
//!
//! ```text
//! RUN/nodes.json
//! RUN/NAMESPACE/POD/logs.txt
//! ```

use super::path::Path;
use super::place::Place;

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    // A list of nodes may lie beside anything, so it is no mark by itself.
    let mut tops = path.tops(&[&["nodes.json"], &["nodes.yaml"]]);
    let pod = tops.find(|top| matches!(top.below, [_, _, "logs.txt"]));
    let pod = pod.map(|top| Place::in_run(top.directory).written_by(&top.below[..2].join("/")));
    pod.or_else(|| Some(Place::in_run(path.tops(&[&["nodes.json", "kube-system"]]).next()?.directory)))
}
