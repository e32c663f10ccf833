//! The support bundles of troubleshoot.sh, as Replicated, kURL and EKS Anywhere make them.
//!
//! ```text
//! support-bundle-TIME/cluster-resources/pods/logs/NAMESPACE/POD/CONTAINER-previous.log
//! support-bundle-TIME/host-collectors/run-host/journalctl-kubelet.txt
//! ```

use super::path::{Path, log_stem};
use super::place::Place;

const MARKS: &[&[&str]] =
    &[&["host-collectors"], &["version.yaml", "cluster-resources"], &["cluster-info", "cluster-resources"]];

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let top = path.tops(MARKS).next()?;
    let place = Place::in_run(top.directory);
    Some(match *top.below {
        ["cluster-resources", "pods", "logs", namespace, pod, file] => {
            place.of_container(namespace, pod, log_stem(file).unwrap_or(file).trim_end_matches("-previous"))
        }
        // A host that was asked through the cluster has a directory of its own.
        ["host-collectors", "journald" | "system", node, _] => place.on_node(node),
        _ => place,
    })
}
