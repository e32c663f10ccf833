//! Takes a name apart, so that Kubernetes' own parts stay and each other part gets its own stand-in.
//!
//! ```text
//! system:serviceaccount:NAMESPACE:NAME   SERVICE.NAMESPACE.svc   v1.GROUP   kube-apiserver-NODE   NAMESPACE/NAME
//! ```

use super::shapes::is_email;
use super::values::is_name_like;
use super::{Finder, What};
use crate::klog::api::split_address;
use crate::limits::NAME_BYTES_MAX;
use crate::redact::kind::Certainty::{self, Likely, Sure};
use crate::redact::kind::{Kind, REMOVED, Removal};
use crate::redact::unknown::each_unknown;
use crate::redact::unknown::is_everyday;
use crate::redact::unknown::is_foreign;
use crate::redact::vocabulary::{is_built_in, is_id, is_public_domain, is_version};

const NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

/// Static pods and leases are named for their component and their node.
const COMPONENTS: [&str; 8] = [
    "kube-apiserver-",
    "kube-controller-manager-",
    "kube-scheduler-",
    "kube-proxy-",
    "kube-api-access-",
    "apiserver-",
    "coredns-",
    "etcd-",
];

impl<'a> Finder<'a> {
    pub(super) fn name(&mut self, name: &'a str, kind: Kind, certainty: Certainty) {
        let is_identity = matches!(kind, Kind::User | Kind::Group | Kind::Extra | Kind::Agent);
        let is_own = if kind == Kind::Namespace { NAMESPACES.contains(&name) } else { is_built_in(name) };
        // An address and an ARN are found by their shape.
        if name.is_empty() || is_own || name.starts_with("arn:") || is_address(name) {
        } else if name.len() > NAME_BYTES_MAX {
            self.note(name, What::Removed(Removal::Unknown, REMOVED));
        } else if let Some(rest) = name.strip_prefix("system:") {
            self.system_name(rest, kind, certainty);
        } else if is_email(name) {
            self.note(name, What::Name(Kind::Email, Sure));
        } else if is_identity {
            self.note(name, What::Name(kind, certainty));
        } else if name.contains(['/', '(']) || name.contains('_') && self.after(name).starts_with('(') {
            self.qualified_name(name, kind, certainty);
        } else if let (host, Some(port)) = split_address(name)
            && port.bytes().all(|byte| byte.is_ascii_digit())
            && !host.is_empty()
        {
            self.name(host, kind, certainty);
        } else if !(name.contains('.') && self.dotted_name(name, kind, certainty)) {
            self.simple_name(name, kind, certainty);
        }
    }

    fn simple_name(&mut self, name: &'a str, kind: Kind, certainty: Certainty) {
        let node = COMPONENTS.iter().find_map(|component| name.strip_prefix(component));
        match kind {
            Kind::Resource | Kind::Type if !is_foreign(name) => {}
            Kind::ApiGroup if is_version(name) => {}
            Kind::Object | Kind::Host
                if let Some(node) = node.filter(|node| !is_everyday(node) && !is_everyday(name)) =>
            {
                self.note(node, What::Name(kind, Likely));
            }
            _ => self.note(name, What::Name(kind, certainty)),
        }
    }

    /// The part after `system:`.
    fn system_name(&mut self, rest: &'a str, kind: Kind, certainty: Certainty) {
        match rest.split_once(':') {
            Some(("serviceaccount" | "serviceaccounts", account)) => {
                let (namespace, name) = account.split_once(':').unwrap_or((account, ""));
                self.name(namespace, Kind::Namespace, Sure);
                self.name(name, Kind::ServiceAccount, Sure);
            }
            Some(("node", node)) => self.name(node, Kind::Node, Sure),
            Some(("bootstrap", id)) => self.name(id, Kind::User, Sure),
            _ if is_foreign(rest) => self.note(rest, What::Name(kind, certainty)),
            _ => {}
        }
    }

    /// `NAMESPACE/NAME`, `GROUP/VERSION`, or the kubelet's `POD_NAMESPACE(UID)`.
    fn qualified_name(&mut self, name: &'a str, kind: Kind, certainty: Certainty) {
        let name = name.split('(').next().unwrap_or(name);
        match (name.split_once('/'), name.rsplit_once('_')) {
            (Some((group, version)), _) if is_version(version) => self.name(group, Kind::ApiGroup, Likely),
            (Some((namespace, name)), _) if !namespace.contains(['.', ':']) && !name.contains('/') => {
                // `pods/status` has the same form.
                if kind != Kind::Resource || is_foreign(namespace) {
                    self.name(namespace, if kind == Kind::Resource { kind } else { Kind::Namespace }, certainty);
                    self.name(name, kind, certainty);
                }
            }
            (Some(_), _) => self.segments(&name.split('/').collect::<Vec<_>>()),
            (None, Some((pod, namespace))) => {
                self.name(pod, kind, certainty);
                self.name(namespace, Kind::Namespace, certainty);
            }
            (None, None) => self.name(name, kind, certainty),
        }
    }

    /// Returns false if the name has no part that is Kubernetes' own.
    fn dotted_name(&mut self, name: &'a str, kind: Kind, certainty: Certainty) -> bool {
        let (Some((first, rest)), Some((front, last))) = (name.split_once('.'), name.rsplit_once('.')) else {
            return false;
        };
        if last.len() == 16 && is_id(last) {
            // An Event is named for its object and its time.
            self.name(front, kind, Likely);
            self.note(last, What::Kept);
        } else if is_public_domain(name) {
            for label in name.rsplit('.').skip(2).filter(|label| is_foreign(label)) {
                self.note(label, What::Name(kind.max(Kind::Resource), Likely));
            }
        } else if is_version(first) && !rest.starts_with(char::is_numeric) {
            self.name(rest, if rest.contains(char::is_uppercase) { Kind::Type } else { Kind::ApiGroup }, Likely);
        } else if let Some(at) = name.find(".svc.").or_else(|| name.strip_suffix(".svc").map(str::len)) {
            let kinds = [Kind::Namespace, Kind::Service].into_iter().chain(std::iter::repeat(Kind::Object));
            name[..at].rsplit('.').zip(kinds).for_each(|(label, kind)| self.name(label, kind, Sure));
            self.name(name.get(at + ".svc.".len()..).unwrap_or(&name[..0]), Kind::Host, Likely);
        } else if kind == Kind::Resource || is_built_in(rest) && !is_foreign(first) {
            self.name(first, Kind::Resource, certainty);
            self.name(rest, Kind::ApiGroup, Likely);
        } else {
            return false;
        }
        true
    }

    /// Takes each unknown word of `text` as a name. This is for the names of files and streams, which are no secrets.
    pub(super) fn unknown_parts(&mut self, text: &'a str) {
        let whole = self.text;
        each_unknown(whole, self.range(text), |word| self.name(&whole[word], Kind::Object, Sure));
    }

    /// `PRODUCT/VERSION (PLATFORM) MORE`. The version and the platform help a maintainer, and stay.
    pub(super) fn user_agent(&mut self, agent: &'a str) {
        let (product, rest) = agent.split_once('/').unwrap_or((agent, ""));
        self.name(product, Kind::Agent, Sure);
        // A client built from Kubernetes names the commit.
        let commit = rest.split_once("kubernetes/").and_then(|(_, rest)| rest.split('/').next());
        commit
            .into_iter()
            .filter(|commit| commit.len() == 7 && is_id(commit))
            .for_each(|commit| self.note(commit, What::Kept));
    }

    /// Until 1.17: `GET /api/v1/pods: (3.2ms) 200 [AGENT 192.0.2.7:40112]`.
    pub(super) fn oldest_request_line(&mut self) -> Option<()> {
        let line = self.text.strip_suffix(']').filter(|text| text.contains("s) "))?.lines().next_back()?;
        let (client, address) = line.rsplit_once(' ')?;
        let (_, agent) = client.split_once(" [").filter(|_| is_address(address))?;
        self.user_agent(agent.trim_matches(['[', ']']));
        Some(())
    }

    /// `app=web,tier in (a,b)`, or `spec.nodeName=a`.
    pub(super) fn selector(&mut self, selector: &'a str) {
        for term in selector.split(',') {
            let Some((key, value)) = term.split_once('=') else { continue };
            let value = value.trim_start_matches('=');
            match key.trim_end_matches('!').rsplit_once('.').filter(|_| !key.contains('/')) {
                Some((_, "name")) => self.name(value, Kind::Object, Sure),
                Some((_, "namespace")) => self.name(value, Kind::Namespace, Sure),
                Some((_, "nodeName")) => self.name(value, Kind::Node, Sure),
                _ if is_name_like(value) && !value.contains('/') => self.name(value, Kind::Label, Likely),
                _ => {}
            }
        }
    }

    /// The whole text is the name of a stream.
    pub(super) fn stream_label(&mut self, is_unit: bool) {
        let label = self.text;
        match label.split('/').collect::<Vec<_>>()[..] {
            [host, _] if is_unit => self.name(host, Kind::Node, Sure),
            [namespace, pod, _] if is_name_like(label) => {
                self.name(namespace, Kind::Namespace, Likely);
                self.name(pod, Kind::Object, Likely);
            }
            [pod, _] if is_name_like(label) => self.name(pod, Kind::Object, Likely),
            _ => {}
        }
        self.scan(label);
        self.unknown_parts(label);
    }
}

fn is_address(name: &str) -> bool {
    let may_be = name.starts_with(|first: char| first.is_ascii_digit()) || name.contains(':');
    may_be && split_address(name.split('/').next().unwrap_or(name)).0.parse::<std::net::IpAddr>().is_ok()
}
