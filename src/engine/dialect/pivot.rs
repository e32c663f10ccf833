//! `PIVOT`, which is a grouping with one filtered aggregate for each value of its keys.

use std::collections::HashSet;
use std::fmt;
use std::ops::ControlFlow;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, DataFusionError, Result, not_impl_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::utils::{conjunction, find_aggregate_exprs};
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, binary_expr, cast, ident, lit,
};
use datafusion::prelude::DataFrame;
use datafusion::sql::sqlparser::ast::{
    self, ExprWithAlias, FunctionArg, FunctionArgExpr, FunctionArguments, PivotValueSource, Spanned, TableFactor,
    Value, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Span;

use crate::limits::PIVOT_VALUES_MAX;
use crate::remedies::keep_order;

/// The pretended aggregate whose arguments are the keys of GROUP BY.
pub const GROUP_BY: &str = "__group_by";

#[derive(Debug)]
pub struct Pivot;

impl RelationPlanner for Pivot {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let span = matches!(relation, TableFactor::Pivot { .. }).then(|| relation.span());
        let (
            Some(span),
            TableFactor::Pivot { table, aggregate_functions, value_column, value_source, default_on_null, alias },
        ) = (span, &relation)
        else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        if default_on_null.is_some() {
            return not_impl_err!("DEFAULT ON NULL; write coalesce(...)");
        }
        let input = context.plan(table.as_ref().clone())?;
        let schema = DFSchema::clone(input.schema());
        let keys = value_column.iter().map(|key| context.sql_to_expr(key.clone(), &schema));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let values = match value_source {
            PivotValueSource::List(values) => values,
            PivotValueSource::Any(_) => return Err(MissingValues::of(span, &input, keys)?),
            PivotValueSource::Subquery(query) => {
                let rows = context.plan(TableFactor::Derived {
                    lateral: false,
                    subquery: query.clone(),
                    alias: None,
                    sample: None,
                })?;
                let columns = rows.schema().columns().into_iter().map(Expr::Column).collect();
                return Err(MissingValues::of(span, &rows, columns)?);
            }
        };
        let plan = Planner { context, schema, keys }.plan(input, aggregate_functions, values)?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone()))))
    }
}

struct Planner<'a> {
    context: &'a mut dyn RelationPlannerContext,
    schema: DFSchema,
    keys: Vec<Expr>,
}

impl Planner<'_> {
    fn plan(
        mut self,
        input: LogicalPlan,
        aggregates: &[ExprWithAlias],
        values: &[ExprWithAlias],
    ) -> Result<LogicalPlan> {
        let given_groups = aggregates.last().and_then(|last| group_keys(&last.expr));
        let aggregates = &aggregates[..aggregates.len() - usize::from(given_groups.is_some())];
        let planned = aggregates.iter().map(|aggregate| self.expr(&aggregate.expr)).collect::<Result<Vec<_>>>()?;
        let groups = match given_groups {
            Some(groups) => groups.into_iter().map(|group| self.expr(group)).collect::<Result<Vec<_>>>()?,
            None => {
                let used: HashSet<_> =
                    self.keys.iter().chain(&planned).flat_map(Expr::column_refs).map(|column| &column.name).collect();
                self.schema
                    .columns()
                    .into_iter()
                    .filter(|column| !used.contains(&column.name))
                    .map(Expr::Column)
                    .collect()
            }
        };
        let mut names: HashSet<_> = groups.iter().map(|group| group.qualified_name().1.to_lowercase()).collect();
        let mut cells = Vec::new();
        for value in values {
            let (value_name, condition) = self.condition(value)?;
            for (aggregate, written) in planned.iter().zip(aggregates) {
                let name = match &written.alias {
                    Some(alias) => format!("{value_name}_{}", alias.value),
                    None if aggregates.len() == 1 => value_name.clone(),
                    None => format!("{value_name}_{}", written.expr).replace("count(*)", "count_star()"),
                };
                let mut candidates =
                    std::iter::once(name.clone()).chain((1..).map(|number| format!("{name}_{number}")));
                let name = candidates.find(|candidate| names.insert(candidate.to_lowercase())).unwrap_or_default();
                cells.push(filtered(aggregate.clone(), &condition)?.alias(name));
            }
        }
        let grouped = LogicalPlanBuilder::from(input).aggregate(groups.clone(), find_aggregate_exprs(&cells))?;
        grouped.project(groups.into_iter().chain(cells))?.build()
    }

    fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        Ok(self.context.sql_to_expr(expr.clone(), &self.schema)?.unalias_nested().data)
    }

    /// The name of a value's column, and the condition on the rows that count towards it.
    fn condition(&mut self, value: &ExprWithAlias) -> Result<(String, Expr)> {
        let parts = match &value.expr {
            ast::Expr::Tuple(parts) => &parts[..],
            part => std::slice::from_ref(part),
        };
        if parts.len() != self.keys.len() {
            return plan_err!("PIVOT has {} keys, so `{}` needs as many parts", self.keys.len(), value.expr);
        }
        let mut names = Vec::new();
        let mut tests = Vec::new();
        for (mut key, part) in self.keys.clone().into_iter().zip(parts) {
            let wanted = match part {
                ast::Expr::Identifier(word) => lit(&word.value),
                _ => self.expr(part)?,
            };
            let text = wanted.as_literal().and_then(|literal| literal.try_as_str()?);
            let key_type = key.get_type(&self.schema)?;
            if text.is_some() && !matches!(key_type, DataType::Timestamp(..)) && !key_type.is_string() {
                key = cast(key, DataType::Utf8);
            }
            names.push(text.map_or_else(|| part.to_string(), str::to_owned));
            tests.push(binary_expr(key, Operator::IsNotDistinctFrom, wanted));
        }
        let name = value.alias.as_ref().map_or_else(|| names.join("_"), |alias| alias.value.clone());
        Ok((name, conjunction(tests).unwrap_or_default()))
    }
}

fn group_keys(aggregate: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    let ast::Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. }) = aggregate else {
        return None;
    };
    let keys = list.args.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(key)) => Some(key),
        _ => None,
    });
    (name.to_string() == GROUP_BY).then(|| keys.collect())
}

fn filtered(cell: Expr, condition: &Expr) -> Result<Expr> {
    if find_aggregate_exprs([&cell]).is_empty() {
        return plan_err!("PIVOT needs an aggregate, such as count(*) or max(duration_ms)");
    }
    let add_filter = |mut part: Expr| {
        if let Expr::AggregateFunction(call) = &mut part {
            let filter = call.params.filter.take().into_iter().fold(condition.clone(), |all, own| all.and(*own));
            call.params.filter = Some(Box::new(filter));
        }
        Ok(Transformed::yes(part))
    };
    cell.transform_up(add_filter).data()
}

/// A PIVOT that lists no values has columns that depend on the data, which a planner cannot read.
/// Planning stops with this error, and goes on once [`Self::find`] has been written into the statement.
#[derive(Clone, Debug)]
pub struct MissingValues {
    /// Where the PIVOT stands in the SQL.
    span: Span,
    /// For each key, a query for its distinct values as text.
    pub queries: Vec<LogicalPlan>,
}

impl MissingValues {
    fn of(span: Span, input: &LogicalPlan, keys: Vec<Expr>) -> Result<DataFusionError> {
        let query = |key: Expr| {
            let texts = LogicalPlanBuilder::from(input.clone()).project([cast(key, DataType::Utf8).alias("value")])?;
            let distinct = texts.filter(ident("value").is_not_null())?.distinct()?;
            distinct.sort_by([ident("value")])?.limit(0, Some(PIVOT_VALUES_MAX + 1))?.build()
        };
        let queries = keys.into_iter().map(query).collect::<Result<_>>()?;
        Ok(DataFusionError::External(Box::new(Self { span, queries })))
    }

    pub fn in_error(error: &DataFusionError) -> Option<&Self> {
        match error.iter().next()?.find_root() {
            DataFusionError::External(inner) => inner.downcast_ref(),
            _ => None,
        }
    }

    /// Runs the queries. As in DuckDB, several keys give every combination of their values.
    pub async fn find(&self, state: &SessionState) -> Result<FoundValues> {
        let mut combinations = vec![Vec::new()];
        for query in &self.queries {
            let (plan, state) = keep_order(query.clone(), state.clone())?;
            let batches = DataFrame::new(state, plan).collect().await?;
            let texts = batches.iter().flat_map(|batch: &RecordBatch| batch.column(0).as_string::<i32>()).flatten();
            let values: Vec<_> =
                texts.map(|text| ast::Expr::value(Value::SingleQuotedString(text.to_owned()))).collect();
            if combinations.len() * values.len() > PIVOT_VALUES_MAX {
                return plan_err!(
                    "PIVOT has more than the limit of {PIVOT_VALUES_MAX} values; list some with IN (...)"
                );
            }
            let extended = |start: &Vec<ast::Expr>| -> Vec<_> {
                values.iter().map(|value| [start, std::slice::from_ref(value)].concat()).collect()
            };
            combinations = combinations.iter().flat_map(extended).collect();
        }
        let values = combinations.into_iter().map(|parts| ExprWithAlias { expr: ast::Expr::Tuple(parts), alias: None });
        Ok(FoundValues { span: self.span, values: values.collect() })
    }
}

impl fmt::Display for MissingValues {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a PIVOT here has to list its values with IN (...)")
    }
}

impl std::error::Error for MissingValues {}

/// Writes the values into their PIVOT, and breaks when it has done so.
pub struct FoundValues {
    span: Span,
    values: Vec<ExprWithAlias>,
}

impl VisitorMut for FoundValues {
    type Break = ();

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        let is_here = matches!(table, TableFactor::Pivot { .. }) && table.span() == self.span;
        match table {
            TableFactor::Pivot { value_source, .. }
                if is_here && !matches!(value_source, PivotValueSource::List(_)) =>
            {
                *value_source = PivotValueSource::List(std::mem::take(&mut self.values));
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
