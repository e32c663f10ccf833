//! DuckDB's functions that DataFusion has under another name or in other words.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Value, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::copy_of;

const SYNONYMS: [(&str, &str); 5] = [
    ("first", "first_value"),
    ("last", "last_value"),
    ("len", "length"),
    ("list", "array_agg"),
    ("regexp_matches", "regexp_like"),
];

const ARG_MAX: &str = "first_value($1 ORDER BY $2 DESC) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)";
const ARG_MIN: &str = "first_value($1 ORDER BY $2) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)";

/// A name, its number of arguments, and what a plain call of it stands for.
const MACROS: [(&str, usize, &str); 14] = [
    ("arg_max", 2, ARG_MAX),
    ("arg_min", 2, ARG_MIN),
    ("count_if", 1, "sum(CASE $1 WHEN true THEN 1 WHEN false THEN 0 END)"),
    ("epoch", 1, "date_part('epoch', $1)"),
    ("hour", 1, "date_part('hour', $1)"),
    ("if", 3, "CASE WHEN $1 THEN $2 ELSE $3 END"),
    ("max_by", 2, ARG_MAX),
    ("min_by", 2, ARG_MIN),
    ("minute", 1, "date_part('minute', $1)"),
    ("parse_filename", 1, "split_part($1, '/', -1)"),
    ("regexp_extract", 2, "regexp_extract($1, $2, 0)"),
    ("second", 1, "date_part('second', $1)"),
    ("strftime", 2, "to_char($1, replace(replace($2, '%f', '%6f'), '%g', '%3f'))"),
    ("string_agg", 1, "string_agg($1, ',')"),
];

/// Functions that have no exact counterpart, and what comes nearest.
const ADVICE: [(&[&str], &str); 7] = [
    (&["date_diff", "datediff", "epoch_ms"], "ms_between(start, end)"),
    (&["time_bucket"], "date_bin(INTERVAL '1 minute', ts)"),
    (&["quantile", "quantile_disc"], "quantile_cont(x, 0.99)"),
    (&["printf", "format"], "concat(...) or ||"),
    (&["string_split", "str_split"], "string_to_array(text, separator)"),
    (&["strptime"], "to_timestamp(text, format)"),
    (&["typeof"], "DESCRIBE"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    SYNONYMS.iter().map(|(name, _)| *name).chain(MACROS.iter().map(|(name, ..)| *name))
}

/// Why a call of `name` could not be made, if it is a function of DuckDB's.
pub fn advice(name: &str) -> Option<String> {
    if let Some((_, count, _)) = MACROS.iter().find(|(known, ..)| *known == name) {
        let arguments = ["one argument", "two arguments", "three arguments"][count - 1];
        return Some(format!("`{name}` takes {arguments}, and no DISTINCT, FILTER or OVER"));
    }
    let (_, nearest) = ADVICE.iter().find(|(names, _)| names.contains(&name))?;
    Some(format!("there is no function `{name}`. Write {nearest}"))
}

/// What `expr` stands for, if it is a call of one of these.
pub fn expand(expr: &Expr) -> Option<Expr> {
    let Expr::Function(call) = expr else { return None };
    let name = call.name.to_string().to_lowercase();
    if let Some((_, own)) = SYNONYMS.iter().find(|(known, _)| *known == name) {
        return Some(Expr::Function(Function { name: ObjectName::from(Ident::new(*own)), ..call.clone() }));
    }
    let (_, count, text) = MACROS.iter().find(|(known, ..)| *known == name)?;
    let arguments = plain_arguments(call).filter(|arguments| arguments.len() == *count)?;
    let mut expansion = Parser::new(&GenericDialect).try_with_sql(text).ok()?.parse_expr().ok()?;
    let _ = visit_expressions_mut(&mut expansion, |part| {
        if let Expr::Value(value) = part
            && let Value::Placeholder(place) = &value.value
            && let Ok(number) = place[1..].parse::<usize>()
        {
            *part = arguments[number - 1].clone();
        }
        ControlFlow::<()>::Continue(())
    });
    Some(expansion)
}

/// `None` for a call with DISTINCT, FILTER, OVER or the like, which an expansion would lose.
fn plain_arguments(call: &Function) -> Option<Vec<Expr>> {
    let Function { args: FunctionArguments::List(list), filter: None, null_treatment: None, over: None, .. } = call
    else {
        return None;
    };
    let is_plain = list.duplicate_treatment.is_none() && list.clauses.is_empty() && call.within_group.is_empty();
    let argument = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => copy_of(expr),
        _ => None,
    };
    is_plain.then(|| list.args.iter().map(argument).collect())?
}
