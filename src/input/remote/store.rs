//! Clients for buckets, configured from the usual environment variables.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::{BackoffConfig, ClientConfigKey, ClientOptions, ObjectStore, RetryConfig};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::input::location::fatal;

const AWS_CREDENTIALS: [&str; 4] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];
const GOOGLE_CREDENTIALS: [&str; 4] = [
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_SERVICE_ACCOUNT",
    "GOOGLE_SERVICE_ACCOUNT_PATH",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
];
const SECRETS: [&str; 4] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_SERVICE_ACCOUNT_KEY"];

/// A request has no time limit, since an object may be of any size. The reader limits silences instead.
const NO_TIMEOUT: &str = "30days";

/// `s3://bucket`, `gs://bucket`, or the whole URL of one file behind HTTP.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bucket {
    pub url: String,
    /// Whether the machine's metadata service may be asked for credentials.
    #[serde(skip)]
    pub instance_credentials: bool,
}

impl std::fmt::Debug for Bucket {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&super::display(self.url.as_ref()))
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

    /// Whether the URL names a bucket and nothing more. A worker checks this for the ones it is sent.
    #[cfg(feature = "cluster")]
    pub fn is_plain(&self) -> bool {
        Self::parse(&self.url, self.instance_credentials).0 == *self
    }

    /// Returns the bucket's client. There is one for each bucket, so that connections are reused.
    pub fn store(&self) -> io::Result<Arc<dyn ObjectStore>> {
        static STORES: LazyLock<Mutex<HashMap<Bucket, Arc<dyn ObjectStore>>>> = LazyLock::new(Mutex::default);
        let mut stores = STORES.lock();
        if let Some(store) = stores.get(self) {
            return Ok(Arc::clone(store));
        }
        let store = self.build().map_err(|error| self.explain(&error))?;
        stores.insert(self.clone(), Arc::clone(&store));
        Ok(store)
    }

    fn build(&self) -> object_store::Result<Arc<dyn ObjectStore>> {
        let retry = RetryConfig {
            backoff: BackoffConfig {
                init_backoff: Duration::from_millis(100),
                max_backoff: Duration::from_secs(5),
                base: 2.0,
            },
            max_retries: 6,
            retry_timeout: Duration::from_secs(60),
        };
        let is_unsigned =
            |names: [&str; 4]| !self.instance_credentials && names.iter().all(|name| variable(name).is_none());
        if self.url.starts_with("s3://") {
            let builder = AmazonS3Builder::from_env().with_url(&self.url).with_retry(retry).with_allow_http(true);
            let mut builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), NO_TIMEOUT);
            if let Some(endpoint) = variable("AWS_ENDPOINT_URL_S3") {
                builder = builder.with_endpoint(endpoint);
            }
            // With incomplete credentials, the client would fall back to the metadata service.
            let has_role = variable("AWS_ROLE_ARN").is_some() || variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_none();
            let has_token =
                variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").is_some() || variable(AWS_CREDENTIALS[3]).is_none();
            let is_partial =
                !(has_role && has_token) && variable(AWS_CREDENTIALS[0]).is_none() && !self.instance_credentials;
            if is_unsigned(AWS_CREDENTIALS) || is_partial {
                builder = builder.with_skip_signature(true);
            }
            Ok(Arc::new(builder.build()?))
        } else if self.url.starts_with("gs://") {
            let options = ClientOptions::new().with_allow_http(true).with_timeout_disabled();
            let mut builder = GoogleCloudStorageBuilder::from_env()
                .with_url(&self.url)
                .with_retry(retry)
                .with_client_options(options);
            if let Some(host) = variable("STORAGE_EMULATOR_HOST") {
                builder = builder.with_base_url(&host);
            }
            Ok(Arc::new(builder.with_skip_signature(is_unsigned(GOOGLE_CREDENTIALS)).build()?))
        } else {
            let options = ClientOptions::new().with_allow_http(true).with_timeout_disabled();
            Ok(Arc::new(HttpBuilder::new().with_url(&self.url).with_retry(retry).with_client_options(options).build()?))
        }
    }

    /// Rewords a client's error for the user, and removes any secret from it.
    pub fn explain(&self, error: &object_store::Error) -> io::Error {
        use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};
        let text = error.to_string();
        let denied = "access denied (requests are signed with the credentials in the environment, and unsigned if there are none)";
        fatal(match error {
            NotFound { .. } => "no such object".to_owned(),
            Precondition { .. } => CHANGED.to_owned(),
            PermissionDenied { .. } | Unauthenticated { .. } => denied.to_owned(),
            _ if text.contains("403 Forbidden") || text.contains("401 Unauthorized") => denied.to_owned(),
            _ if text.contains("NoSuchBucket") => "no such bucket".to_owned(),
            _ => without_secrets(&text),
        })
    }
}

pub const CHANGED: &str = "the object changed during the query; run it again";

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Drops the server's own reply, which may echo the request, and each URL's query and password.
fn without_secrets(text: &str) -> String {
    let text = text.split('<').next().unwrap_or(text).trim_end_matches([' ', ':']);
    let word = |word: &str| match word.find("http") {
        Some(at) if word.contains("://") => format!("{}{}", &word[..at], super::display(word[at..].as_ref())),
        _ => word.to_owned(),
    };
    let text = text.split(' ').map(word).collect::<Vec<_>>().join(" ");
    SECRETS.into_iter().filter_map(variable).fold(text, |text, secret| text.replace(&secret, "***"))
}
