//! Which program wrote a stream, from its path, its label or its first records.

use crate::klog::text::contains;

/// A word in a name, and the component that it means.
const NAMES: [(&str, &str); 12] = [
    ("openshift-apiserver", "openshift-apiserver"),
    ("apiserver", "kube-apiserver"),
    ("cloud-controller-manager", "cloud-controller-manager"),
    ("controller-manager", "kube-controller-manager"),
    ("controllermanager", "kube-controller-manager"),
    ("scheduler", "kube-scheduler"),
    ("kube-proxy", "kube-proxy"),
    ("kubelite", "kubelite"),
    ("kubelet", "kubelet"),
    ("coredns", "coredns"),
    ("Last Start", "minikube"),
    ("etcd", "etcd"),
];

/// Text that only one component writes. The API server also writes the audit log.
const SIGNATURES: [(&str, &str); 22] = [
    ("external host was not specified", "kube-apiserver"),
    ("to ResourceManager", "kube-apiserver"),
    ("admission controller(s) successfully", "kube-apiserver"),
    ("quota admission added evaluator", "kube-apiserver"),
    ("--etcd-servers=", "kube-apiserver"),
    ("\"apiVersion\":\"audit.k8s.io/", "kube-apiserver"),
    ("allocated clusterIPs", "kube-apiserver"),
    ("\"GuaranteedUpdate etcd3", "kube-apiserver"),
    ("About to write a response", "kube-apiserver"),
    ("Failed calling webhook", "kube-apiserver"),
    (" controllermanager.go:", "kube-controller-manager"),
    ("app/controllermanager.go:", "kube-controller-manager"),
    ("Starting Kubernetes Scheduler", "kube-scheduler"),
    (" schedule_one.go:", "kube-scheduler"),
    (" proxier.go:", "kube-proxy"),
    (" kubelet.go:", "kubelet"),
    (" kubelet_node_status.go:", "kubelet"),
    ("\"caller\":\"etcdmain/", "etcd"),
    ("\"caller\":\"etcdserver/", "etcd"),
    ("\"caller\":\"mvcc/", "etcd"),
    (" | etcdmain: ", "etcd"),
    (" | etcdserver", "etcd"),
];

const SIGNATURE_BYTES: usize = 64 << 10;

/// For a file's own stream: a path that names a container is sure, and a bare name is only a hint.
pub fn of_file(container: Option<&str>, path: &str, sample: &[u8]) -> Option<String> {
    let sample = &sample[..sample.len().min(SIGNATURE_BYTES)];
    let signed = || SIGNATURES.iter().find(|(text, _)| contains(sample, text.as_bytes())).map(|(_, name)| *name);
    let named = || path.rsplit(['/', '!']).take(2).find_map(known_in);
    container.or_else(signed).or_else(named).map(str::to_owned)
}

/// For a section, a container or a unit: `kube-apiserver [49b4ef3c]`, `kube-system/etcd-a/etcd`.
pub fn of_label(label: &str, wrapper: &str) -> String {
    let name = label.split(" [").next().and_then(|name| name.rsplit('/').next()).unwrap_or(label);
    // A container's name is exact: `kube-apiserver-cert-syncer` is not the API server.
    let is_container = label.contains('/') && !wrapper.contains("journal") && !name.contains('.');
    known_in(name).filter(|_| !is_container).unwrap_or(name).to_owned()
}

fn known_in(name: &str) -> Option<&'static str> {
    NAMES.iter().find(|(word, _)| name.contains(word)).map(|(_, component)| *component)
}
