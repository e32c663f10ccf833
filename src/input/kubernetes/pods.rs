//! Finds the containers of a control plane.

use serde::Deserialize;

use super::kubectl::{Failure, Kubectl};
use crate::klog::time::Micros;

/// Every distribution gives the containers these names, whatever it calls their pods. The last is kOps' etcd.
const CONTAINERS: [&str; 5] = ["kube-apiserver", "etcd", "kube-controller-manager", "kube-scheduler", "etcd-manager"];
/// kubeadm, kind, RKE2 and Talos label the pods, which saves listing the rest of the namespace.
const LABELLED: [&str; 2] = ["--namespace=kube-system", "--selector=tier=control-plane"];
/// OpenShift gives each component a namespace.
const OPENSHIFT: [&str; 4] = [
    "--namespace=openshift-kube-apiserver",
    "--namespace=openshift-etcd",
    "--namespace=openshift-kube-controller-manager",
    "--namespace=openshift-kube-scheduler",
];

#[derive(Clone, Debug)]
pub struct Container {
    pub namespace: String,
    pub pod: String,
    pub name: String,
    /// The id of the instance that `kubectl logs` gives. There is none while it waits to be restarted.
    pub current: Option<String>,
    /// The id of the instance that `kubectl logs --previous` gives.
    pub previous: Option<String>,
    /// When the current instance started, if it is running.
    pub started: Option<Micros>,
}

impl Container {
    pub fn component(&self) -> &str {
        if self.name == "etcd-manager" { "etcd" } else { &self.name }
    }
}

/// The containers that were found, and why some namespaces could not be listed.
pub fn list(kubectl: &Kubectl, is_stopped: &dyn Fn() -> bool) -> Result<(Vec<Container>, Vec<Failure>), Failure> {
    let mut containers = Vec::new();
    let mut refusals = Vec::new();
    let places = std::iter::once(&LABELLED[..]).chain(OPENSHIFT.chunks(1));
    for (index, place) in places.enumerate() {
        match kubectl.output(&[&["get", "pods", "--output=json"], place].concat(), is_stopped) {
            Ok(json) => containers.extend(containers_in(&json)?),
            Err(failure) if failure.is_forbidden() => refusals.push((index, failure)),
            Err(failure) => return Err(failure),
        }
        if index == 0 && !containers.is_empty() {
            break;
        }
    }
    // kOps and others have labels of their own.
    if containers.is_empty() && refusals.iter().all(|(index, _)| *index > 0) {
        containers = containers_in(&kubectl.output(&["get", "pods", "--output=json", LABELLED[0]], is_stopped)?)?;
        refusals.clear();
    }
    // Someone on OpenShift need not be allowed into `kube-system`, nor someone elsewhere into OpenShift's namespaces.
    refusals.retain(|(index, _)| (*index == 0) == containers.is_empty());
    Ok((containers, refusals.into_iter().map(|(_, failure)| failure).collect()))
}

fn containers_in(json: &[u8]) -> Result<Vec<Container>, Failure> {
    let invalid = |error| std::io::Error::other(format!("kubectl did not give a list of pods: {error}"));
    let mut containers = Vec::new();
    for Pod { metadata, spec, status } in serde_json::from_slice::<List>(json).map_err(invalid)?.items {
        for Named { name } in spec.containers.into_iter().filter(|container| CONTAINERS.contains(&&*container.name)) {
            let status = status.container_statuses.iter().find(|status| status.name == name);
            // A node that is cut off reports no status, but the log may still be there to fetch.
            let current = match status {
                Some(status) => status.state.waiting.is_none().then(|| status.id.clone()),
                None => Some(String::new()),
            };
            let previous = status.and_then(|status| Some(status.last_state.terminated.as_ref()?.id.clone()));
            containers.push(Container {
                namespace: metadata.namespace.clone(),
                pod: metadata.name.clone(),
                name,
                current,
                previous,
                started: status.and_then(|status| Some(status.state.running.as_ref()?.started_at?.timestamp_micros())),
            });
        }
    }
    Ok(containers)
}

#[derive(Deserialize)]
struct List {
    items: Vec<Pod>,
}

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    namespace: String,
}

#[derive(Deserialize)]
struct Spec {
    containers: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    #[serde(rename = "containerID")]
    id: String,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    waiting: Option<serde::de::IgnoredAny>,
    running: Option<Running>,
    terminated: Option<Terminated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    started_at: Option<chrono::DateTime<chrono::Utc>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Terminated {
    #[serde(rename = "containerID")]
    id: String,
}
