//! Objects in S3, Google Cloud Storage and Azure, and files behind HTTP.
//!
//! Requests run on a runtime of their own, since a scan reads synchronously. Neither a signed
//! URL's query nor a credential is ever part of a name or a message.

mod names;
mod reader;
mod replies;
mod services;
mod store;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};

pub use self::names::{check_login, display, is_url};
use self::reader::ObjectReader;
use self::replies::{UNKNOWN_SIZE, unreadable_key};
pub use self::store::Bucket;
use super::location::fatal;
use super::{Found, Location};
use crate::error::{Context, Error, Result};
use crate::network::block_on;

const UNREADABLE_KEY: &str = "not read: its key has an empty part, a part `.` or `..`, or a control character; \
    copy it to another key";

/// One version of one object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    pub bucket: Bucket,
    pub key: String,
    e_tag: Option<String>,
}

impl Object {
    pub fn new(bucket: Bucket, meta: &ObjectMeta) -> Self {
        Self { bucket, key: meta.location.to_string(), e_tag: meta.e_tag.clone() }
    }

    /// Whether it has the version of `other`, which is an object of the same name.
    pub fn is_same(&self, other: &Self) -> bool {
        self.key == other.key && self.e_tag == other.e_tag
    }

    /// Starts to fetch the object, which was `bytes` long, in the background.
    pub fn reader(&self, bytes: u64) -> io::Result<ObjectReader> {
        Ok(ObjectReader::start(self.clone(), self.bucket.store()?, bytes))
    }

    pub fn range(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (store, path) = (self.bucket.store()?, self.path()?);
        let options = GetOptions { range: Some(range.into()), ..self.pinned() };
        let bytes = block_on(async move { store.get_opts(&path, options).await?.bytes().await });
        bytes.map(Vec::from).map_err(|error| self.bucket.explain(&error))
    }

    pub fn path(&self) -> io::Result<Key> {
        Key::parse(&self.key).map_err(|error| fatal(error.to_string()))
    }

    /// Asks for the version that was listed. A server cannot match a weak ETag, so the reader compares that one.
    fn pinned(&self) -> GetOptions {
        GetOptions { if_match: self.e_tag.clone().filter(|tag| !tag.starts_with("W/")), ..GetOptions::default() }
    }
}

/// The object that `url` names, or those under its prefix or matching its glob, by key.
pub(super) fn list(url: &str, input: &Arc<str>, instance_credentials: bool) -> Result<Vec<Found>> {
    let (bucket, key) = Bucket::parse(url, instance_credentials);
    let store = bucket.store().about(input)?;
    let wildcard = key.find(['*', '?', '[']);
    let pattern = wildcard.map(|_| glob::Pattern::new(&key)).transpose();
    let pattern = pattern.map_err(|error| Error::new(format!("{input}: not a valid pattern: {}", error.msg)))?;
    let prefix = wildcard.map_or(&*key, |at| key[..at].rsplit_once('/').map_or("", |(directory, _)| directory));
    let prefix = Object { bucket: bucket.clone(), key: prefix.to_owned(), e_tag: None }.path().about(input)?;
    let (is_http, may_be_object) = (bucket.is_http(), wildcard.is_none() && !key.is_empty() && !key.ends_with('/'));
    let listing = block_on(async move { look_up(&*store, &prefix, is_http, may_be_object).await });
    let (objects, is_named) = listing.map_err(|error| bucket.explain(&error)).about(input)?;
    let with_key =
        |meta: ObjectMeta| (unreadable_key(&meta.location).unwrap_or_else(|| meta.location.to_string()), meta);
    let mut objects: Vec<_> = objects.into_iter().map(with_key).collect();
    // Consoles make an empty object for each folder.
    objects.retain(|(key, meta)| meta.size > 0 || !key.ends_with('/'));
    objects.retain(|(key, _)| pattern.as_ref().is_none_or(|pattern| matches(pattern, key)));
    objects.sort_by(|(left, _), (right, _)| left.split('/').cmp(right.split('/')));
    if objects.is_empty() {
        return Err(Error::new(format!("{input}: no such object, and none under it")));
    }
    let found = |(key, meta): (String, ObjectMeta)| {
        let name = if is_http { input.to_string() } else { format!("{}/{key}", bucket.url) };
        match (key == meta.location.as_ref(), meta.size) {
            (true, _) => {}
            (false, 0) => return Found::skipped(name, input, "empty"),
            (false, _) => return Found::damaged(name, input, UNREADABLE_KEY.to_owned()),
        }
        let object = Object::new(bucket.clone(), &meta);
        // If the server gives no time, the object counts as just written, as a pipe does.
        let modified = Some(meta.last_modified).filter(|time| time.timestamp() > 0).unwrap_or_else(chrono::Utc::now);
        Found { is_named, ..Found::new(name, input, Location::Remote(object), meta.size, modified.timestamp_micros()) }
    };
    Ok(objects.into_iter().map(found).collect())
}

/// Returns the object at `key` and `true`, or else the objects under that prefix and `false`.
async fn look_up(
    store: &dyn ObjectStore,
    key: &Key,
    is_http: bool,
    may_be_object: bool,
) -> object_store::Result<(Vec<ObjectMeta>, bool)> {
    // A URL that is signed for GET refuses HEAD.
    let object = async || {
        let mut meta = store.get_opts(key, GetOptions { head: !is_http, ..GetOptions::default() }).await?.meta;
        if meta.size >= UNKNOWN_SIZE {
            let pieces = store.get(key).await?.into_stream();
            meta.size = pieces.try_fold(0, |size, piece| std::future::ready(Ok(size + piece.len() as u64))).await?;
        }
        Ok((vec![meta], true))
    };
    let under = async || Ok((store.list(Some(key)).try_collect::<Vec<_>>().await?, false));
    // The likelier request is made first, since some servers fail a HEAD of a prefix and some buckets deny listing.
    if is_http {
        object().await
    } else if !may_be_object {
        under().await
    } else if key.extension().is_some() {
        match object().await {
            Err(object_store::Error::NotFound { .. }) => under().await,
            Err(error) => under().await.ok().filter(|(objects, _)| !objects.is_empty()).ok_or(error),
            found => found,
        }
    } else {
        match under().await {
            Ok((objects, _)) if !objects.is_empty() => Ok((objects, false)),
            listed => object().await.or_else(|error| listed.and(Err(error))),
        }
    }
}

/// As for local paths, a pattern that matches a directory takes all that is under it.
fn matches(pattern: &glob::Pattern, key: &str) -> bool {
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let directories = key.match_indices('/').flat_map(|(at, _)| [&key[..at], &key[..=at]]);
    directories.chain([key]).any(|candidate| pattern.matches_with(candidate, options))
}
