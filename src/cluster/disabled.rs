//! What stands in for cluster mode in a build without the `cluster` feature.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;

#[path = "settings.rs"]
mod settings;

#[cfg(feature = "cli")]
pub use self::settings::WorkerSettings;
pub use self::settings::Workers;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::scan::Jobs;
use crate::storage::Lister;

/// It has no values, so its methods are never called.
#[derive(Clone)]
pub enum Cluster {}

fn absent() -> Error {
    Error::usage("this klogq was built without cluster mode; install it with `--features cluster`")
}

impl Cluster {
    pub fn new(_: Workers, _: &Arc<Monitor>) -> Result<Self> {
        Err(absent())
    }

    pub fn plan_with(&self, _: SessionStateBuilder) -> SessionStateBuilder {
        match *self {}
    }

    pub async fn check(&self, _: &LogicalPlan) -> Result<()> {
        match *self {}
    }

    pub async fn adapt(&self, _: &SessionState, _: LogicalPlan) -> datafusion::common::Result<LogicalPlan> {
        match *self {}
    }

    pub async fn surviving<T, F: Future<Output = Result<T>>>(&self, _: impl Fn() -> F) -> Result<T> {
        match *self {}
    }

    pub async fn run(&self, _: Jobs) -> Result<Vec<RecordBatch>> {
        match *self {}
    }

    pub fn as_lister(&self) -> Arc<dyn Lister> {
        match *self {}
    }
}

#[cfg(feature = "cli")]
pub async fn serve(
    _: WorkerSettings,
    _: &datafusion::execution::runtime_env::RuntimeEnv,
    _: crate::scan::Diagnose,
    _: impl FnOnce(std::net::SocketAddr),
) -> Result<()> {
    Err(absent())
}
