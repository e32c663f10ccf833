//! `oc adm must-gather` and `oc adm inspect`, which write a directory for each image that they run.
//!
//! ```text
//! RUN/IMAGE/namespaces/NAMESPACE/pods/POD/CONTAINER/CONTAINER/logs/current.log
//! RUN/IMAGE/audit_logs/kube-apiserver/NODE-audit-2031-03-09T14-05-00.000.log.gz
//! RUN/IMAGE/nodes/NODE/NODE_logs_kubelet.gz
//! ```

use super::path::{Path, Top};
use super::place::Place;

const FILES: &[&[&str]] = &[&["must-gather.logs"], &["event-filter.html"]];
const DIRECTORIES: &[&[&str]] = &[&["namespaces"], &["static-pods"], &["audit_logs"], &["host_service_logs"]];

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    // These directories have common names, so they mark the top only for what is in them or beside `timestamp`.
    let holds_it = |top: &Top<'_>| DIRECTORIES.iter().any(|marks| marks[0] == top.below[0]);
    let image = path.tops(DIRECTORIES).find(holds_it).or_else(|| path.tops(&[&["namespaces", "timestamp"]]).next());
    let top = path.tops(FILES).last().or(image);
    let place = Place { run: top.map(|top| top.directory.to_owned()), ..Place::default() };
    Some(match path.parts[..] {
        [.., pod, container, again, "logs", _] | [.., pod, container, again, "logs", "rotated", _]
            if container == again =>
        {
            place.written_by(pod).of_component(container)
        }
        [.., "audit_logs", server, file] => {
            Place { node: file.rsplit_once("-audit").map(|(node, _)| node.to_owned()), ..place.written_by(server) }
        }
        [.., "nodes", node, _] if top.is_some() => place.on_node(node),
        _ => place,
    })
}
