//! The kinds of name, and of text that is removed.

use serde::{Deserialize, Serialize};

/// What a name stands for. A name that is seen as several kinds counts as the first of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Address,
    Account,
    Email,
    ApiGroup,
    Webhook,
    Namespace,
    Node,
    User,
    Group,
    ServiceAccount,
    Service,
    Agent,
    Resource,
    /// The `Kind` of a custom resource.
    Type,
    Host,
    /// A project, a subscription or a cluster at a provider.
    Cloud,
    Object,
    Extra,
    Label,
    /// A word that the user gave with `--also`.
    Also,
    /// Any other word that is not known. It may be a secret, so the map has only the last of its stand-ins.
    Word,
    /// An id that Kubernetes, etcd or a runtime has made. It stands in for itself.
    Id,
}

impl Kind {
    /// What its stand-ins start with, and what the summary calls one name and several.
    const fn words(self) -> [&'static str; 3] {
        match self {
            Self::Address => ["", "address", "addresses"],
            Self::Account => ["", "cloud account", "cloud accounts"],
            Self::Email => ["email-", "e-mail address", "e-mail addresses"],
            Self::ApiGroup => ["api-group-", "API group", "API groups"],
            Self::Webhook => ["webhook-", "webhook", "webhooks"],
            Self::Namespace => ["namespace-", "namespace", "namespaces"],
            Self::Node => ["node-", "node", "nodes"],
            Self::User => ["user-", "user", "users"],
            Self::Group => ["group-", "group", "groups"],
            Self::ServiceAccount => ["service-account-", "service account", "service accounts"],
            Self::Service => ["service-", "Service", "Services"],
            Self::Agent => ["agent-", "agent", "agents"],
            Self::Resource => ["resource-", "custom resource", "custom resources"],
            Self::Type => ["Kind", "custom kind", "custom kinds"],
            Self::Host => ["host-", "host", "hosts"],
            Self::Cloud => ["cloud-", "name in a cloud", "names in clouds"],
            Self::Object => ["object-", "object", "objects"],
            Self::Extra => ["extra-", "extra of a user", "extras of users"],
            Self::Label => ["label-", "label", "labels"],
            Self::Also => ["word-", "word from --also", "words from --also"],
            Self::Word => ["text-", "other word", "other words"],
            Self::Id => ["", "id", "ids"],
        }
    }

    pub fn prefix(self) -> &'static str {
        self.words()[0]
    }

    pub fn noun(self, count: usize) -> &'static str {
        self.words()[if count == 1 { 1 } else { 2 }]
    }
}

/// How clearly its place shows that a text is a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Certainty {
    /// Only a name stands there, so even an everyday word is one.
    Sure,
    /// An everyday word there is a name only if a sure place has shown that it is one.
    Likely,
    /// Any text may stand there, even a secret. It is a name only if another place has shown that it is one.
    Possible,
}

/// Text that is taken out, and has no stand-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Removal {
    Secret,
    Command,
    Body,
    /// A line, a field or a parameter that is not understood.
    Unknown,
}

/// The text that takes the place of a removed value.
pub const REMOVED: &str = "REDACTED";

/// How many pieces of text were removed, for each [`Removal`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Removals([usize; 4]);

impl Removals {
    pub fn count(&mut self, removal: Removal) {
        self.0[removal as usize] += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }

    pub fn of(self, removal: Removal) -> usize {
        self.0[removal as usize]
    }
}
