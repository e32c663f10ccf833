//! Works out whose log a file is from its path, and from the names of the files around it.
//!
//! Each tool that collects logs, and each cloud, lays them out in a tree of its own. To add one, write a
//! module with a function `place`, and list it in [`ALL`]. No file is read here.

mod aks;
mod cluster_info;
pub mod eks;
mod gke;
mod harvester;
mod kind;
mod kubelet;
mod must_gather;
mod path;
mod place;
mod rancher;
mod redacted;
mod sosreport;
mod talos;
mod troubleshoot;

use self::path::Path;
pub use self::path::{Tree, split_name};
pub use self::place::Place;
#[cfg(feature = "cli")]
pub use self::redacted::MARKER as REDACTED_MARKER;

/// Where two layouts both say something, the earlier is believed. So a bundle comes before those that it may contain.
const ALL: [fn(&Path<'_>) -> Option<Place>; 13] = [
    eks::place,
    gke::place,
    aks::place,
    redacted::place,
    sosreport::place,
    harvester::place,
    troubleshoot::place,
    rancher::place,
    kind::place,
    must_gather::place,
    cluster_info::place,
    talos::place,
    kubelet::place,
];

/// What the layouts say of the file `name`, which is one of `tree`.
pub fn place(name: &str, tree: &Tree<'_>) -> Place {
    let path = Path::new(name, tree);
    ALL.iter().filter_map(|layout| layout(&path)).fold(Place::default(), Place::or)
}

#[cfg(test)]
mod tests;
