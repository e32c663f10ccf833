//! The diagnosis, which computes the table `findings`. docs/diagnosis.md describes its rules.
//!
//! [`tables`] reduces the logs to a few small tables. Each [`check`] is a query on those, whose
//! rows are [`observation`]s. [`ranking`] decides what explains what, and [`finding`] words the result.
//! [`batches`] does all that for a few runs at a time.

mod batches;
mod check;
mod columns;
mod finding;
mod finding_rows;
mod harm;
mod interner;
mod interval;
mod messages;
mod observation;
mod period;
mod phases;
mod provider;
mod ranking;
mod summary;
mod tables;
mod terms;
mod wording;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;

pub use self::batches::is_divided;
use self::check::{Check, OwnChecks};
use self::observation::Observations;
use self::period::Period;
pub use self::provider::Findings;
use self::tables::SharedTables;
use crate::engine::{Engine, Resources};
use crate::error::Result;
use crate::scan::Dataset;
use crate::tables::Table;

/// Has the next pass over the logs keep the records that the built-in checks look for.
pub async fn expect_messages(engine: &Engine) -> Result<()> {
    tables::expect_messages(engine, &Check::load_all(&[])?).await
}

/// The texts that the built-in checks look for in messages.
#[cfg(feature = "cli")]
pub fn texts() -> Result<Vec<String>> {
    Ok(Check::load_all(&[])?.into_iter().flat_map(|check| check.texts).collect())
}

/// Diagnoses the runs that a worker is sent.
#[cfg(feature = "cli")]
pub fn on_worker(
    dataset: Arc<Dataset>,
    checks: OwnChecks,
    environment: Arc<datafusion::execution::runtime_env::RuntimeEnv>,
) -> futures::future::BoxFuture<'static, Result<Vec<RecordBatch>>> {
    Box::pin(diagnose(Resources::of_worker(environment), dataset, checks))
}

/// Computes the rows of `findings` for all the runs of `dataset` together.
async fn diagnose(resources: Resources, dataset: Arc<Dataset>, own: OwnChecks) -> Result<Vec<RecordBatch>> {
    // The engine has a context of its own, so the user does not see the tables that are registered in it.
    let engine = &Engine::new(resources, dataset).await?;
    let checks = Check::load_all(&own)?;
    let mut tables = SharedTables::build(engine, &checks).await?;
    let mut observations = Observations::default();
    for (number, check) in checks.iter().enumerate() {
        if let Some(rows) = tables.run(check).await? {
            observations.add(number, check, &rows).map_err(|error| check.error(error))?;
        }
    }
    let periods = Period::by_run(tables.get("periods"))?;
    let mut findings = Vec::new();
    for (run, mut rows) in observations.by_run {
        let periods = periods.get(&*run).map_or(&[][..], Vec::as_slice);
        findings.extend(finding::of_run(&run, &checks, periods, &ranking::rank(&checks, periods, &mut rows)));
    }
    Ok(vec![finding_rows::to_batch(&findings, &Table::findings().schema)?])
}
