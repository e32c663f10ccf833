//! What is different about a stretch of time, or about some requests.
//!
//! [`plan`] decides what is compared with what, one query adds the requests up by their attributes, and
//! [`rows`] ranks the patterns among those sums.

mod plan;
mod question;
mod rows;
mod scope;

use datafusion::arrow::array::RecordBatch;

use self::plan::Plan;
pub use self::question::Question;
#[cfg(feature = "cli")]
pub use self::{plan::samples, scope::Scope};
use crate::engine::Engine;
use crate::error::Result;
use crate::monitor::Level;

/// The patterns, best first.
pub async fn answer(engine: &Engine, question: &Question) -> Result<RecordBatch> {
    let say = |text| engine.catalog().monitor.advise(Level::Hint, text);
    let Some(plan) = Plan::of(engine, question).await? else {
        say("the diagnosis found no incident. Name a time with --during, or some requests with --where".to_owned());
        return rows::batch_of(&[]);
    };
    let (patterns, compared) = follow(engine, &plan).await?;
    say(compared);
    Ok(patterns)
}

/// The patterns of a finding's time, a sentence on what was compared, and that time as `--during` takes it.
/// It is `None` if the finding has no time, or the logs have nothing to compare it with.
#[cfg(feature = "cli")]
pub async fn of_finding(
    engine: &Engine,
    finding: &crate::report::Finding,
) -> Result<Option<(RecordBatch, String, String)>> {
    let Some(Ok(plan)) = Plan::of_findings(engine, &[finding]).await?.map(Plan::fitted) else { return Ok(None) };
    let (patterns, compared) = follow(engine, &plan).await?;
    let end = finding.end_ts.map(|end| end + chrono::TimeDelta::seconds(1));
    let [from, to] = [finding.start_ts, end].map(|time| time.unwrap_or_default().format("%FT%TZ"));
    Ok(Some((patterns, compared, format!("{from}..{to}"))))
}

async fn follow(engine: &Engine, plan: &Plan) -> Result<(RecordBatch, String)> {
    let sums = engine.collect(&plan.statement()?).await?;
    let (patterns, remark) = rows::of(plan, &sums);
    Ok((rows::batch_of(&patterns)?, plan.in_words() + remark))
}
