//! The diagnosis, which computes the table `findings` by running SQL on the other tables.

mod provider;

use std::path::PathBuf;

use datafusion::arrow::array::RecordBatch;

pub use self::provider::Findings;
use crate::engine::Engine;
use crate::error::Result;

/// Computes the rows of `findings`, with the user's own checks from the directories `_checks`.
///
/// `_engine` has a context of its own, so tables that are registered in it are not seen by the user.
async fn diagnose(_engine: &Engine, _checks: &[PathBuf]) -> Result<Vec<RecordBatch>> {
    Ok(Vec::new())
}
