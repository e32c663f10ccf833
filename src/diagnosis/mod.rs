//! The diagnosis, which computes the table `findings`. docs/diagnosis.md describes its rules.
//!
//! [`tables`] reduces the logs to a few small tables. Each [`check`] is a query on those, whose
//! rows are [`observation`]s. [`ranking`] decides what explains what, and [`finding`] words the result.

mod check;
mod columns;
mod finding;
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

use std::path::PathBuf;

use datafusion::arrow::array::RecordBatch;

use self::check::Check;
use self::observation::Observations;
use self::period::Period;
pub use self::provider::Findings;
use self::tables::SharedTables;
use crate::engine::Engine;
use crate::error::Result;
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

/// Computes the rows of `findings`, with the user's own checks from `directories`.
///
/// `engine` has a context of its own, so tables that are registered in it are not seen by the user.
async fn diagnose(engine: &Engine, directories: &[PathBuf]) -> Result<Vec<RecordBatch>> {
    let checks = Check::load_all(directories)?;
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
    Ok(vec![finding::to_batch(&findings, &Table::findings().schema)?])
}
