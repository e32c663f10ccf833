//! An export into a bucket.
//!
//! A bucket cannot swap several objects at once. So every table is sent as an upload that is not
//! yet completed, and only then are all completed. During that moment klogq refuses to read the
//! prefix, which it can detect because each file names its export and all of that export's tables.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use futures::future::try_join_all;
use object_store::path::Path as Key;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt};

use super::format::{check_replaces_all, file_name};
use crate::error::{Context, Error, Result};
use crate::input::{ExportInfo, FORMAT_VERSION, OpenTable, Snapshot};
use crate::storage::remote::{Bucket, Object};
use crate::tables::Table;

/// S3 takes at most 10,000 parts.
const PART_BYTES: u64 = 16 << 20;

pub struct Destination {
    url: String,
    bucket: Bucket,
    store: Arc<dyn ObjectStore>,
    prefix: Key,
}

impl Destination {
    /// Fails before any work is done if the export could not, or must not, be written.
    pub async fn check(url: &str, info: &ExportInfo, snapshot: &Snapshot, instance_credentials: bool) -> Result<Self> {
        let (bucket, prefix) = Bucket::parse(url, instance_credentials);
        if bucket.is_http() {
            return Err(Error::usage("an export goes to a directory, or to an s3://, gs:// or az:// prefix"));
        }
        if snapshot.exports.iter().any(|(export, _)| export.name == url.trim_end_matches('/')) {
            return Err(Error::new(format!("{url}: not written, since it is an input")));
        }
        let prefix = Key::parse(prefix).map_err(|error| Error::usage(format!("{url}: {error}")))?;
        let destination = Self { url: url.to_owned(), store: bucket.store().about(url)?, bucket, prefix };
        let listing = destination
            .store
            .list_with_delimiter(Some(&destination.prefix))
            .await
            .map_err(|error| destination.failed(&error))?;
        let mut earlier = Vec::new();
        for table in Table::all() {
            let Some(meta) = listing.objects.iter().find(|meta| meta.location == destination.key(table.name)) else {
                continue;
            };
            let object = Object::new(destination.bucket.clone(), meta);
            if ExportInfo::read(&OpenTable::Remote(object), meta.size)
                .about(url)?
                .is_none_or(|info| info.format_version > FORMAT_VERSION)
            {
                return Err(Error::new(format!(
                    "{url}: {} is not of an export that this klogq wrote, so it is left alone",
                    file_name(table.name)
                )));
            }
            earlier.push(table.name);
        }
        check_replaces_all(url, earlier.into_iter(), info)?;
        Ok(destination)
    }

    pub async fn upload(&self, directory: &Path, info: &ExportInfo) -> Result<()> {
        let mut uploads = Vec::new();
        let outcome = self.send(directory, info, &mut uploads).await;
        if outcome.is_err() {
            for upload in &mut uploads {
                // A failure to abort would only hide the error that caused it.
                let _ = upload.abort().await;
            }
        }
        outcome
    }

    async fn send(
        &self,
        directory: &Path,
        info: &ExportInfo,
        uploads: &mut Vec<Box<dyn MultipartUpload>>,
    ) -> Result<()> {
        for table in &info.tables {
            let file = std::fs::File::open(directory.join(file_name(table))).about(directory.display())?;
            let upload = uploads
                .push_mut(self.store.put_multipart(&self.key(table)).await.map_err(|error| self.failed(&error))?);
            let mut part = Vec::new();
            while (&file).take(PART_BYTES).read_to_end(&mut part).about(directory.display())? > 0 {
                upload.put_part(std::mem::take(&mut part).into()).await.map_err(|error| self.failed(&error))?;
            }
        }
        try_join_all(uploads.iter_mut().map(|upload| upload.complete()))
            .await
            .map(drop)
            .map_err(|error| self.failed(&error))
    }

    fn key(&self, table: &str) -> Key {
        self.prefix.clone().join(file_name(table))
    }

    fn failed(&self, error: &object_store::Error) -> Error {
        Error::io(&self.url, &self.bucket.explain(error))
    }
}
