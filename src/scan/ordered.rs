//! Plan nodes that need their input in file order. They say so, and DataFusion merges or sorts
//! where the input is not so already, as when it comes from several workers.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{
    Distribution, EquivalenceProperties, LexOrdering, OrderingRequirements, Partitioning, PhysicalExpr,
    PhysicalSortExpr,
};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::tables::Table;
use crate::tables::episodes::{Episodes, Finder};

/// What a node makes of its inputs: some columns of one table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub table: String,
    pub projection: Vec<usize>,
}

/// `episodes` from traces, `episode_traces` from traces twice over, or any other table from itself.
#[derive(Debug)]
pub struct OrderedExec {
    pub step: Step,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
}

pub fn by_record_id(schema: &Schema) -> Option<LexOrdering> {
    LexOrdering::new([PhysicalSortExpr::new_default(col("record_id", schema).ok()?).nulls_last()])
}

impl OrderedExec {
    pub fn plan(step: Step, inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let expected = if step.table == "episode_traces" { 2 } else { 1 };
        let table = Table::named(&step.table).filter(|_| inputs.len() == expected);
        let schema = table
            .ok_or_else(|| Error::new(format!("no plan for `{}`", step.table)))?
            .schema
            .project(&step.projection)?;
        let equivalences = EquivalenceProperties::new(Arc::new(schema));
        let properties = PlanProperties::new(
            equivalences,
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(Self { step, inputs, properties: Arc::new(properties) }))
    }
}

async fn episodes(traces: SendableRecordBatchStream) -> Result<Arc<Episodes>> {
    let add = |mut finder: Finder, batch| async move {
        finder.add(&batch);
        Ok(finder)
    };
    Ok(Arc::new(traces.try_fold(Finder::default(), add).await?.finish()))
}

fn columns_of(schema: &SchemaRef, input: &Schema) -> Result<Vec<usize>> {
    Ok(schema.fields().iter().map(|field| input.index_of(field.name())).collect::<Result<_, _>>()?)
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
        Self::plan(self.step.clone(), children)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (first, schema) = (self.inputs[0].execute(0, Arc::clone(&context))?, self.schema());
        let batches = match (self.step.table.as_str(), self.inputs.get(1).cloned()) {
            ("episodes", _) => {
                let projection = self.step.projection.clone();
                let rows = async move {
                    Ok::<_, DataFusionError>(stream::iter(episodes(first).await?.batches(projection, schema)).map(Ok))
                };
                stream::once(rows).try_flatten().boxed()
            }
            (_, Some(traces)) => {
                let rows = async move {
                    let episodes = episodes(first).await?;
                    Ok::<_, DataFusionError>(
                        traces.execute(0, context)?.map_ok(move |batch| episodes.place(&batch, &schema)),
                    )
                };
                stream::once(rows).try_flatten().boxed()
            }
            (_, None) => {
                let columns = columns_of(&schema, &first.schema())?;
                first.map(move |batch| Ok(batch?.project(&columns)?)).boxed()
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for OrderedExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "OrderedExec: table={}", self.step.table)
    }
}
