//! One version of one object.

use std::io;
use std::ops::Range;

use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use serde::{Deserialize, Serialize};

use super::replies::ONLY_GROWS;
use super::store::{Bucket, CHANGED};
use crate::network::block_on;
use crate::storage::failure::fatal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub bucket: Bucket,
    pub key: String,
    pub(super) e_tag: Option<String>,
}

impl Object {
    pub fn new(bucket: Bucket, meta: &ObjectMeta) -> Self {
        Self { bucket, key: meta.location.to_string(), e_tag: meta.e_tag.clone() }
    }

    pub fn range(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (store, path) = (self.bucket.store()?, self.path()?);
        let options = GetOptions { range: Some(range.into()), ..self.pinned() };
        let reply = block_on(async move {
            let response = store.get_opts(&path, options).await?;
            Ok((response.meta.e_tag.clone(), response.bytes().await?))
        });
        let (tag, bytes) = reply.map_err(|error| self.bucket.explain(&error))?;
        if self.has_version(tag.as_deref()) { Ok(bytes.into()) } else { Err(fatal(CHANGED)) }
    }

    pub fn path(&self) -> io::Result<Key> {
        Key::parse(&self.key).map_err(|error| fatal(error.to_string()))
    }

    /// Asks for the version that was listed. A server cannot match a weak tag, and an append blob may have
    /// grown since, so those are left to [`Self::has_version`].
    pub(super) fn pinned(&self) -> GetOptions {
        let can_be_matched = |tag: &String| !tag.starts_with("W/") && !self.bucket.has_append_blobs();
        GetOptions { if_match: self.e_tag.clone().filter(can_be_matched), ..GetOptions::default() }
    }

    /// Whether a reply with this tag has the bytes that were listed, as far as the tags can tell.
    pub(super) fn has_version(&self, tag: Option<&str>) -> bool {
        let bare = |tag: &str| tag.trim_start_matches("W/").trim_matches('"').to_owned();
        tag.zip(self.e_tag.as_deref()).is_none_or(|(now, then)| now == ONLY_GROWS || bare(now) == bare(then))
    }
}
