//! A bucket, its client, and that client's errors in the user's words.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock};

use object_store::ObjectStore;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::names::display;
use super::services::{self, Service};
use crate::storage::failure::fatal;

/// `s3://bucket`, `gs://bucket`, `az://container`, or the whole URL of one file behind HTTP.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bucket {
    pub url: String,
    /// Whether the machine's metadata service may be asked for credentials.
    #[serde(skip)]
    pub instance_credentials: bool,
}

impl std::fmt::Debug for Bucket {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&display(self.url.as_ref()))
    }
}

impl Bucket {
    /// The bucket of `url`, and the key in it.
    pub fn parse(url: &str, instance_credentials: bool) -> (Self, String) {
        let end = url.match_indices('/').nth(2).filter(|_| !url.starts_with("http")).map_or(url.len(), |(at, _)| at);
        (Self { url: url[..end].to_owned(), instance_credentials }, url[end..].trim_start_matches('/').to_owned())
    }

    pub fn is_http(&self) -> bool {
        self.url.starts_with("http")
    }

    pub fn has_append_blobs(&self) -> bool {
        Service::of(&self.url) == Service::Azure
    }

    /// Whether the URL names a bucket and nothing more. A worker checks this for the ones it is sent.
    #[cfg(feature = "cluster")]
    pub fn is_plain(&self) -> bool {
        Self::parse(&self.url, self.instance_credentials).0 == *self
    }

    /// Returns the bucket's client. There is one for each bucket, so that connections are reused.
    /// A forked child makes its own, since the connections of its parent's clients are of no use to it.
    pub fn store(&self) -> io::Result<Arc<dyn ObjectStore>> {
        type Stores = HashMap<(u32, Bucket), Arc<dyn ObjectStore>>;
        static STORES: LazyLock<Mutex<Stores>> = LazyLock::new(Mutex::default);
        let (mut stores, key) = (STORES.lock(), (std::process::id(), self.clone()));
        if let Some(store) = stores.get(&key) {
            return Ok(Arc::clone(store));
        }
        let store = Service::of(&self.url).client(&self.url, self.is_signed()).map_err(|error| self.explain(&error))?;
        stores.insert(key, Arc::clone(&store));
        Ok(store)
    }

    fn is_signed(&self) -> bool {
        self.instance_credentials || Service::of(&self.url).has_credentials()
    }

    /// Rewords a client's error for the user, and removes any secret from it.
    pub fn explain(&self, error: &object_store::Error) -> io::Error {
        use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};
        let text = error.to_string();
        let says = |words: &[&str]| words.iter().any(|words| text.contains(words));
        let advice = Service::of(&self.url).login_advice();
        let with_advice = |problem: &str| advice.map_or(problem.to_owned(), |advice| format!("{problem}. {advice}"));
        let denied = || match (advice, self.is_signed()) {
            (None, _) => "access denied".to_owned(),
            (_, true) => "access denied to the credentials in the environment".to_owned(),
            (_, false) => with_advice("access denied to an unsigned request, since the environment has no credentials"),
        };
        fatal(match error {
            NotFound { .. } => "no such object".to_owned(),
            Precondition { .. } => CHANGED.to_owned(),
            _ if says(&["InvalidObjectState", "BlobArchived"]) => {
                "the object is archived; restore it, or name only the objects that are not".to_owned()
            }
            PermissionDenied { .. } | Unauthenticated { .. } => denied(),
            _ if says(&["403 Forbidden", "401 Unauthorized"]) => denied(),
            _ if says(&["ExpiredToken"]) => with_advice("the credentials in the environment have expired"),
            _ if says(&["unknown variant `external_account"]) => with_advice("the credentials cannot be used"),
            _ if says(&["NoSuchBucket", "ContainerNotFound"]) => "no such bucket".to_owned(),
            _ if says(&["redirect without LOCATION"]) => "the bucket is in another region; set AWS_REGION".to_owned(),
            _ if says(&["Account must be specified"]) => "name the storage account in AZURE_STORAGE_ACCOUNT".to_owned(),
            _ => without_secrets(&text),
        })
    }
}

pub const CHANGED: &str = "the object changed during the query; run it again";

/// Drops the server's own reply, which may echo the request, and each URL's query and password.
fn without_secrets(text: &str) -> String {
    let text = text.split('<').next().unwrap_or(text).trim_end_matches([' ', ':']);
    let word = |word: &str| match word.find("http") {
        Some(at) if word.contains("://") => format!("{}{}", &word[..at], display(word[at..].as_ref())),
        _ => word.to_owned(),
    };
    let text = text.split(' ').map(word).collect::<Vec<_>>().join(" ");
    services::secrets().fold(text, |text, secret| text.replace(&secret, "***"))
}
