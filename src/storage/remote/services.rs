//! The client of each storage service, configured from the usual environment variables.
//!
//! With no credentials in the environment, requests are unsigned. Left to themselves, the clients
//! would ask the machine's metadata service.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::http::HttpBuilder;
use object_store::{
    BackoffConfig, ClientConfigKey, ClientOptions, ObjectStore, Result, RetryConfig, StaticCredentialProvider,
};
use percent_encoding::percent_decode_str;

use super::replies::Connector;

/// Each entry is a set of variables that is enough to sign with.
type Credentials = [&'static [&'static str]];

const AWS_CREDENTIALS: &Credentials = &[
    &["AWS_ACCESS_KEY_ID"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
];
const GOOGLE_CREDENTIALS: &Credentials =
    &[&[GOOGLE_TOKEN], &["GOOGLE_SERVICE_ACCOUNT"], &["GOOGLE_SERVICE_ACCOUNT_PATH"], &["GOOGLE_SERVICE_ACCOUNT_KEY"]];
const AZURE_CREDENTIALS: &Credentials = &[
    &["AZURE_STORAGE_ACCOUNT_KEY"],
    &["AZURE_STORAGE_ACCESS_KEY"],
    &["AZURE_STORAGE_SAS_KEY"],
    &["AZURE_STORAGE_SAS_TOKEN"],
    &["AZURE_STORAGE_TOKEN"],
    &["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_CLIENT_SECRET"],
    &["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE"],
];
const GOOGLE_TOKEN: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";

const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(5), base: 2.0 },
    max_retries: 6,
    retry_timeout: Duration::from_secs(60),
};
/// A request has no time limit, since an object may be of any size. The reader limits silences instead.
const NO_TIMEOUT: &str = "30days";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    S3,
    Google,
    Azure,
    Http,
}

impl Service {
    pub fn of(url: &str) -> Self {
        match url.split_once("://") {
            Some(("s3", _)) => Self::S3,
            Some(("gs", _)) => Self::Google,
            Some(("az", _)) => Self::Azure,
            _ => Self::Http,
        }
    }

    /// Whether the environment has credentials that its client can sign with.
    pub fn has_credentials(self) -> bool {
        let has = |sets: &Credentials| sets.iter().any(|set| set.iter().all(|name| variable(name).is_some()));
        match self {
            Self::S3 => has(AWS_CREDENTIALS),
            Self::Google => has(GOOGLE_CREDENTIALS) || has_usable_google_file(),
            Self::Azure => {
                let is_secret = |key| matches!(key, AzureConfigKey::AccessKey | AzureConfigKey::SasKey);
                has(AZURE_CREDENTIALS) || azure_cli_settings().into_iter().any(|(key, _)| is_secret(key))
            }
            Self::Http => false,
        }
    }

    /// What a user who has logged in with the service's own command must do for klogq to sign.
    pub fn login_advice(self) -> Option<&'static str> {
        Some(match self {
            Self::S3 => {
                "klogq reads no AWS profile or SSO session, so export their credentials: \
                 eval \"$(aws configure export-credentials --format env)\""
            }
            Self::Google => {
                "klogq reads neither gcloud's login nor an external_account file, so export a token: \
                 export GOOGLE_OAUTH_ACCESS_TOKEN=$(gcloud auth print-access-token)"
            }
            Self::Azure => {
                "klogq does not read the login of az, so export a token: export AZURE_STORAGE_TOKEN=$(az account \
                 get-access-token --resource https://storage.azure.com --query accessToken --output tsv)"
            }
            Self::Http => return None,
        })
    }

    pub fn client(self, url: &str, is_signed: bool) -> Result<Arc<dyn ObjectStore>> {
        let connector = Connector { accepts_gzip: self == Self::Google };
        let options = ClientOptions::new().with_allow_http(true).with_timeout_disabled();
        Ok(match self {
            Self::S3 => {
                let builder = AmazonS3Builder::from_env().with_url(url).with_retry(RETRY).with_allow_http(true);
                let builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), NO_TIMEOUT);
                let builder = variable("AWS_ENDPOINT_URL_S3").into_iter().fold(builder, AmazonS3Builder::with_endpoint);
                let builder = if is_signed { builder } else { builder.with_skip_signature(true) };
                Arc::new(builder.with_http_connector(connector).build()?)
            }
            Self::Google => {
                // `from_env` would take a bare `SERVICE_ACCOUNT`, which scripts use for an address, as a key's path.
                let setting = |name: String| Some((name.to_lowercase().parse().ok()?, variable(&name)?));
                let mut builder = GoogleCloudStorageBuilder::new().with_url(url).with_retry(RETRY);
                for (key, value) in variable_names().filter(|name| name.starts_with("GOOGLE_")).filter_map(setting) {
                    builder = builder.with_config(key, value);
                }
                if let Some(host) = variable("STORAGE_EMULATOR_HOST") {
                    builder = builder.with_base_url(&host);
                }
                // Given any credential, the client does not read gcloud's file, which may be of a type that it refuses.
                if let Some(bearer) = variable(GOOGLE_TOKEN).or((!is_signed).then(String::new)) {
                    let token = StaticCredentialProvider::new(GcpCredential { bearer });
                    builder = builder.with_credentials(Arc::new(token));
                }
                let builder = builder.with_client_options(options).with_skip_signature(!is_signed);
                Arc::new(builder.with_http_connector(connector).build()?)
            }
            Self::Azure => {
                let builder = MicrosoftAzureBuilder::from_env().with_url(url).with_retry(RETRY);
                let builder = azure_cli_settings()
                    .into_iter()
                    .fold(builder, |builder, (key, value)| builder.with_config(key, value));
                let builder = builder.with_client_options(options).with_skip_signature(!is_signed);
                Arc::new(builder.with_http_connector(connector).build()?)
            }
            Self::Http => {
                let options = options.with_default_headers(login_header(url).into_iter().collect());
                let builder = HttpBuilder::new().with_url(url).with_retry(RETRY).with_client_options(options);
                Arc::new(builder.with_http_connector(connector).build()?)
            }
        })
    }
}

/// The values in the environment that must never be printed.
pub fn secrets() -> impl Iterator<Item = String> {
    let is_secret = |name: &str| {
        ["AWS_", "GOOGLE_", "AZURE_"].iter().any(|start| name.starts_with(start))
            && ["_KEY", "_KEY_ID", "_TOKEN", "_SECRET"].iter().any(|end| name.ends_with(end))
    };
    variable_names().filter(move |name| is_secret(name)).filter_map(|name| variable(&name))
}

/// Sends the user and the password of a URL as curl does, which object_store leaves undone.
fn login_header(url: &str) -> Option<(http::HeaderName, http::HeaderValue)> {
    let url = url::Url::parse(url).ok().filter(|url| !url.username().is_empty() || url.password().is_some())?;
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
    let mut value = http::HeaderValue::try_from(format!("Basic {login}")).ok()?;
    value.set_sensitive(true);
    Some((http::header::AUTHORIZATION, value))
}

fn variable_names() -> impl Iterator<Item = String> {
    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A file that cannot be read counts as usable, so that the client reports it.
fn has_usable_google_file() -> bool {
    let Some(path) = variable("GOOGLE_APPLICATION_CREDENTIALS") else { return false };
    let file = std::fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok());
    let of_type = file.as_ref().and_then(|file| file["type"].as_str());
    matches!(of_type, None | Some("service_account" | "authorized_user"))
}

/// The settings in the variables of the `az` command, which object_store does not know.
fn azure_cli_settings() -> Vec<(AzureConfigKey, String)> {
    let connection = variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    let field = |name| connection.split(';').find_map(|pair| Some(pair.strip_prefix(name)?.to_owned()));
    let account = field("AccountName=").or_else(|| variable("AZURE_STORAGE_ACCOUNT"));
    let in_other_cloud = || Some(format!("https://{}.blob.{}", account.as_ref()?, field("EndpointSuffix=")?));
    let endpoint = field("BlobEndpoint=").or_else(in_other_cloud);
    // A string with a signature may name only an endpoint. The client needs an account, but does not use it then.
    let account = account.or_else(|| endpoint.clone());
    let settings = [
        (AzureConfigKey::AccountName, account),
        (AzureConfigKey::AccessKey, field("AccountKey=").or_else(|| variable("AZURE_STORAGE_KEY"))),
        (AzureConfigKey::SasKey, field("SharedAccessSignature=")),
        (AzureConfigKey::Endpoint, endpoint),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
