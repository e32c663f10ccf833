//! The support bundles of Harvester and Longhorn, which Rancher's support-bundle-kit makes.
//!
//! ```text
//! supportbundle_ID_TIME/logs/NAMESPACE/POD/CONTAINER.log
//! supportbundle_ID_TIME/nodes/NODE.zip!NODE/logs/kubelet.log
//! ```

use super::path::{Path, log_stem};
use super::place::Place;

const MARKS: &[&[&str]] = &[&["bundleGenerationError.log"], &["logs", "yamls"], &["metadata.yaml", "logs", "nodes"]];

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let top = path.tops(MARKS).next()?;
    let place = Place::in_run(top.directory);
    Some(match *top.below {
        ["logs", namespace, pod, file] => place.of_container(namespace, pod, log_stem(file).unwrap_or(file)),
        ["nodes", node, _, ..] => place.on_node(node.trim_end_matches(".zip")),
        _ => place,
    })
}
