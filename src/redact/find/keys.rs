//! What a key says about its value, in whichever way the two are written.

use std::collections::HashMap;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::redact::kind::{Certainty, Kind};

const KEY_BYTES_MAX: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Name(Kind, Certainty),
    /// An API group, or a group of users.
    AnyGroup,
    UserAgent,
    /// A key in etcd.
    StorageKey,
    /// The end of a range in etcd, which is a prefix with `0` in place of its last `/`.
    RangeEnd,
    Selector,
    /// An id that Kubernetes, etcd or a runtime has made. It is kept, here and wherever else it stands.
    Id,
    /// Each request has its own, so these are kept without being learnt.
    AuditId,
    /// A key that says nothing.
    Other,
}

const fn sure(kind: Kind) -> Rule {
    Rule::Name(kind, Certainty::Sure)
}

const fn likely(kind: Kind) -> Rule {
    Rule::Name(kind, Certainty::Likely)
}

/// Keys in lower case, without their dashes, dots and underscores.
const RULES: &[(Rule, &str)] = &[
    (sure(Kind::Namespace), "namespace ns namespacename"),
    (likely(Kind::Namespace), "namespaces"),
    (sure(Kind::Node), "node nodename machine hostnameoverride"),
    (likely(Kind::Node), "nodes minion"),
    (sure(Kind::User), "user username impersonateuser"),
    (likely(Kind::User), "users subject principal sessionname cn commonname login owner email"),
    (sure(Kind::Group), "groups impersonategroup"),
    (sure(Kind::ServiceAccount), "serviceaccount serviceaccountname"),
    (sure(Kind::Service), "service servicename svc"),
    (sure(Kind::Webhook), "webhook webhookname"),
    (likely(Kind::ApiGroup), "apigroup groupversion apiversion"),
    (likely(Kind::Resource), "resource resources"),
    (likely(Kind::Type), "kind"),
    (likely(Kind::Host), "host hostname hosts servername addr address dnsnames lookup domain sni"),
    (likely(Kind::Agent), "manager fieldmanager"),
    (
        sure(Kind::Object),
        "pod podname deployment replicaset statefulset daemonset job cronjob configmap pvc claimname apffs apfpl",
    ),
    (
        likely(Kind::Object),
        "name names object obj item pods container containers volume pv lease lock endpoints endpointslice ingress \
         role rolebinding clusterrole clusterrolebinding binding policy quota configuration cluster clusterid \
         identity holder csr crd hpa image flowschema storageclass instance secretname",
    ),
    (
        likely(Kind::Cloud),
        "project projectid tenant tenantid subscription subscriptionid resourcegroup account accountid bucket audience audiences",
    ),
    (Rule::AnyGroup, "group"),
    (Rule::UserAgent, "useragent"),
    (Rule::StorageKey, "key rangebegin"),
    (Rule::RangeEnd, "rangeend"),
    (Rule::Selector, "selector labelselector fieldselector fields"),
    (
        Rule::Id,
        "uid containerid sandboxid sandbox memberid member peerid peer leaderid leader commit sha256 hash execsync",
    ),
    (Rule::AuditId, "auditid"),
];

static BY_KEY: LazyLock<HashMap<&[u8], Rule, RandomState>> = LazyLock::new(|| {
    RULES.iter().flat_map(|(rule, keys)| keys.split(' ').map(|key| (key.as_bytes(), *rule))).collect()
});

impl Rule {
    /// The rule of a key or, failing that, of its last words: `spec.nodeName` and `oldPod`.
    pub fn of_key(key: &str) -> Self {
        let bytes = key.as_bytes();
        let mut folded = [0; KEY_BYTES_MAX];
        let mut start = folded.len();
        let mut found = None;
        for (at, byte) in bytes.iter().enumerate().rev().filter(|(_, byte)| byte.is_ascii_alphanumeric()) {
            let Some(next) = start.checked_sub(1) else { break };
            start = next;
            folded[start] = byte.to_ascii_lowercase();
            let starts_word = bytes[..at].last().is_none_or(|before| {
                !before.is_ascii_alphanumeric() || byte.is_ascii_uppercase() && !before.is_ascii_uppercase()
            });
            if starts_word && let Some(&rule) = BY_KEY.get(&folded[start..]) {
                found = Some((rule, at));
            }
        }
        match found {
            None => Self::Other,
            Some((rule, 0)) => rule,
            Some((Self::Name(kind, _), _)) => likely(kind),
            Some((rule, _)) => rule,
        }
    }

    /// Whether a value in hexadecimal after `key` is an id, and not a name or a secret.
    pub fn takes_id(self, key: &str) -> bool {
        matches!(self, Self::Id | Self::AuditId) || matches!(key, "pod" | "container" | "cluster" | "cluster-id")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_ending_of_a_key_decides() {
        assert_eq!(Rule::of_key("nodeName"), sure(Kind::Node));
        assert_eq!(Rule::of_key("spec.nodeName"), likely(Kind::Node));
        assert_eq!(Rule::of_key("User-Agent"), Rule::UserAgent);
        assert_eq!(Rule::of_key("remote-peer-id"), Rule::Id);
        assert_eq!(Rule::of_key("--token-auth-file"), Rule::Other);
        assert_eq!(Rule::of_key("anode"), Rule::Other);
    }
}
