//! Mends the replies that object_store would refuse or misread, before it sees them.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::path::Path as Key;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::{Captures, Regex};

/// The size that a reply gets if it states none. object_store requires one.
pub const UNKNOWN_SIZE: u64 = 1 << 62;
/// The same, for a reply that ends when its connection does, so that a cut looks like its end.
pub const UNDELIMITED_SIZE: u64 = UNKNOWN_SIZE + 1;

/// The tag that a reply about an append blob gets. Azure Monitor appends to the blob of the current hour, and each
/// append changes its real tag, but it still starts with the bytes that were listed.
pub const ONLY_GROWS: &str = "klogq-only-grows";

/// How long a server may send nothing during a download.
pub const SILENCE_MAX: Duration = Duration::from_secs(90);
/// How long it may take over a page of a listing or a HEAD. Finding an input may need one of each.
const LOOK_UP_MAX: Duration = Duration::from_secs(45);

/// Starts the key that stands in a listing for one that cannot be requested.
const STAND_IN: &str = "klogq-unreadable-key:";

#[derive(Debug)]
pub struct Connector {
    /// Google Cloud Storage unpacks a gzipped object unless the request accepts gzip.
    pub accepts_gzip: bool,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Mender { client, accepts_gzip: self.accepts_gzip }))
    }
}

#[derive(Debug)]
struct Mender {
    client: HttpClient,
    accepts_gzip: bool,
}

#[async_trait]
impl HttpService for Mender {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if !request.method().is_safe() {
            return self.client.execute(request).await;
        }
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let is_listing = query.any(|pair| matches!(pair, "list-type=2" | "comp=list"));
        let is_head = request.method() == "HEAD";
        let wants_range = request.headers().contains_key("range");
        if self.accepts_gzip && !is_listing {
            request.headers_mut().insert("accept-encoding", http::HeaderValue::from_static("gzip"));
        }
        let limit = if is_listing || is_head { LOOK_UP_MAX } else { SILENCE_MAX };
        let mut response = within(limit, self.client.execute(request)).await?;
        match response.status().as_u16() {
            // When it resumes a download, object_store would take the whole object for the rest of it.
            200 if wants_range => {
                let problem = io::Error::other("the download broke, or needs a part, and the server sends no parts");
                Err(HttpError::new(HttpErrorKind::Unknown, problem))
            }
            200 if is_listing => {
                let (head, body) = response.into_parts();
                let listing = with_stand_ins(&String::from_utf8_lossy(&within(limit, body.bytes()).await?));
                Ok(HttpResponse::from_parts(head, listing.into()))
            }
            200 | 206 => {
                give_length(&mut response, is_head);
                if response.headers().get("x-ms-blob-type").is_some_and(|kind| kind == "AppendBlob") {
                    response.headers_mut().insert("etag", http::HeaderValue::from_static(ONLY_GROWS));
                }
                Ok(response)
            }
            _ => Ok(response),
        }
    }
}

/// The error is of a kind that object_store does not retry.
async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, HttpError>>) -> Result<T, HttpError> {
    let silent = || io::Error::other(format!("the server sent nothing for {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(|_| HttpError::new(HttpErrorKind::Unknown, silent()))?
}

/// The length of an object that was unpacked on the way is not its size, so that counts as unknown too.
fn give_length(response: &mut HttpResponse, is_head: bool) {
    let is_http_1 = response.version() <= http::Version::HTTP_11;
    let headers = response.headers_mut();
    let is_stored_as_gzip = headers.get("x-goog-stored-content-encoding").is_some_and(|name| name == "gzip");
    let was_unpacked = is_stored_as_gzip && !headers.contains_key("content-encoding");
    if was_unpacked || !headers.contains_key("content-length") {
        let stored = headers.get("x-goog-stored-content-length").filter(|_| is_head).cloned();
        let is_delimited =
            !is_http_1 || ["transfer-encoding", "content-length"].iter().any(|name| headers.contains_key(*name));
        let size = if is_delimited { UNKNOWN_SIZE } else { UNDELIMITED_SIZE };
        headers.insert("content-length", stored.unwrap_or_else(|| size.into()));
    }
}

/// object_store fails a whole listing for one key with an empty part, a `..` or a control character.
fn with_stand_ins(listing: &str) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new("<(Key|Name|Prefix)>([^<]+)<").expect("it is valid"));
    let mend = |found: &Captures<'_>| match quick_xml::escape::unescape(&found[2]) {
        Ok(key) if key.trim_matches('/') != key || Key::parse(&key).is_err() => {
            format!("<{}>{STAND_IN}{}<", &found[1], utf8_percent_encode(&key, NON_ALPHANUMERIC))
        }
        _ => found[0].to_owned(),
    };
    NAME.replace_all(listing, mend).into_owned()
}

/// The key that `listed` stands in for, if it is a stand-in.
pub fn unreadable_key(listed: &Key) -> Option<String> {
    Some(percent_decode_str(listed.as_ref().strip_prefix(STAND_IN)?).decode_utf8_lossy().into_owned())
}
