//! The tables as DataFusion sees them.
//!
//! A [`Catalog`] holds the names of a session's inputs. Each statement gets a [`Dataset`], which
//! is a snapshot of those inputs. To scan a table, the provider asks the dataset for its sources,
//! and each [`source::Source`] plans its share of the rows. A scan of the logs takes what it can from the
//! rows that earlier statements have [`Kept`].

mod any_order;
mod catalog;
mod dataset;
mod exported;
mod filters;
mod fold;
mod in_order;
mod jobs;
mod kept;
mod log_scan;
mod logs;
mod masked;
#[cfg(feature = "cli")]
mod new_rows;
mod ordered_exec;
mod planner;
mod provider;
mod reading;
mod ready;
#[cfg(feature = "cluster")]
mod relay;
mod shared_rows;
mod source;
mod stored_file;
mod want;
mod window;

use datafusion::error::DataFusionError;

pub use self::catalog::{Catalog, CheckChoice};
pub use self::dataset::{Dataset, LatestDataset};
pub use self::exported::Exported;
pub use self::fold::{Merge, Wants};
#[cfg(feature = "cli")]
pub use self::jobs::Diagnose;
pub use self::jobs::{Asked, Jobs, Task};
#[cfg(feature = "cluster")]
pub use self::jobs::{JobScan, Performer};
pub use self::kept::Kept;
pub use self::log_scan::LogScan;
#[cfg(feature = "cluster")]
pub use self::log_scan::ScanSpec;
#[cfg(feature = "cli")]
pub use self::new_rows::{NewRows, Progress, has_final_rows};
#[cfg(feature = "cluster")]
pub use self::ordered_exec::{OrderedExec, Step};
pub use self::provider::{Provider, register};
pub use self::ready::Ready;
#[cfg(feature = "cluster")]
pub use self::relay::receive_notices;
pub use self::want::Want;
pub use self::window::Window;
use crate::error::Error;

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
