//! What stands in for exports to a bucket in a build without the `remote` feature.

use std::path::Path;

use crate::error::Result;
use crate::input::{ExportInfo, Snapshot};
use crate::storage::remote;

/// It has no values, so [`Self::upload`] is never called.
pub enum Destination {}

impl Destination {
    pub async fn check(url: &str, _: &ExportInfo, _: &Snapshot, _: bool) -> Result<Self> {
        Err(remote::unsupported(&remote::display(url.as_ref())))
    }

    pub async fn upload(&self, _: &Path, _: &ExportInfo) -> Result<()> {
        match *self {}
    }
}
