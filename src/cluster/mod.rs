//! Cluster mode, on datafusion-distributed, which stages the plan and shuffles the rows.
//!
//! klogq adds only what is its own: how a leaf of a plan is encoded and divided, who may call a
//! worker, what a worker may read, and what happens when one is lost.

mod channels;
mod codec;
mod gaps;
mod roots;
mod roster;
mod settings;
mod shares;
mod worker;

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::Result as DataFusionResult;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_distributed::{
    DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedConfig, DistributedExt, DistributedLeafExec,
    ScaleUpLeafNodeEvent, ScaleUpLeafNodeEventResponse, SessionStateBuilderExt,
};
use url::Url;

use self::channels::Channels;
use self::codec::Codec;
use self::roster::Roster;
pub use self::settings::{WorkerSettings, Workers};
pub use self::worker::serve;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::scan::{JobScan, Jobs};
use crate::storage::{Lister, Listing, Stored};

/// The coordinator's side.
#[derive(Clone)]
pub struct Cluster {
    roster: Roster,
}

impl Cluster {
    /// The workers' notices go to `monitor`.
    pub fn new(workers: Workers, monitor: &Arc<Monitor>) -> Result<Self> {
        let parse = |address: &String| {
            let url = if address.contains("://") { address.clone() } else { format!("http://{address}") };
            Url::parse(&url).map_err(|error| Error::usage(format!("--workers: `{address}` is not HOST:PORT: {error}")))
        };
        let urls = workers.addresses.iter().map(parse).collect::<Result<_>>()?;
        let channels = Channels::new(workers.authority.as_deref(), Arc::clone(monitor))?;
        Ok(Self { roster: Roster::new(urls, channels, Arc::clone(monitor)) })
    }

    pub fn plan_with(&self, mut builder: SessionStateBuilder) -> SessionStateBuilder {
        if let Some(config) = builder.config() {
            // A plan is only sent to workers up to a point where several partitions are combined.
            let partitions = &mut config.options_mut().execution.target_partitions;
            *partitions = (*partitions).max(2);
            config.options_mut().extensions.insert(DistributedConfig::default());
        }
        let roster = self.roster.clone();
        let task_count = move |event: DesiredTaskCountEvent<'_>| {
            let tasks = || Ok(DesiredTaskCountEventResponse::desired(roster.present().len().max(2)));
            shares::is_divisible(event.plan.as_ref()).then(tasks)
        };
        builder
            .with_physical_optimizer_rule(Arc::new(gaps::SpellOutWindowOrder))
            .with_distributed_worker_resolver(self.roster.clone())
            .with_distributed_channel_resolver(self.roster.channels.clone())
            .with_distributed_user_codec(Codec::OnCoordinator)
            .with_distributed_desired_task_count_handler(task_count)
            .with_distributed_scale_up_leaf_node_handler(divide)
            .with_distributed_planner()
    }

    /// Fails if workers would answer the plan wrongly. It also fails, naming a worker, if none can be
    /// reached, or if one refuses the token or runs another version.
    pub async fn check(&self, plan: &LogicalPlan) -> Result<()> {
        gaps::refuse(plan)?;
        self.roster.call().await
    }

    /// Rewrites `plan` so that it gives the same rows on workers as it would in one process.
    pub async fn adapt(&self, state: &SessionState, plan: LogicalPlan) -> DataFusionResult<LogicalPlan> {
        gaps::settle_subqueries(state, plan).await
    }

    /// Runs `attempt`, and runs it again on the other workers whenever one is lost.
    pub async fn surviving<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        self.roster.surviving(attempt).await
    }

    /// Has the workers do `jobs`, and returns all their rows in any order.
    pub async fn run(&self, jobs: Jobs) -> Result<Vec<RecordBatch>> {
        let jobs = Arc::new(JobScan::new(jobs, 1)?);
        let attempt = || async {
            self.roster.call().await?;
            let config = SessionConfig::new().with_round_robin_repartition(false);
            let state = self.plan_with(SessionStateBuilder::new().with_config(config)).build();
            Ok(SessionContext::new_with_state(state).read_table(jobs.clone())?.collect().await?)
        };
        self.surviving(attempt).await
    }

    pub fn as_lister(&self) -> Arc<dyn Lister> {
        Arc::new(self.clone())
    }
}

impl Lister for Cluster {
    fn list(&self, archives: &[Stored]) -> Result<Vec<Listing>> {
        let jobs = Jobs::List((0..).zip(archives.iter().cloned()).collect());
        let mut listings = Vec::new();
        for rows in tokio::runtime::Handle::current().block_on(self.run(jobs))? {
            let places = rows["place"].as_primitive::<UInt64Type>().values();
            for (place, text) in places.iter().zip(rows["listing"].as_string::<i64>().iter().flatten()) {
                let unreadable = |error| Error::new(format!("a worker's list of members cannot be read: {error}"));
                listings.push((*place, serde_json::from_str(text).map_err(unreadable)?));
            }
        }
        listings.sort_by_key(|(place, _)| *place);
        Ok(listings.into_iter().map(|(_, listing)| listing).collect())
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Cluster").finish_non_exhaustive()
    }
}

fn divide(event: ScaleUpLeafNodeEvent<'_>) -> Option<DataFusionResult<ScaleUpLeafNodeEventResponse>> {
    let plans = shares::divide(event.plan.as_ref(), event.task_count)?;
    let leaf = plans.and_then(|plans| DistributedLeafExec::try_new(Arc::clone(event.plan), plans));
    Some(leaf.map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))))
}
