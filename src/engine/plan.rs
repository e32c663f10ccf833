//! From a parsed statement to a physical plan.

use std::path::Path;
use std::sync::Arc;

use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::SessionContext;

use super::{Engine, Statement, explain, order, warnings};
use crate::error::{ErrorKind, Result};

impl Engine {
    /// Returns the plan and the state to run it with. A statement that changes the context, such
    /// as CREATE TABLE or SET, has already taken effect by then.
    pub(super) async fn plan(&self, statement: &Statement) -> Result<(Arc<dyn ExecutionPlan>, SessionState)> {
        let explain = |error| explain::in_session(&error, statement, self).or_kind(ErrorKind::Query);
        let logical = statement.plan(&self.context.state()).await.map_err(explain)?;
        warnings::check(&logical, &self.catalog().monitor)?;
        if let LogicalPlan::Copy(copy) = &logical {
            self.protect_inputs(Path::new(&copy.output_url)).await?;
        }
        if let Some(cluster) = &self.resources.cluster {
            cluster.check(&logical).await?;
        }
        let in_file_order = order::needs_file_order(&logical)?;
        // DataFusion runs the query of CREATE TABLE AS at once, so that context needs the dataset.
        // The new table is still seen by later statements, since contexts share their catalog.
        let context = match logical {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(_)) => {
                SessionContext::new_with_state(self.with_dataset(self.context.state()))
            }
            _ => self.context.clone(),
        };
        let (state, mut logical) = context.execute_logical_plan(logical).await.map_err(explain)?.into_parts();
        let mut state = self.with_dataset(state);
        if in_file_order {
            state.config_mut().options_mut().execution.target_partitions = 1;
        }
        if let Some(cluster) = &self.resources.cluster {
            logical = cluster.adapt(&state, logical).await.map_err(explain)?;
        }
        let mut plan = state.create_physical_plan(&logical).await.map_err(explain)?;
        if !in_file_order && plan.output_partitioning().partition_count() > 1 {
            plan = Arc::new(CoalescePartitionsExec::new(plan));
        }
        Ok((plan, state))
    }

    /// Puts the dataset where the table providers look for it.
    fn with_dataset(&self, mut state: SessionState) -> SessionState {
        state.config_mut().set_extension(Arc::clone(&self.dataset));
        state
    }
}
