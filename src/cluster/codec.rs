//! Encoding klogq's own plan nodes as JSON, to send them to workers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::{Result, exec_datafusion_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use super::roots::Roots;
use crate::input::Log;
use crate::remedies::ForgetExec;
use crate::scan::{Diagnose, JobScan, Jobs, LogScan, OrderedExec, Performer, ScanSpec, Step};

#[derive(Debug)]
pub enum Codec {
    /// It only sends plans.
    OnCoordinator,
    /// `roots` is what a decoded plan may read.
    OnWorker { roots: Arc<Roots>, diagnose: Diagnose },
}

#[derive(Serialize, Deserialize)]
enum Node {
    Scan(ScanSpec),
    Jobs(Jobs, usize),
    Ordered(Step),
    Forget,
}

impl Node {
    fn lists_of_logs(&mut self) -> Vec<&mut [Arc<Log>]> {
        match self {
            Self::Scan(spec) => vec![&mut spec.logs],
            Self::Jobs(Jobs::Read { shares, .. }, _) => shares.iter_mut().map(|share| &mut share.logs[..]).collect(),
            Self::Jobs(Jobs::List(_), _) | Self::Ordered(_) | Self::Forget => Vec::new(),
        }
    }

    /// Fails unless all the files that it names are under the roots.
    fn confine(&mut self, roots: &Roots) -> crate::error::Result<()> {
        for logs in self.lists_of_logs() {
            logs.iter_mut().try_for_each(|log| roots.confine_log(Arc::make_mut(log)))?;
        }
        match self {
            Self::Jobs(Jobs::List(archives), _) => {
                archives.iter_mut().try_for_each(|(_, archive)| roots.confine(archive))
            }
            Self::Jobs(Jobs::Read { shares, .. }, _) => {
                let exports = shares.iter_mut().flat_map(|share| &mut share.exports);
                let mut tables = exports.flat_map(|(export, _)| Arc::make_mut(export).tables.values_mut());
                tables.try_for_each(|table| roots.confine(&mut table.file))
            }
            Self::Scan(_) | Self::Ordered(_) | Self::Forget => Ok(()),
        }
    }
}

/// The logs of a bundle share it, so only the first is sent with it.
fn send_bundles_once(logs: &mut [Arc<Log>]) {
    let mut sent = HashSet::new();
    for log in logs {
        if log.bundle.is_some() && !sent.insert(log.bundle_name.clone()) {
            Arc::make_mut(log).bundle = None;
        }
    }
}

fn share_bundles_again(logs: &mut [Arc<Log>]) {
    let known: HashMap<_, _> =
        logs.iter().filter_map(|log| Some((log.bundle_name.clone(), log.bundle.clone()?))).collect();
    for log in logs {
        Arc::make_mut(log).bundle = known.get(&log.bundle_name).cloned();
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Self::OnWorker { roots, diagnose } = self else { return not_impl_err!("only a worker is sent plans") };
        let mut node: Node =
            serde_json::from_slice(bytes).map_err(|error| exec_datafusion_err!("unreadable plan: {error}"))?;
        node.confine(roots)?;
        node.lists_of_logs().into_iter().for_each(share_bundles_again);
        match node {
            Node::Ordered(step) => OrderedExec::plan(step, inputs.to_vec(), None),
            Node::Forget => match inputs {
                [input] => Ok(ForgetExec::over(Arc::clone(input))),
                _ => Err(exec_datafusion_err!("unreadable plan: ForgetExec takes one input")),
            },
            Node::Scan(spec) => Ok(LogScan::on_worker(spec)?.into_plan()),
            Node::Jobs(jobs, partitions) => {
                let mut scan = JobScan::new(jobs, partitions)?;
                let shelf = Arc::clone(&roots.shelf);
                scan.performer = Some(Arc::new(Performer { diagnose: *diagnose, shelf, monitor: Arc::default() }));
                Ok(scan.into_plan())
            }
        }
    }

    fn try_encode(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let mut node = if let Some(scan) = LogScan::of(plan.as_ref()) {
            Node::Scan(scan.spec.clone())
        } else if let Some(scan) = JobScan::of(plan.as_ref()) {
            Node::Jobs(scan.jobs.clone(), scan.partitions)
        } else if let Some(ordered) = plan.downcast_ref::<OrderedExec>() {
            Node::Ordered(ordered.step.clone())
        } else if plan.is::<ForgetExec>() {
            Node::Forget
        } else {
            return not_impl_err!("{} cannot be sent to a worker", plan.name());
        };
        node.lists_of_logs().into_iter().for_each(send_bundles_once);
        serde_json::to_writer(bytes, &node)
            .map_err(|error| exec_datafusion_err!("the scan cannot be sent to a worker: {error}"))
    }
}
