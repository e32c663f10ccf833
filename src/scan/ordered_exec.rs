//! The plan node that reads its inputs in file order, to merge them or to derive a table from them.
//!
//! It declares the order that it needs. DataFusion then adds a merge or a sort wherever an input
//! is not already in that order, as when it comes from several workers.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{
    Distribution, EquivalenceProperties, OrderingRequirements, Partitioning, PhysicalExpr,
};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, InputDistributionRequirements, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::log_scan::{LogScan, hint_if_empty};
use super::source::by_record_id;
use crate::error::Error;
use crate::monitor::Monitor;
use crate::tables::table::{Batches, Derivation, Deriver};
use crate::tables::{Origin, Table};

/// What the node produces, as plain data that can be sent to a worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub(super) table: String,
    pub(super) projection: Vec<usize>,
    /// Whether the inputs are those of the table's derivation, and not rows of the table itself.
    pub(super) derives: bool,
    pub(super) masks_secrets: bool,
}

impl Step {
    pub fn merge(table: &Table, projection: &[usize]) -> Self {
        Self { table: table.name.to_owned(), projection: projection.to_vec(), derives: false, masks_secrets: false }
    }

    pub fn derive(table: &Table, projection: &[usize]) -> Self {
        Self { derives: true, ..Self::merge(table, projection) }
    }

    fn derivation(&self, table: &Table) -> Option<Derivation> {
        match table.origin {
            Origin::Derived(derivation) if self.derives => Some(derivation),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct OrderedExec {
    pub step: Step,
    table: &'static Table,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    /// Who is told if the table turns out to be empty.
    monitor: Option<Arc<Monitor>>,
    properties: Arc<PlanProperties>,
}

impl OrderedExec {
    /// Fails for a step that does not fit its inputs, as one that a worker receives might not.
    pub fn plan(
        step: Step,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
        monitor: Option<Arc<Monitor>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let invalid = || Error::new(format!("there is no such plan for `{}`", step.table));
        let table = Table::named(&step.table).ok_or_else(invalid)?;
        let schema = Arc::new(table.schema.project(&step.projection)?);
        let expected =
            step.derivation(table).map_or(1, |derivation| (derivation.inputs)(table, &step.projection).len());
        if inputs.len() != expected {
            return Err(invalid().into());
        }
        let ordering = by_record_id(&schema).filter(|_| table.has_file_order());
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new_with_orderings(schema, ordering),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        ));
        Ok(Arc::new(Self { step, table, inputs, monitor, properties }))
    }
}

impl ExecutionPlan for OrderedExec {
    fn name(&self) -> &str {
        "OrderedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![Distribution::SinglePartition; self.inputs.len()])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        self.inputs.iter().map(|input| by_record_id(&input.schema()).map(Into::into)).collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Self::plan(self.step.clone(), children, self.monitor.clone())
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        if self.inputs.iter().any(|input| input.output_partitioning().partition_count() > 1) {
            return internal_err!("the inputs of `{}` were not merged, so rows would be lost", self.step.table);
        }
        let Some(derivation) = self.step.derivation(self.table) else {
            return select(self.inputs[0].execute(0, context)?, self.schema());
        };
        let mut deriver = (derivation.start)(self.table, &self.step.projection);
        if self.step.masks_secrets {
            deriver.mask_secrets();
        }
        let run = Run {
            deriver,
            inputs: self.inputs.clone(),
            context,
            index: 0,
            reading: None,
            held_back: Box::new(std::iter::empty()),
        };
        let next = |mut run: Run| async move { Ok(run.next().await?.map(|batch| (batch, run))) };
        let mut batches = stream::try_unfold(run, next).boxed();
        if let Some(monitor) = &self.monitor {
            batches = hint_if_empty(batches, self.table, Arc::clone(monitor));
        }
        let batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for OrderedExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "OrderedExec: table={}", self.step.table)
    }
}

/// Keeps only the columns of `schema`.
fn select(rows: SendableRecordBatchStream, schema: SchemaRef) -> Result<SendableRecordBatchStream> {
    let columns = schema.fields().iter().map(|field| rows.schema().index_of(field.name()));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows.map(move |batch| Ok(batch?.project(&columns)?)))))
}

/// Feeds the inputs to a deriver, one after another.
struct Run {
    deriver: Box<dyn Deriver>,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    context: Arc<TaskContext>,
    /// The input that is being read, or is to be read next.
    index: usize,
    reading: Option<SendableRecordBatchStream>,
    held_back: Batches,
}

impl Run {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.held_back.next() {
                // These rows are always ready, and a statement can be stopped only when its task yields.
                tokio::task::yield_now().await;
                return Ok(Some(batch?));
            }
            let Some(input) = self.inputs.get(self.index) else { return Ok(None) };
            let is_needed = self.deriver.needs(self.index);
            if is_needed && self.reading.is_none() {
                self.reading = Some(self.open(input)?);
            }
            let batch = match &mut self.reading {
                Some(rows) if is_needed => rows.try_next().await?,
                _ => None,
            };
            let Some(batch) = batch else {
                self.reading = None;
                self.held_back = self.deriver.end(self.index);
                self.index += 1;
                continue;
            };
            if let Some(derived) = self.deriver.push(self.index, &batch)? {
                return Ok(Some(derived));
            }
        }
    }

    /// Starts an input, without the logs that the deriver has learnt it does not need.
    fn open(&self, input: &Arc<dyn ExecutionPlan>) -> Result<SendableRecordBatchStream> {
        let narrow = |node: Arc<dyn ExecutionPlan>| {
            let narrowed = LogScan::of(node.as_ref()).and_then(|scan| scan.without(|file| self.deriver.can_skip(file)));
            Ok(narrowed.map_or_else(|| Transformed::no(node), |scan| Transformed::yes(scan.into_plan())))
        };
        Arc::clone(input).transform_up(narrow).data()?.execute(0, Arc::clone(&self.context))
    }
}
