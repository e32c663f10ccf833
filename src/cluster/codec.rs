//! Encoding klogq's own plan nodes as JSON, to send them to workers.

use std::sync::Arc;

use datafusion::common::{Result, exec_datafusion_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use super::roots::Roots;
use crate::scan::{LogScan, OrderedExec, ScanSpec, Step};

#[derive(Debug)]
pub struct Codec {
    /// What a decoded scan may read. It is `None` on the coordinator, which is never sent a scan.
    pub roots: Option<Arc<Roots>>,
}

#[derive(Serialize, Deserialize)]
enum Node {
    Scan(ScanSpec),
    Ordered(Step),
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match (
            serde_json::from_slice(bytes).map_err(|error| exec_datafusion_err!("unreadable plan: {error}"))?,
            &self.roots,
        ) {
            (Node::Ordered(step), _) => OrderedExec::plan(step, inputs.to_vec(), None),
            (Node::Scan(mut spec), Some(roots)) => {
                spec.logs.iter_mut().try_for_each(|log| roots.confine(Arc::make_mut(log)))?;
                Ok(LogScan::on_worker(spec)?.into_plan())
            }
            (Node::Scan(_), None) => not_impl_err!("only a worker is sent scans"),
        }
    }

    fn try_encode(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let node = match (LogScan::of(plan.as_ref()), plan.downcast_ref::<OrderedExec>()) {
            (Some(scan), _) => Node::Scan(scan.spec.clone()),
            (None, Some(ordered)) => Node::Ordered(ordered.step.clone()),
            (None, None) => return not_impl_err!("{} cannot be sent to a worker", plan.name()),
        };
        serde_json::to_writer(bytes, &node)
            .map_err(|error| exec_datafusion_err!("the scan cannot be sent to a worker: {error}"))
    }
}
