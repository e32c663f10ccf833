//! Expressions that are valid in DuckDB and give another answer here.
//!
//! Their results are documented, so saved queries and checks may rely on them, and they cannot change.
//! Each gets a warning that says how to write either meaning.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, Operator, TryCast};

use crate::engine::lineage::Scope;
use crate::engine::notation::plain_expression;
use crate::functions::{as_like, is_in_other_zone, text};
use crate::remedies::{CAST_SUFFIX, is_opaque};

pub fn check(expr: &Expr, schema: &DFSchema, scope: &Scope<'_>) -> Option<String> {
    let types = Types(schema);
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) => division(left, right, types),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::StringConcat, right }) => {
            as_text(left, types).or_else(|| as_text(right, types))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::RegexMatch | Operator::RegexNotMatch, right }) => {
            partial_match(left, text(right)?, scope)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.supports_propagation() || *op == Operator::Minus => {
            let beside_utc = |time, other| across_zones(time, types).filter(|_| types.is(other, is_in_utc));
            if op.is_logic_operator() { None } else { beside_utc(left, right).or_else(|| beside_utc(right, left)) }
        }
        Expr::Cast(Cast { expr: value, field }) | Expr::TryCast(TryCast { expr: value, field }) => {
            match field.data_type() {
                target if target.is_integer() => cast_to_integer(value, types),
                target if target.is_string() => as_text(value, types),
                DataType::Timestamp(_, Some(_)) => across_zones(value, types),
                _ => None,
            }
        }
        Expr::ScalarFunction(call) => function(call, types),
        _ => escape_in_like(expr),
    }
}

#[derive(Clone, Copy)]
struct Types<'a>(&'a DFSchema);

impl Types<'_> {
    fn is(self, expr: &Expr, test: fn(&DataType) -> bool) -> bool {
        expr.get_type(self.0).is_ok_and(|data_type| test(&data_type))
    }
}

fn is_in_utc(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_))) && !is_in_other_zone(data_type)
}

fn shown(expr: &Expr) -> String {
    let text = plain_expression(&expr.schema_name().to_string()).replace(CAST_SUFFIX, "");
    if matches!(expr, Expr::BinaryExpr(_)) { format!("({text})") } else { text }
}

fn integer(expr: &Expr) -> Option<i64> {
    if let ScalarValue::Int64(number) = expr.as_literal()? { *number } else { None }
}

fn division(left: &Expr, right: &Expr, types: Types<'_>) -> Option<String> {
    let is_exact = || integer(left).zip(integer(right)).is_some_and(|(left, right)| left.checked_rem(right) == Some(0));
    let drops = !is_opaque(right) && types.is(right, DataType::is_integer) && types.is(left, DataType::is_integer);
    (drops && !is_exact()).then(|| {
        format!(
            "`{} / {}` drops the fraction, which DuckDB keeps. Write 1.0 * a / b for the exact ratio, or a // b for a whole number",
            shown(left),
            shown(right)
        )
    })
}

fn cast_to_integer(value: &Expr, types: Types<'_>) -> Option<String> {
    let has_fraction = |data_type: &DataType| {
        data_type.is_floating() || matches!(data_type, DataType::Decimal128(_, 1..) | DataType::Decimal256(_, 1..))
    };
    (types.is(value, has_fraction) && !is_whole(value)).then(|| {
        format!(
            "the cast of `{}` to an integer drops the fraction, which DuckDB rounds. Cast round(x) or trunc(x)",
            shown(value)
        )
    })
}

fn is_whole(number: &Expr) -> bool {
    match number {
        Expr::ScalarFunction(call) => {
            matches!(call.name(), "round" | "trunc" | "floor" | "ceil")
                && call.args[1..].iter().all(|places| integer(places).is_some_and(|places| places <= 0))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus | Operator::Multiply, right }) => {
            is_whole(left) && is_whole(right)
        }
        _ => integer(number).is_some(),
    }
}

fn as_text(value: &Expr, types: Types<'_>) -> Option<String> {
    let difference = match value.get_type(types.0).ok()? {
        DataType::Timestamp(..) => {
            "has a T between the date and the time, where DuckDB has a space. Write strftime(x, '%Y-%m-%d %H:%M:%S')"
        }
        DataType::Duration(_) | DataType::Interval(_) => {
            "is in words, where DuckDB has 00:01:30. Write epoch(x) for its seconds"
        }
        _ => return None,
    };
    Some(format!("as text, `{}` {difference}", shown(value)))
}

/// A constant is left out, since `TIMESTAMP '...' AT TIME ZONE 'Asia/Kolkata'` is an instant in DuckDB too.
fn across_zones(time: &Expr, types: Types<'_>) -> Option<String> {
    (time.any_column_refs() && types.is(time, is_in_other_zone)).then(|| {
        format!(
            "AT TIME ZONE leaves `{}` the same instant, where DuckDB takes the clock of that zone for UTC. \
             Leave it out for the instant, or cast it to TIMESTAMP for the clock",
            shown(time)
        )
    })
}

/// Only the columns of the logs are looked at, so that a check may search its messages with `~`.
fn partial_match(value: &Expr, pattern: &str, scope: &Scope<'_>) -> Option<String> {
    let is_whole =
        (pattern.starts_with('^') || pattern.starts_with(".*")) && (pattern.ends_with('$') || pattern.ends_with(".*"));
    let is_of_logs = value.exists(|part| Ok(scope.declared(part).is_some())).unwrap_or(false);
    (is_of_logs && !is_whole).then(|| {
        format!(
            "`~` finds '{pattern}' anywhere in the text, where DuckDB matches all of the text. \
             Write regexp_matches(text, pattern) to search, or '^(...)$' to match it all"
        )
    })
}

fn escape_in_like(expr: &Expr) -> Option<String> {
    let like = as_like(expr).filter(|like| like.escape_char.is_none())?;
    let escapes =
        |part: &Expr| text(part).is_some_and(|text| [r"\%", r"\_", r"\\"].iter().any(|escape| text.contains(escape)));
    like.pattern.exists(|part| Ok(escapes(part))).ok()?.then(|| {
        r"in LIKE, \%, \_ and \\ are escapes, where DuckDB takes the backslash as it is. Add ESCAPE '\' for escapes, or ESCAPE '' for none"
            .to_owned()
    })
}

fn function(call: &ScalarFunction, types: Types<'_>) -> Option<String> {
    let message = match (call.name(), &call.args[..]) {
        ("concat" | "concat_ws", parts) => return parts.iter().find_map(|part| as_text(part, types)),
        ("epoch", [time]) => return across_zones(time, types),
        ("date_part", [part, time]) if text(part)?.eq_ignore_ascii_case("epoch") => return across_zones(time, types),
        ("substr", [_, start, ..]) if matches!(start, Expr::Negative(_)) || integer(start)? < 0 => {
            "substr counts a negative start from the front, where DuckDB counts it from the end. Write right(text, n)"
        }
        ("regexp_replace", [_, _, new, ..]) if text(new)?.replace("$$", "").replace("${", "").contains('$') => {
            r"in regexp_replace, $ starts the name of a group, where DuckDB takes it as it is. Write \1 for a group, or $$ for a dollar"
        }
        ("json_contains", [_, key]) if text(key)?.starts_with(['"', '{', '[']) => {
            "json_contains looks for a key, where DuckDB looks for a value. Compare json ->> '$.path' with the value"
        }
        _ => return None,
    };
    Some(message.to_owned())
}
