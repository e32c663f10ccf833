//! Splits the paths of files and of archive members, and finds the container that a path names.

/// The directory and the last part of a path or an archive member's name.
pub fn split_name(name: &str) -> (&str, &str) {
    match name.rfind(['/', '!']) {
        Some(0) => ("/", &name[1..]),
        Some(at) => (&name[..at], &name[at + 1..]),
        None => (".", name),
    }
}

/// The directories above `name`, nearest first, each with the name of the entry that leads down.
pub fn ancestors(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let up = |(directory, _): &(&str, &str)| !matches!(*directory, "." | "/" | "");
    std::iter::successors(Some(split_name(name)), move |step| up(step).then(|| split_name(step.0)))
}

/// The container that a path names, in the layouts of the kubelet, must-gather, Talos and EKS.
pub fn container(name: &str) -> Option<&str> {
    let parts: Vec<_> = name.rsplit(['/', '!']).take(5).collect();
    match parts[..] {
        // pods/NAMESPACE_POD_UID/CONTAINER/0.log
        [_, container, pod, "pods", ..] if pod.contains('_') => Some(container),
        // POD/CONTAINER/CONTAINER/logs/current.log
        [_, "logs", container, again, ..] if container == again => Some(container),
        // NODE/kubernetes-logs/NAMESPACE/CONTAINER-exited.log
        [file, _, "kubernetes-logs", ..] => file.strip_suffix(".log")?.trim_end_matches("-exited").split(':').next(),
        // NODE/service-logs/SERVICE.log
        [file, "service-logs", ..] => file.strip_suffix(".log"),
        // COMPONENT-ID/000000.gz
        [file, stream, ..] if file.starts_with("00") && file.trim_end_matches(".gz").len() == 6 => {
            let (component, id) = stream.rsplit_once('-')?;
            (id.len() == 32).then(|| component.trim_end_matches("-audit"))
        }
        // POD_NAMESPACE_CONTAINER-ID.log
        [file, ..] => {
            let (rest, id) = file.strip_suffix(".log")?.rsplit_once('-')?;
            rest.splitn(3, '_').nth(2).filter(|_| id.len() == 64)
        }
        [] => None,
    }
}
