//! How a worker reaches the diagnosis.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::future::BoxFuture;

use super::task::Asked;
use crate::error::Error;
use crate::scan::Dataset;

/// Does a `Task::Diagnose`. The diagnosis is a higher layer, so a worker is handed this function.
pub type Diagnose = fn(Arc<Dataset>, Asked, Arc<RuntimeEnv>) -> BoxFuture<'static, Result<Vec<RecordBatch>, Error>>;
