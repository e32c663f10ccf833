//! `EXCEPT ALL`, `INTERSECT ALL`, and `USING` after an outer join.

use std::sync::Arc;

use datafusion::common::{NullEquality, Result};
use datafusion::functions::expr_fn::coalesce;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, ExprSchemable, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder, ident,
};

pub fn remedy(node: LogicalPlan) -> Result<LogicalPlan> {
    match node {
        LogicalPlan::Join(join) if is_set_operation_with_all(&join) => count_copies(join),
        LogicalPlan::Join(join) if join.join_constraint == JoinConstraint::Using => merge_earlier_keys(join),
        _ => Ok(node),
    }
}

/// Only set operations are planned as joins in which NULL equals NULL.
fn is_set_operation_with_all(join: &Join) -> bool {
    join.null_equality == NullEquality::NullEqualsNull
        && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && !matches!(*join.left, LogicalPlan::Distinct(_))
        && !matches!(*join.left, LogicalPlan::Window(_))
}

/// DataFusion keeps or drops all the copies of a row together. Numbering the copies on both sides
/// makes each match at most one.
fn count_copies(join: Join) -> Result<LogicalPlan> {
    const NAMES: [&str; 2] = ["__left_copy", "__right_copy"];
    let numbered = |side: Arc<LogicalPlan>, keys: Vec<Expr>, name: &str| {
        let number = row_number().partition_by(keys).build()?.alias(name);
        LogicalPlanBuilder::from(side).window([number])?.build().map(Arc::new)
    };
    let output = join.schema.columns();
    let (left_keys, right_keys) = join.on.iter().cloned().unzip();
    let left = numbered(join.left, left_keys, NAMES[0])?;
    let right = numbered(join.right, right_keys, NAMES[1])?;
    let on = join.on.into_iter().chain([NAMES.map(ident).into()]).collect();
    let join = Join::try_new(left, right, on, None, join.join_type, JoinConstraint::On, join.null_equality, false)?;
    LogicalPlanBuilder::from(LogicalPlan::Join(join)).project(output.into_iter().map(Expr::Column))?.build()
}

/// In `a FULL JOIN b USING (k) JOIN c USING (k)`, DataFusion compares `c.k` with `a.k` alone, which
/// is NULL in the rows that only `b` has.
fn merge_earlier_keys(mut join: Join) -> Result<LogicalPlan> {
    let schema = join.left.schema();
    for (key, _) in &mut join.on {
        let Some(column) = key.get_as_join_column() else { continue };
        let earlier = schema.columns_with_unqualified_name(&column.name);
        if earlier.len() > 1 {
            let data_type = key.get_type(schema)?;
            let sides = earlier.into_iter().map(|column| Expr::Column(column).cast_to(&data_type, schema));
            *key = coalesce(sides.collect::<Result<_>>()?);
        }
    }
    // The keys of a USING join have to be columns.
    join.join_constraint = JoinConstraint::On;
    Ok(LogicalPlan::Join(join))
}
