//! Rancher's logs collector, which is run on one node of RKE, RKE2, k3s or kubeadm.
//!
//! ```text
//! HOST-TIME/journald/rke2-server
//! HOST-TIME/rke2/podlogs/NAMESPACE-POD-previous
//! HOST-TIME/k8s/containerlogs/CONTAINER
//! ```

use super::path::Path;
use super::place::Place;

const MARKS: &[&[&str]] = &[&["systeminfo", "journald"], &["systeminfo", "systemlogs"], &["systeminfo", "networking"]];

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let top = path.tops(MARKS).next()?;
    let place = Place::in_run(top.directory);
    Some(match *top.below {
        ["k8s", "containerlogs", container] => place.of_component(container),
        _ => place,
    })
}
