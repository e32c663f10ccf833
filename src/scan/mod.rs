//! The tables as DataFusion sees them: providers, the scan, and filters pushed into it.

mod catalog;
mod exported;
mod filters;
mod kept;
mod ordered;
mod provider;
mod sequence;
mod source;
mod unordered;

use datafusion::error::DataFusionError;

pub use self::catalog::{Catalog, Window};
pub use self::kept::{Kept, keep};
pub use self::ordered::{OrderedExec, Step};
pub use self::provider::{files_view, register};
pub use self::sequence::{Want, batches_in_order};
pub use self::source::{ScanSource, ScanSpec};
use crate::error::Error;

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
