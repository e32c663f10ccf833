//! The scan of logs as a leaf of a DataFusion plan.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::config::ConfigOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::datasource::source::{DataSource, DataSourceExec, OpenArgs};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::Kept;
use super::ordered::by_record_id;
use super::sequence::{Want, batches_in_order};
use super::unordered::Queue;
use crate::error::Error;
use crate::input::Log;
use crate::monitor::Monitor;
use crate::read::{Settings, Sieve};
use crate::tables::Table;

/// All that a scan is, as plain data that can be sent to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScanSpec {
    pub table: String,
    pub projection: Vec<usize>,
    pub filter: Sieve,
    pub logs: Vec<Arc<Log>>,
    pub settings: Settings,
    pub partitions: usize,
    /// Whether the first partition has all the rows, in file order, and the others none.
    pub in_order: bool,
    /// Whether no filter of the query's has narrowed it, so that no rows means an empty table.
    pub is_whole: bool,
}

#[derive(Clone, Debug)]
pub struct ScanSource {
    pub spec: ScanSpec,
    pub want: Want,
    kept: Option<Arc<Kept>>,
    monitor: Arc<Monitor>,
    /// Whether damage fails the scan, where nobody would see a notice.
    is_strict: bool,
}

impl ScanSource {
    pub fn new(spec: ScanSpec, kept: Option<Arc<Kept>>, monitor: Arc<Monitor>) -> Result<Self> {
        let table =
            Table::named(&spec.table).filter(|table| spec.projection.iter().all(|&index| index < table.columns.len()));
        let table = table.ok_or_else(|| Error::new(format!("no such table or column in `{}`", spec.table)))?;
        Ok(Self {
            want: Want::new(table, spec.projection.clone(), &spec.filter),
            spec,
            kept,
            monitor,
            is_strict: false,
        })
    }

    #[cfg(feature = "cluster")]
    pub fn strict(spec: ScanSpec) -> Result<Self> {
        Ok(Self { is_strict: true, ..Self::new(spec, None, Arc::default())? })
    }

    pub fn of(plan: &dyn ExecutionPlan) -> Option<&Self> {
        (plan.downcast_ref::<DataSourceExec>()?.data_source().as_ref() as &dyn Any).downcast_ref()
    }

    pub fn into_plan(self) -> Arc<dyn ExecutionPlan> {
        DataSourceExec::from_data_source(self)
    }

    fn queue(&self, logs: Vec<Arc<Log>>) -> Queue {
        Queue::new(logs, self.want.clone(), self.spec.settings, Arc::clone(&self.monitor))
    }

    /// Adds what must be said when a partition ends.
    fn finish(&self, batches: BoxStream<'static, crate::Result<RecordBatch>>) -> SendableRecordBatchStream {
        let (table, monitor, is_strict) = (self.want.table, Arc::clone(&self.monitor), self.is_strict);
        let hint = table.hint_if_empty.filter(|_| self.spec.is_whole && self.kept.is_none());
        let batches = stream::try_unfold((batches, false), move |(mut batches, has_rows)| {
            let monitor = Arc::clone(&monitor);
            async move {
                let batch = batches.try_next().await?;
                if !has_rows {
                    monitor.table_was_read(table.name, hint.filter(|_| batch.is_none()));
                }
                match is_strict.then(|| monitor.take_notices().into_iter().find(crate::Notice::is_damage)).flatten() {
                    Some(damage) => Err(Error::new(damage.to_string())),
                    None => Ok(batch.map(|batch| (batch, (batches, true)))),
                }
            }
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.want.schema), batches.err_into()))
    }
}

impl DataSource for ScanSource {
    /// Without a shared queue, each partition has logs of its own.
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let ScanSpec { logs, settings, partitions, in_order, .. } = &self.spec;
        let batches = match (&self.kept, in_order) {
            (None, false) => {
                Arc::new(self.queue(logs.iter().skip(partition).step_by(*partitions).cloned().collect())).batches()
            }
            _ if partition > 0 => stream::empty().boxed(),
            (Some(kept), _) => stream::iter(kept.batches(&self.want)?).boxed(),
            (None, true) => {
                batches_in_order(logs.clone(), vec![self.want.clone()], *settings, Arc::clone(&self.monitor))
                    .map_ok(|(_, batch)| batch)
                    .boxed()
            }
        };
        Ok(self.finish(batches))
    }

    fn create_sibling_state(&self, config: &ConfigOptions) -> Option<Arc<dyn Any + Send + Sync>> {
        // Where partitions run as tasks apart, each would drain a queue of its own and repeat rows.
        let is_shared = config.execution.enable_file_stream_work_stealing && !self.spec.in_order && self.kept.is_none();
        is_shared.then(|| Arc::new(self.queue(self.spec.logs.clone())) as _)
    }

    fn open_with_args(&self, args: OpenArgs) -> Result<SendableRecordBatchStream> {
        match args.sibling_state.and_then(|state| state.downcast::<Queue>().ok()) {
            Some(queue) => Ok(self.finish(queue.batches())),
            None => self.open(args.partition, args.context),
        }
    }

    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> = self.want.schema.fields().iter().map(|field| field.name().as_str()).collect();
        let ScanSpec { table, logs, filter, .. } = &self.spec;
        write!(formatter, "table={table}, logs={}, columns=[{}], sieve={filter:?}", logs.len(), columns.join(", "))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.spec.partitions)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        let ordering = by_record_id(&self.want.schema).filter(|_| self.spec.in_order);
        EquivalenceProperties::new_with_orderings(Arc::clone(&self.want.schema), ordering)
    }

    /// A rough size, so that a join builds its table from the smaller side.
    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let bytes = self.spec.logs.iter().map(|log| log.bytes() as usize).sum::<usize>()
            / partition.map_or(1, |_| self.spec.partitions);
        let bytes_a_row = match self.want.table.name {
            "lines" => 150,
            "requests" | "audit_events" => 500,
            "traces" | "trace_steps" => 2_000,
            "files" => self.spec.settings.block_bytes,
            _ => 10_000,
        };
        Ok(Arc::new(
            Statistics::new_unknown(&self.want.schema).with_num_rows(Precision::Inexact(bytes / bytes_a_row + 1)),
        ))
    }

    /// LIMIT needs no help: it drops the stream, which stops the read.
    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(&self, _: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
