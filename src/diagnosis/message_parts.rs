//! What can be read off the text of a message, whichever check asks for it.

use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;

use super::sheet::{Cell, Column, Get, Heading, then};
use super::signs::workloads::workload_of;
use super::wording::{qualified, quoted};

/// Whether a record comes from the kubelet that runs inside k3s and its like, by the source file that starts it.
pub fn is_of_kubelet(text: &str) -> bool {
    #[rustfmt::skip]
    const FILES: [&str; 14] = [
        "kubelet", "kuberuntime_", "pod_workers.go", "pod_container_", "remote_runtime.go", "remote_image.go", "log.go", "prober.go",
        "eviction_manager.go", "image_gc_manager.go", "nestedpendingoperations.go", "operation_generator.go", "secret.go", "configmap.go",
    ];
    FILES.iter().any(|file| text.starts_with(file))
}

/// The workload of the pod that a kubelet names, in any of the ways in which its releases do.
pub fn workload_in(text: &str) -> Option<Arc<str>> {
    static POD: LazyLock<Regex> = LazyLock::new(|| {
        let name = "[a-z0-9][a-z0-9.-]*";
        let ways = [
            format!(r#"pods?="?\[?"?(?<a>{name})/(?<p>{name})"#),
            format!(r"(?<q>{name})_(?<b>{name})\([0-9a-f]"),
            format!(r#"pod "(?<r>{name})" \(UID"#),
        ];
        Regex::new(&ways.join("|")).expect("it is valid")
    });
    let found = POD.captures_iter(text).last()?;
    let first = |groups: &[&str]| groups.iter().find_map(|group| Some(found.name(group)?.as_str()));
    Some(qualified(first(&["a", "b"]), workload_of(first(&["p", "q", "r"])?)).into())
}

/// A message without its header. Few checks read it, so it is made when one does.
pub struct Gist {
    text: Arc<str>,
    made: OnceLock<Box<str>>,
}

impl Gist {
    pub fn of(text: &Arc<str>) -> Arc<Self> {
        Arc::new(Self { text: Arc::clone(text), made: OnceLock::new() })
    }
}

impl Cell for Gist {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        str::declare(heading, then(&get, |gist| Some(&**gist.made.get_or_init(|| gist_of(&gist.text)))), columns);
    }
}

/// The quotes of `text` are no longer escaped, so the pairs at its end are told by their form.
fn gist_of(text: &str) -> Box<str> {
    static PAIRS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?: \w+=(?:"[^ "]*"|[^ "]+))+$"#).expect("it is valid"));
    let text = text.strip_prefix("FATAL ").unwrap_or(text);
    let after_header = text.split_once("] ").filter(|(header, _)| header.starts_with('[') || !header.contains(' '));
    let text = after_header.or_else(|| text.split_once(" msg=")).map_or(text, |(_, rest)| rest);
    let text = text.strip_prefix("\"command failed\" err=").unwrap_or(text).replacen("\" err=\"", ": ", 1);
    let Some(inner) = text.strip_prefix('"') else { return quoted(&text).into() };
    let inner =
        PAIRS.find(inner).map_or_else(|| inner.strip_suffix('"').unwrap_or(inner), |pairs| &inner[..pairs.start()]);
    quoted(inner).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_names_a_pod_in_its_own_way() {
        for (text, workload) in [
            (r#""Error syncing pod, skipping" err="…" pod="depot/van-5d8f7c6b4x-x7k2p" podUID="0a""#, "depot/van"),
            (r#"Error syncing pod 0a1b ("van-x7k2p_depot(0a1b)"), skipping"#, "depot/van"),
            (r#"MountVolume.SetUp failed for volume "keys" pod "van-x7k2p" (UID: "0a1b")"#, "van"),
        ] {
            assert_eq!(workload_in(text).as_deref(), Some(workload));
        }
    }

    #[test]
    fn a_gist_has_the_message_and_its_error_without_the_header() {
        assert_eq!(
            &*gist_of(r#"FATAL a.go:74] "Cannot start" err="no runtime" pod="a/b""#),
            "Cannot start: no runtime"
        );
        assert_eq!(&*gist_of(r#"time="2031-03-09T14:02:07Z" level=info msg="no [a] peer""#), "no [a] peer");
    }
}
