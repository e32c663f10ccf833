//! The messages that the steps themselves look for, whatever the checks ask for.

use std::sync::LazyLock;

use crate::read::Texts;

/// What a message says about the life of its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// An API server starts.
    Start,
    Serving,
    /// An API server is told to stop.
    Shutdown,
    /// These two are the same for any other program.
    OtherStart,
    OtherShutdown,
    /// Any of Kubernetes' programs begins to run.
    Launch,
    /// A controller has the caches that its start waits for.
    Ready,
    /// From 1.35 the line does not say which caches they are.
    SomeCachesSynced,
    /// etcd is slow itself.
    EtcdComplaint,
    /// etcd gives the id of its member.
    Member,
    /// A program of a node starts, and the node or that program says that it is up.
    NodeStart,
    NodeUp,
    /// k3s or RKE2 starts with no control plane.
    AgentStart,
    /// A kubelet names the pod of an API server, and so runs one.
    StaticPod,
    /// systemd tells a program of the node to stop, or says that a program has ended.
    UnitStop,
    UnitExit,
    WritesAuditLog,
    WritesNoAuditLog,
}

#[rustfmt::skip]
const MARKS: [(Mark, &[&str]); 17] = [
    (Mark::Shutdown, &["Shutting down kubernetes service endpoint reconciler", "ShutdownInitiated", "Stopping kubelite"]),
    (Mark::Start, &["Version: v1."]),
    (Mark::Serving, &["Serving securely on"]),
    (Mark::OtherShutdown, &["signal; shutting down", "signal, shutting down"]),
    (Mark::OtherStart, &["starting an etcd server", "etcd Version: ", "Unable to get configmap/"]),
    (Mark::Launch, &["Golang settings"]),
    (Mark::Ready, &["Caches are synced"]),
    (Mark::EtcdComplaint, &["took too long", "slow fdatasync", "sync duration of", "lost leader", "elected leader", "no leader"]),
    (Mark::Member, &["starting local member"]),
    (Mark::AgentStart, &["Starting k3s agent", "Starting rke2 agent"]),
    (Mark::NodeStart, &["Kubelet version", "Starting k3s v", "Starting rke2 v", "starting containerd", "Starting CRI-O"]),
    (Mark::NodeUp, &["Successfully registered node", "just became ready", "has initialized successfully", "kubectl is now configured"]),
    (Mark::NodeUp, &["k3s is up and running", "rke2 is up and running", "machine is running and ready"]),
    (Mark::UnitStop, &["Stopping containerd", "Stopping kubelet", "Stopping Kubernetes", "Stopping Docker", "Stopping Container Runtime"]),
    (Mark::UnitExit, &["ain process exited"]),
    (Mark::StaticPod, &["pod=\"kube-system/kube-apiserver-"]),
    (Mark::WritesAuditLog, &["FLAG: --audit-log-path=\""]),
];

impl Mark {
    pub fn texts() -> impl Iterator<Item = &'static str> {
        MARKS.into_iter().flat_map(|(_, texts)| texts).copied()
    }

    pub fn of(message: &str) -> Option<Self> {
        static ANY: LazyLock<Texts> = LazyLock::new(|| Texts::new(Mark::texts().map(str::to_owned).collect()));
        ANY.any_in(message).then_some(())?;
        let has = |texts: &[&str]| texts.iter().any(|text| message.contains(text));
        match MARKS.into_iter().find(|(_, texts)| has(texts))?.0 {
            Self::Start if has(&["controllermanager.go", "APIVersion: v", "apiVersion: v"]) => None,
            Self::Ready if !has(&["client-ca"]) => message.ends_with("synced\"").then_some(Self::SomeCachesSynced),
            Self::WritesAuditLog if has(&["-path=\"\""]) => Some(Self::WritesNoAuditLog),
            mark => Some(mark),
        }
    }
}
