//! Finds the objects that a URL leads to.

use futures::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::names::display;
use super::object::Object;
use super::replies::{UNKNOWN_SIZE, unreadable_key};
use super::store::Bucket;
use crate::error::{Context, Error, Result};
use crate::klog::time::Micros;
use crate::network::block_on;

const UNREADABLE_KEY: &str = "not read: its key has an empty part, a part `.` or `..`, or a control character; \
    copy it to another key";

pub struct Listed {
    pub name: String,
    /// The object, or why it cannot be requested.
    pub object: Result<Object, &'static str>,
    pub bytes: u64,
    pub modified: Micros,
}

/// The object that `url` names and `true`. Otherwise those under its prefix or matching its glob, by key, and `false`.
pub fn list(url: &str, instance_credentials: bool) -> Result<(Vec<Listed>, bool)> {
    let (input, (bucket, key)) = (display(url.as_ref()), Bucket::parse(url, instance_credentials));
    let wildcard = key.find(['*', '?', '[']);
    // As with a local path, a name that exists is not a pattern. `*` and `?` match themselves, but a bracket does not.
    let by_name = (wildcard.is_none() || key.contains('[')).then(|| objects_at(&bucket, &key, true).about(&input));
    let (objects, is_named) = match (by_name, wildcard) {
        (Some(Ok(found)), _) if !found.0.is_empty() => found,
        (_, Some(at)) => {
            let pattern = glob::Pattern::new(&key);
            let pattern =
                pattern.map_err(|error| Error::new(format!("{input}: not a valid pattern: {}", error.msg)))?;
            let directory = key[..at].rsplit_once('/').map_or("", |(directory, _)| directory);
            let (objects, _) = objects_at(&bucket, directory, false).about(&input)?;
            (objects.into_iter().filter(|(key, _)| matches(&pattern, key)).collect(), false)
        }
        (by_name, None) => by_name.transpose()?.unwrap_or_default(),
    };
    if objects.is_empty() {
        return Err(Error::new(format!("{input}: no such object, and none under it")));
    }
    let listed = |(key, meta): (String, ObjectMeta)| {
        // If the server gives no time, the object counts as just written, as a pipe does.
        let modified = Some(meta.last_modified).filter(|time| time.timestamp() > 0).unwrap_or_else(chrono::Utc::now);
        Listed {
            name: if bucket.is_http() { input.clone() } else { format!("{}/{key}", bucket.url) },
            object: (key == meta.location.as_ref()).then(|| Object::new(bucket.clone(), &meta)).ok_or(UNREADABLE_KEY),
            bytes: meta.size,
            modified: modified.timestamp_micros(),
        }
    };
    Ok((objects.into_iter().map(listed).collect(), is_named))
}

/// What [`look_up`] finds, in order and each with its real key.
fn objects_at(bucket: &Bucket, key: &str, may_be_object: bool) -> std::io::Result<(Vec<(String, ObjectMeta)>, bool)> {
    let (store, path) = (bucket.store()?, Object { bucket: bucket.clone(), key: key.to_owned(), e_tag: None }.path()?);
    let (is_http, may_be_object) = (bucket.is_http(), may_be_object && !key.is_empty() && !key.ends_with('/'));
    let listing = block_on(async move { look_up(&*store, &path, is_http, may_be_object).await });
    let (objects, is_named) = listing.map_err(|error| bucket.explain(&error))?;
    let with_key =
        |meta: ObjectMeta| (unreadable_key(&meta.location).unwrap_or_else(|| meta.location.to_string()), meta);
    let mut objects: Vec<_> = objects.into_iter().map(with_key).collect();
    // Consoles make an empty object for each folder.
    objects.retain(|(key, meta)| meta.size > 0 || !key.ends_with('/'));
    objects.sort_by(|(left, _), (right, _)| left.split('/').cmp(right.split('/')));
    Ok((objects, is_named))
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
