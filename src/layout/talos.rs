//! `talosctl support`.
//!
//! ```text
//! RUN/NODE/service-logs/SERVICE.log
//! RUN/NODE/kubernetes-logs/NAMESPACE/CONTAINER-exited.log
//! RUN/kubernetesResources/nodes.yaml
//! ```

use super::path::{Path, log_stem, split_name};
use super::place::Place;

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let Some(top) = path.tops(&[&["service-logs"], &["kubernetes-logs"]]).next() else {
        return path.tops(&[&["kubernetesResources"]]).next().map(|top| Place::in_run(top.directory));
    };
    let (run, node) = split_name(top.directory);
    let component = match *top.below {
        ["service-logs", file] => log_stem(file),
        ["kubernetes-logs", _, file] => {
            log_stem(file).and_then(|name| name.trim_end_matches("-exited").split(':').next())
        }
        _ => None,
    };
    Some(Place { component: component.map(str::to_owned), ..Place::in_run(run).on_node(node) })
}
