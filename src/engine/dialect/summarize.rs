//! `SUMMARIZE`, which gives a row of statistics for each column of a query, in one pass over its rows.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, UnnestOptions};
use datafusion::functions_nested::expr_fn::make_array;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

/// The table function that the statement is rewritten to.
pub const FUNCTION: &str = "__summarize";

const COLUMNS: [&str; 12] = [
    "column_name",
    "column_type",
    "min",
    "max",
    "approx_unique",
    "avg",
    "std",
    "q25",
    "q50",
    "q75",
    "count",
    "null_percentage",
];

#[derive(Debug)]
pub struct Summarize;

impl RelationPlanner for Summarize {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table { name, args: Some(arguments), .. } = &relation
            && name.to_string() == FUNCTION
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Subquery(query)))] = &arguments.args[..]
        {
            let rows = TableFactor::Derived { lateral: false, subquery: query.clone(), alias: None, sample: None };
            let plan = summarize(context.plan(rows)?, context)?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

/// Makes one row with a list for each statistic, and then unnests the lists side by side.
fn summarize(input: LogicalPlan, context: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
    let fields = input.schema().fields().clone();
    let by_position = input.schema().columns().into_iter().enumerate();
    let by_position = by_position.map(|(index, column)| Expr::Column(column).alias(format!("c{index}")));
    let input = LogicalPlanBuilder::from(input).project(by_position)?;
    let mut lists = COLUMNS.map(|_| Vec::new());
    for (index, field) in fields.iter().enumerate() {
        lists[0].push(lit(field.name()));
        lists[1].push(lit(type_name(field.data_type())));
        for (list, sql) in lists[2..].iter_mut().zip(statistics(&format!("c{index}"), field.data_type())) {
            let parsed = Parser::new(&GenericDialect).try_with_sql(&sql)?.parse_expr()?;
            list.push(context.sql_to_expr(parsed, input.schema())?.unalias_nested().data);
        }
    }
    let lists: Vec<_> = lists.into_iter().zip(COLUMNS).map(|(list, name)| make_array(list).alias(name)).collect();
    let row = input.aggregate(Vec::<Expr>::new(), find_aggregate_exprs(&lists))?.project(lists)?;
    row.unnest_columns_with_options(COLUMNS.map(Into::into).into(), UnnestOptions::new())?.build()
}

/// The SQL for the statistics of one column, from `min` on.
fn statistics(column: &str, data_type: &DataType) -> [String; 10] {
    // A CAST that drops a fraction or prints a time would get a warning that is meant for the user's own SQL.
    let text_if =
        |applies: bool, sql: String| format!("arrow_cast({}, 'Utf8View')", if applies { &sql } else { "NULL" });
    let is_time = matches!(data_type, DataType::Timestamp(..));
    let is_map = matches!(data_type, DataType::Map(..));
    let has_average = is_time || data_type.is_numeric();
    // Times are averaged as microseconds.
    let number = match is_time {
        true => format!("CAST(CAST(to_timestamp_micros({column}) AS BIGINT) AS DOUBLE)"),
        false => format!("CAST({column} AS DOUBLE)"),
    };
    let as_value = |sql: String| if is_time { format!("to_timestamp_micros(arrow_cast({sql}, 'Int64'))") } else { sql };
    let quantile = |share: f64| {
        let estimate = format!("approx_percentile_cont({number}, {share})");
        let estimate = if data_type.is_integer() { format!("CAST(round({estimate}) AS BIGINT)") } else { estimate };
        text_if(has_average, as_value(estimate))
    };
    let hashed = match data_type {
        DataType::Map(..) => {
            format!("array_to_string(map_keys({column}), ',') || array_to_string(map_values({column}), ',')")
        }
        _ => format!("arrow_cast({column}, 'Utf8View')"),
    };
    [
        text_if(!is_map, format!("min({column})")),
        text_if(!is_map, format!("max({column})")),
        format!("CAST(approx_distinct({hashed}) AS BIGINT)"),
        text_if(has_average, as_value(format!("avg({number})"))),
        text_if(data_type.is_numeric(), format!("stddev({number})")),
        quantile(0.25),
        quantile(0.5),
        quantile(0.75),
        "count(*)".to_owned(),
        format!("CAST(100.0 * (count(*) - count({column})) / nullif(count(*), 0) AS DECIMAL(9, 2))"),
    ]
}

/// DuckDB's name for a type.
fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Int32 => "INTEGER".into(),
        DataType::Timestamp(_, Some(_)) => "TIMESTAMP WITH TIME ZONE".into(),
        DataType::Timestamp(_, None) => "TIMESTAMP".into(),
        DataType::Date32 => "DATE".into(),
        DataType::Duration(_) | DataType::Interval(_) => "INTERVAL".into(),
        DataType::Decimal128(precision, scale) => format!("DECIMAL({precision},{scale})"),
        DataType::List(item) => format!("{}[]", type_name(item.data_type())),
        DataType::Map(entries, _) => type_name(entries.data_type()).replacen("STRUCT", "MAP", 1),
        DataType::Struct(fields) => {
            format!(
                "STRUCT({})",
                fields.iter().map(|field| type_name(field.data_type())).collect::<Vec<_>>().join(", ")
            )
        }
        _ if data_type.is_string() => "VARCHAR".into(),
        _ if data_type.is_integer() => "BIGINT".into(),
        _ if data_type.is_floating() => "DOUBLE".into(),
        _ => data_type.to_string().to_uppercase(),
    }
}
