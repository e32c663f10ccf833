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
use futures::{FutureExt, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::any_order::Queue;
use super::in_order::folded_in_order;
use super::kept::Kept;
use super::reading::Pass;
use super::source::by_record_id;
use super::want::Want;
use crate::error::Error;
use crate::input::Log;
use crate::monitor::Monitor;
use crate::read::{Settings, Sieve};
use crate::tables::Table;

/// The whole description of a scan, as plain data that can be sent to a worker.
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
    /// Whether finding no rows proves that the table is empty.
    pub is_whole: bool,
}

#[derive(Clone, Debug)]
pub struct LogScan {
    pub spec: ScanSpec,
    pub want: Want,
    monitor: Arc<Monitor>,
    kept: Option<Arc<Kept>>,
    /// Whether its notices are to be sent to a coordinator.
    #[cfg(feature = "cluster")]
    is_on_worker: bool,
}

impl LogScan {
    pub fn new(spec: ScanSpec, monitor: Arc<Monitor>, kept: Option<Arc<Kept>>) -> Result<Self> {
        let has_columns = |table: &&Table| spec.projection.iter().all(|&index| index < table.columns.len());
        let table = Table::named(&spec.table).filter(has_columns);
        let table = table.ok_or_else(|| Error::new(format!("no such table or column in `{}`", spec.table)))?;
        let want = Want::new(table, spec.projection.clone(), spec.filter.clone());
        Ok(Self {
            want,
            spec,
            monitor,
            kept,
            #[cfg(feature = "cluster")]
            is_on_worker: false,
        })
    }

    #[cfg(feature = "cluster")]
    pub fn on_worker(spec: ScanSpec) -> Result<Self> {
        Ok(Self { is_on_worker: true, ..Self::new(spec, Arc::default(), None)? })
    }

    /// The scan that `plan` is, if it is one.
    pub fn of(plan: &dyn ExecutionPlan) -> Option<&Self> {
        (plan.downcast_ref::<DataSourceExec>()?.data_source().as_ref() as &dyn Any).downcast_ref()
    }

    pub fn into_plan(self) -> Arc<dyn ExecutionPlan> {
        DataSourceExec::from_data_source(self)
    }

    pub fn with_logs(&self, logs: Vec<Arc<Log>>) -> Self {
        let mut scan = self.clone();
        scan.spec.logs = logs;
        scan
    }

    /// The same scan without the logs that have a file whose number `is_unwanted`, or `None` if no log has.
    pub fn without(&self, is_unwanted: impl Fn(i64) -> bool) -> Option<Self> {
        let has_such_file = |log: &Arc<Log>| log.parts.iter().any(|part| is_unwanted(part.number));
        let others: Vec<_> = self.spec.logs.iter().filter(|log| !has_such_file(log)).cloned().collect();
        (others.len() < self.spec.logs.len()).then(|| self.with_logs(others))
    }

    fn pass(&self) -> Arc<Pass> {
        Pass::new(vec![self.want.clone()], self.spec.settings, Arc::clone(&self.monitor), self.kept.as_ref())
    }

    fn queue(&self, logs: Vec<Arc<Log>>) -> Queue {
        Queue::new(logs, self.pass())
    }

    /// Turns one partition's batches into DataFusion's stream.
    fn stream(&self, batches: BoxStream<'static, Result<RecordBatch, Error>>) -> SendableRecordBatchStream {
        let mut batches = batches.err_into().boxed();
        if self.spec.is_whole {
            batches = hint_if_empty(batches, self.want.table, Arc::clone(&self.monitor));
        }
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.want.schema), batches))
    }
}

/// Tells `monitor` whether the stream gave any rows, so that it can explain an empty table.
pub fn hint_if_empty(
    batches: BoxStream<'static, Result<RecordBatch>>,
    table: &'static Table,
    monitor: Arc<Monitor>,
) -> BoxStream<'static, Result<RecordBatch>> {
    let whole = batches.fuse().into_future().map(move |(first, rest)| {
        monitor.table_was_read(table.name, table.hint_if_empty.filter(|_| first.is_none()));
        stream::iter(first).chain(rest)
    });
    whole.flatten_stream().boxed()
}

impl DataSource for LogScan {
    /// Without a shared queue, each partition has logs of its own.
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let ScanSpec { logs, partitions, in_order, .. } = &self.spec;
        let batches = if !in_order {
            Arc::new(self.queue(logs.iter().skip(partition).step_by(*partitions).cloned().collect())).batches()
        } else if partition == 0 {
            folded_in_order(logs.clone(), self.pass(), Arc::new(|_, batch| Ok(batch)))
        } else {
            stream::empty().boxed()
        };
        Ok(self.stream(batches))
    }

    fn create_sibling_state(&self, config: &ConfigOptions) -> Option<Arc<dyn Any + Send + Sync>> {
        // Work stealing is off where partitions run in separate processes. There each would drain its own
        // copy of the queue, and rows would repeat.
        let is_shared = config.execution.enable_file_stream_work_stealing && !self.spec.in_order;
        is_shared.then(|| Arc::new(self.queue(self.spec.logs.clone())) as _)
    }

    fn open_with_args(&self, args: OpenArgs) -> Result<SendableRecordBatchStream> {
        match args.sibling_state.and_then(|state| state.downcast::<Queue>().ok()) {
            Some(queue) => Ok(self.stream(queue.batches())),
            None => self.open(args.partition, args.context),
        }
    }

    #[cfg(feature = "cluster")]
    fn metrics(&self) -> datafusion::physical_plan::metrics::ExecutionPlanMetricsSet {
        if self.is_on_worker { super::relay::as_metrics(&self.monitor) } else { Default::default() }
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

    /// Gives a rough row count, so that a join builds its table from the smaller side.
    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let bytes = self.spec.logs.iter().map(|log| log.bytes() as usize).sum::<usize>()
            / partition.map_or(1, |_| self.spec.partitions);
        Ok(Arc::new(
            Statistics::new_unknown(&self.want.schema)
                .with_num_rows(Precision::Inexact(bytes / self.want.table.bytes_per_row + 1)),
        ))
    }

    /// A limit is not pushed down, because dropping the stream already stops the read.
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
