//! Cluster mode, on datafusion-distributed, which stages the plan and shuffles the rows.
//!
//! klogq adds only what is its own: how a scan is encoded and divided, who may call a worker, and
//! what a worker may read.

mod channels;
mod codec;
mod gaps;
mod roots;
mod settings;
mod worker;

use std::sync::Arc;

use datafusion::common::Result as DataFusionResult;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion_distributed::{
    DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedConfig, DistributedExt, DistributedLeafExec,
    ScaleUpLeafNodeEvent, ScaleUpLeafNodeEventResponse, SessionStateBuilderExt, WorkerResolver,
};
use url::Url;

use self::channels::Channels;
use self::codec::Codec;
pub use self::settings::{WorkerSettings, Workers};
pub use self::worker::serve;
use crate::error::{Error, Result};
use crate::input::Log;
use crate::scan::{LogScan, ScanSpec};

/// Opening a file costs about as much as reading this many bytes.
const BYTES_PER_FILE: u64 = 64 << 10;

/// The coordinator's side.
#[derive(Clone)]
pub struct Cluster {
    urls: Vec<Url>,
    channels: Channels,
}

impl Cluster {
    pub fn new(workers: Workers) -> Result<Self> {
        let parse = |address: &String| {
            let url = if address.contains("://") { address.clone() } else { format!("http://{address}") };
            Url::parse(&url).map_err(|error| Error::usage(format!("--workers: `{address}` is not HOST:PORT: {error}")))
        };
        Ok(Self {
            urls: workers.addresses.iter().map(parse).collect::<Result<_>>()?,
            channels: Channels::new(workers.authority.as_deref())?,
        })
    }

    pub fn plan_with(&self, mut builder: SessionStateBuilder) -> SessionStateBuilder {
        if let Some(config) = builder.config() {
            // A plan is only sent to workers up to a point where several partitions are combined.
            let partitions = &mut config.options_mut().execution.target_partitions;
            *partitions = (*partitions).max(2);
            config.options_mut().extensions.insert(DistributedConfig::default());
        }
        let tasks = self.urls.len().max(2);
        let task_count = move |event: DesiredTaskCountEvent<'_>| {
            LogScan::of(event.plan.as_ref()).map(|_| Ok(DesiredTaskCountEventResponse::desired(tasks)))
        };
        builder
            .with_physical_optimizer_rule(Arc::new(gaps::SpellOutWindowOrder))
            .with_distributed_worker_resolver(self.clone())
            .with_distributed_channel_resolver(self.channels.clone())
            .with_distributed_user_codec(Codec { roots: None })
            .with_distributed_desired_task_count_handler(task_count)
            .with_distributed_scale_up_leaf_node_handler(divide)
            .with_distributed_planner()
    }

    /// Fails if workers would answer the plan wrongly. It also fails, naming the worker, if one
    /// cannot be reached, refuses the token or runs another version.
    pub async fn check(&self, plan: &LogicalPlan) -> Result<()> {
        gaps::refuse(plan)?;
        futures::future::try_join_all(self.urls.iter().map(|url| self.channels.check(url))).await.map(drop)
    }

    /// Rewrites `plan` so that it gives the same rows on workers as it would in one process.
    pub async fn adapt(&self, state: &SessionState, plan: LogicalPlan) -> DataFusionResult<LogicalPlan> {
        gaps::settle_subqueries(state, plan).await
    }
}

impl WorkerResolver for Cluster {
    /// A stage of one task would run on the coordinator, so a lone worker is given two.
    fn get_urls(&self) -> DataFusionResult<Vec<Url>> {
        Ok(self.urls.iter().cycle().take(self.urls.len().max(2)).cloned().collect())
    }
}

/// Gives each task of a scan its own logs.
fn divide(event: ScaleUpLeafNodeEvent<'_>) -> Option<DataFusionResult<ScaleUpLeafNodeEventResponse>> {
    let spec = &LogScan::of(event.plan.as_ref())?.spec;
    let scans = share_out(&spec.logs, event.task_count)
        .into_iter()
        .map(|logs| Ok(LogScan::on_worker(ScanSpec { logs, ..spec.clone() })?.into_plan()));
    let leaf = scans
        .collect::<DataFusionResult<Vec<_>>>()
        .and_then(|scans| DistributedLeafExec::try_new(Arc::clone(event.plan), scans));
    Some(leaf.map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))))
}

/// Divides the logs into `count` shares of similar size. Each log, from the largest down, goes to the
/// share that is smallest so far. Each share is in file order.
fn share_out(logs: &[Arc<Log>], count: usize) -> Vec<Vec<Arc<Log>>> {
    let mut by_size: Vec<_> = logs.iter().collect();
    by_size.sort_by_key(|log| std::cmp::Reverse(log.bytes()));
    let mut shares = vec![(0, Vec::new()); count];
    for log in by_size {
        if let Some((bytes, share)) = shares.iter_mut().min_by_key(|(bytes, _)| *bytes) {
            *bytes += log.bytes() + BYTES_PER_FILE;
            share.push(Arc::clone(log));
        }
    }
    shares.iter_mut().for_each(|(_, share)| share.sort_by_key(|log| log.parts[0].number));
    shares.into_iter().map(|(_, share)| share).collect()
}
