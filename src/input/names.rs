//! What the path of a file, or the name of an archive's member, says of it.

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

/// The container that the kubelet's or must-gather's paths name.
pub fn container(name: &str) -> Option<&str> {
    let parts: Vec<_> = name.rsplit(['/', '!']).take(5).collect();
    match parts[..] {
        // pods/NAMESPACE_POD_UID/CONTAINER/0.log
        [_, container, pod, "pods", ..] if pod.contains('_') => Some(container),
        // POD/CONTAINER/CONTAINER/logs/current.log
        [_, "logs", container, again, ..] if container == again => Some(container),
        // POD_NAMESPACE_CONTAINER-ID.log
        [file, ..] => {
            let (rest, id) = file.strip_suffix(".log")?.rsplit_once('-')?;
            rest.splitn(3, '_').nth(2).filter(|_| id.len() == 64)
        }
        [] => None,
    }
}
