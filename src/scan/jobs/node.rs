//! Jobs as a leaf of a DataFusion plan.

#[cfg(feature = "cluster")]
use std::any::Any;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, exec_err};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};

use super::task::{Jobs, Task};
use crate::scan::source::by_record_id;
use crate::tables::Table;

#[derive(Clone, Debug)]
pub struct JobScan {
    pub jobs: Jobs,
    /// The jobs are dealt out to this many partitions.
    pub partitions: usize,
    pub(super) schema: SchemaRef,
    /// It is set on a worker, and nowhere else.
    pub performer: Option<Arc<dyn Perform>>,
}

/// What does the jobs on a worker.
pub trait Perform: fmt::Debug + Send + Sync {
    /// Starts the jobs of one partition of `scan`.
    fn start(&self, scan: &JobScan, partition: usize, context: &TaskContext) -> Result<SendableRecordBatchStream>;

    /// The notices so far, in the form in which they reach the coordinator.
    fn metrics(&self) -> ExecutionPlanMetricsSet;
}

impl JobScan {
    pub fn new(jobs: Jobs, partitions: usize) -> Result<Self> {
        Ok(Self {
            schema: jobs.schema()?,
            jobs,
            // A plan is only sent to workers up to a point where several partitions are combined.
            partitions: partitions.max(2),
            performer: None,
        })
    }

    /// The jobs that `plan` is, if it is any.
    #[cfg(feature = "cluster")]
    pub fn of(plan: &dyn ExecutionPlan) -> Option<&Self> {
        (plan.downcast_ref::<DataSourceExec>()?.data_source().as_ref() as &dyn Any).downcast_ref()
    }

    pub fn into_plan(self) -> Arc<dyn ExecutionPlan> {
        DataSourceExec::from_data_source(self)
    }

    /// The runs of logs may interleave in file order, but exports cannot.
    fn is_in_file_order(&self) -> bool {
        let Jobs::Read { task: Task::Scan { table, .. }, shares, .. } = &self.jobs else { return false };
        Table::named(table).is_some_and(Table::has_file_order) && shares.iter().all(|share| share.logs.is_empty())
    }
}

impl DataSource for JobScan {
    fn open(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        match &self.performer {
            Some(performer) => performer.start(self, partition, &context),
            None => exec_err!("workers cannot run this statement; leave out --workers"),
        }
    }

    fn metrics(&self) -> ExecutionPlanMetricsSet {
        self.performer.as_ref().map(|performer| performer.metrics()).unwrap_or_default()
    }

    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.jobs {
            Jobs::List(archives) => write!(formatter, "archives={}", archives.len()),
            Jobs::Read { task: Task::Scan { table, .. }, shares, .. } => {
                write!(formatter, "table={table}, shares={}", shares.len())
            }
            Jobs::Read { shares, .. } => write!(formatter, "table=findings, shares={}", shares.len()),
        }
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        let ordering = by_record_id(&self.schema).filter(|_| self.is_in_file_order());
        EquivalenceProperties::new_with_orderings(Arc::clone(&self.schema), ordering)
    }

    fn partition_statistics(&self, _: Option<usize>) -> Result<Arc<Statistics>> {
        Ok(Arc::new(Statistics::new_unknown(&self.schema)))
    }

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

/// This lets jobs be run by themselves, outside any statement. All their columns must be read.
#[async_trait]
impl TableProvider for JobScan {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.clone().into_plan())
    }
}
