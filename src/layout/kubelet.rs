//! A node's `/var/log`, where the kubelet gives each container's log two names.
//!
//! ```text
//! RUN/pods/NAMESPACE_POD_UID/CONTAINER/0.log
//! RUN/containers/POD_NAMESPACE_CONTAINER-ID.log
//! RUN/kube-apiserver/0.log
//! ```

use super::path::{Path, log_stem};
use super::place::Place;

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let beside_both = || Some(Place::in_run(path.tops(&[&["pods", "containers"]]).next()?.directory));
    in_pods(path).or_else(|| in_containers(path)).or_else(beside_both).or_else(|| in_copied_directory(path))
}

/// The directory of one container of the control plane, copied by itself.
fn in_copied_directory(path: &Path<'_>) -> Option<Place> {
    let [.., container, file] = path.parts[..] else { return None };
    let is_ours =
        matches!(container.trim_start_matches("kube-"), "apiserver" | "etcd" | "controller-manager" | "scheduler");
    (is_ours && log_stem(file)?.parse::<u16>().is_ok()).then(|| Place::in_run(path.above(container)))
}

fn in_pods(path: &Path<'_>) -> Option<Place> {
    let [.., pods @ "pods", directory, container, _] = path.parts[..] else { return None };
    let (namespace, rest) = directory.split_once('_')?;
    Some(Place::in_run(path.above(pods)).of_container(namespace, rest.split('_').next()?, container))
}

fn in_containers(path: &Path<'_>) -> Option<Place> {
    let (names, _) = path.parts.last()?.strip_suffix(".log")?.rsplit_once('-').filter(|(_, id)| id.len() == 64)?;
    let [pod, namespace, container] = names.splitn(3, '_').collect::<Vec<_>>()[..] else { return None };
    let run = if let [.., directory @ "containers", _] = path.parts[..] { Some(path.above(directory)) } else { None };
    Some(Place { run: run.map(str::to_owned), ..Place::default().of_container(namespace, pod, container) })
}
