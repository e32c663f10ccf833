//! What a key says about its value, in whichever way the two are written.

use std::collections::HashMap;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::redact::kind::{Certainty, Kind, Removal};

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
    /// The name of a Secret, or perhaps a secret itself.
    SecretName,
    /// A value from an object, which is removed unless it has only Kubernetes' own words.
    Field,
    Remove(Removal),
    /// A value that is Kubernetes' own or an id.
    Fixed,
    /// A key that says nothing. Its value is a name if it looks like one.
    Other,
}

const fn sure(kind: Kind) -> Rule {
    Rule::Name(kind, Certainty::Sure)
}

const fn likely(kind: Kind) -> Rule {
    Rule::Name(kind, Certainty::Likely)
}

/// Keys in lower case, without their dashes, dots and underscores.
const RULES: [(Rule, &str); 29] = [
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
         identity holder csr crd hpa image flowschema storageclass instance",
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
    (Rule::SecretName, "secret secretname"),
    (Rule::Field, "value values"),
    (
        Rule::Remove(Removal::Secret),
        "password passwd pwd pass passphrase token tokens bearer authorization cookie credential credentials \
         signature sig apikey accesskey accesskeyid secretkey privatekey encryptionkey signingkey sharedkey accountkey \
         certificatekey sessionkey licensekey clientsecret accesstoken authtoken idtoken refreshtoken pgpassword \
         continue dsn connectionstring",
    ),
    (Rule::Remove(Removal::Command), "command cmd cmdline commandline args argv execcommand"),
    (
        Rule::Remove(Removal::Body),
        "body requestobject responseobject patch data stringdata binarydata raw env spec annotations labels payload \
         manifest diff",
    ),
    (Rule::Fixed, "auditid caller level stage verb ts time timestamp subresource logger accept protocol mediatype"),
];

static BY_KEY: LazyLock<HashMap<&[u8], Rule, RandomState>> = LazyLock::new(|| {
    RULES.iter().flat_map(|(rule, keys)| keys.split(' ').map(|key| (key.as_bytes(), *rule))).collect()
});

impl Rule {
    /// The rule of a key or, failing that, of its last words: `--oidc-client-secret` and `oldPod`.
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
        let is_setting = key.starts_with("--") || key.contains('_') && !key.contains(char::is_lowercase);
        match found {
            None => Self::Other,
            Some((Self::SecretName | Self::StorageKey, _)) if is_setting && !key.ends_with("name") => {
                Self::Remove(Removal::Secret)
            }
            Some((rule, 0)) => rule,
            Some((Self::Name(kind, _), _)) => likely(kind),
            Some((Self::Fixed | Self::Field, _)) => Self::Other,
            Some((rule, _)) => rule,
        }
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
        assert_eq!(Rule::of_key("--token-auth-file"), Rule::Other);
        assert_eq!(Rule::of_key("bypass"), Rule::Other);
        for key in ["--oidc-client-secret", "AWS_SECRET_ACCESS_KEY", "dbPassword", "--master-key"] {
            assert_eq!(Rule::of_key(key), Rule::Remove(Removal::Secret), "{key}");
        }
    }
}
