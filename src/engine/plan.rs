//! From a parsed statement to a physical plan.

use std::path::Path;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use datafusion_functions_json::JSON_UNION_DATA_TYPE;
use datafusion_functions_json::functions::json_union_to_text;

use super::{Engine, Statement, notation, warnings};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::remedies;

/// The tables that one statement reads. Its state carries them, so that tables which are made together are made once.
#[derive(Default)]
pub struct NamedTables(Vec<TableReference>);

impl NamedTables {
    fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut names = Vec::new();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                names.push(scan.table_name.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(Self(names))
    }

    pub fn in_schema(&self, schema: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |name| name.schema() == Some(schema)).map(TableReference::table)
    }
}

impl Engine {
    /// Returns the plan and the state to run it with. A statement that changes the context, such
    /// as CREATE TABLE or SET, has already taken effect by then.
    pub(super) async fn plan(&self, statement: &Statement) -> Result<(Arc<dyn ExecutionPlan>, SessionState)> {
        self.plan_with_advice(statement, &self.catalog().monitor).await
    }

    /// Like [`Self::plan`], but warnings about the SQL go to `advised`.
    pub(super) async fn plan_with_advice(
        &self,
        statement: &Statement,
        advised: &Monitor,
    ) -> Result<(Arc<dyn ExecutionPlan>, SessionState)> {
        let is_done = self.macros.lock().define(statement)?;
        let logical = match is_done {
            true => LogicalPlanBuilder::empty(false).build()?,
            false => self.logical_plan(statement, advised).await?,
        };
        warnings::check(&logical, advised)?;
        self.physical_plan(without(logical, statement.unread)?, statement).await
    }

    pub(super) async fn physical_plan(
        &self,
        logical: LogicalPlan,
        statement: &Statement,
    ) -> Result<(Arc<dyn ExecutionPlan>, SessionState)> {
        let explain = |error| self.explain(statement, &error);
        if let LogicalPlan::Copy(copy) = &logical {
            self.protect_inputs(Path::new(&copy.output_url)).await?;
        }
        if let Some(cluster) = &self.resources.cluster {
            cluster.check(&logical).await?;
        }
        let chosen_names = notation::chosen_names(&logical)?;
        let mut state = self.state();
        state.config_mut().set_extension(Arc::new(NamedTables::of(&logical)?));
        let (logical, state) = remedies::keep_order(with_json_as_text(logical)?, state).map_err(explain)?;
        let logical = remedies::run_stored_query(logical, &state).await.map_err(explain)?;
        self.yield_name(&logical).await.map_err(explain)?;
        // DataFusion copies the rows of CREATE TABLE AS at once, and only one partition keeps their order.
        // The new table is still seen by later statements, since contexts share their catalog.
        let context = match logical {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_)) => {
                let mut state = state.clone();
                state.config_mut().options_mut().execution.target_partitions = 1;
                SessionContext::new_with_state(state)
            }
            _ => self.context.clone(),
        };
        let mut logical = context.execute_logical_plan(logical).await.map_err(explain)?.into_unoptimized_plan();
        if let Some(cluster) = &self.resources.cluster {
            logical = cluster.adapt(&state, logical).await.map_err(explain)?;
        }
        let plan = state.create_physical_plan(&logical).await.map_err(explain)?;
        Ok((notation::with_plain_names(plan, &chosen_names)?, state))
    }
}

fn without(plan: LogicalPlan, names: &[&str]) -> Result<LogicalPlan> {
    let (left_out, kept): (Vec<_>, Vec<_>) =
        plan.schema().columns().into_iter().partition(|column| names.contains(&column.name()));
    if left_out.is_empty() {
        return Ok(plan);
    }
    Ok(LogicalPlanBuilder::from(plan).project(kept.into_iter().map(Expr::Column))?.build()?)
}

/// `->` gives a union of types, which neither Parquet nor Polars can hold. In a result it is JSON text, as in DuckDB.
fn with_json_as_text(mut plan: LogicalPlan) -> Result<LogicalPlan> {
    if let LogicalPlan::Copy(copy) = &mut plan {
        copy.input = Arc::new(with_json_as_text(LogicalPlan::clone(&copy.input))?);
    }
    let is_json: Vec<_> =
        plan.schema().fields().iter().map(|field| *field.data_type() == *JSON_UNION_DATA_TYPE).collect();
    if !is_json.contains(&true) {
        return Ok(plan);
    }
    let output = plan.schema().columns().into_iter().zip(is_json).map(|(column, is_json)| match is_json {
        true => json_union_to_text(Expr::Column(column.clone())).alias_qualified(column.relation, column.name),
        false => Expr::Column(column),
    });
    Ok(LogicalPlanBuilder::from(plan).project(output)?.build()?)
}
