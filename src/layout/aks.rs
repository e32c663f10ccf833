//! AKS, whose logs Azure Monitor writes to a container for each category.
//!
//! ```text
//! insights-logs-CATEGORY/resourceId=/SUBSCRIPTIONS/.../CLUSTER/y=2031/m=03/d=09/h=14/m=00/PT1H.json
//! ```

use super::path::Path;
use super::place::Place;

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let [ref above @ .., year, _, _, _, _, file] = path.parts[..] else { return None };
    if !year.starts_with("y=") || !file.starts_with("PT1H.json") {
        return None;
    }
    let (above, cluster) = above.split_at(above.iter().position(|part| part.starts_with("resourceId="))?);
    let container = above.last().filter(|part| part.starts_with("insights-logs-"));
    // The categories of one cluster are one run, so the container is left out of its name.
    let run = match path.above(container.unwrap_or(&cluster[0])) {
        "." if above.len() <= usize::from(container.is_some()) => cluster.join("/"),
        directory => format!("{directory}/{}", cluster.join("/")),
    };
    // `kube-audit-admin` has some of the events of `kube-audit`.
    let writer = container.map(|container| container.trim_end_matches("-admin").to_owned());
    Some(Place { writer, ..Place::in_run(&run).in_batches_from(path.offset_of(year)) })
}
