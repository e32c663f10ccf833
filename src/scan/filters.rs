//! Pushing a query's filters down into a scan, as prefilters on bytes and as a choice of files.
//! DataFusion still applies each filter itself, so a prefilter may let extra rows through.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch, StringViewArray};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::{InList, Like};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use crate::functions::text;
use crate::input::Log;
use crate::klog::format::Format;
use crate::klog::header::Severity;
use crate::read::Sieve;
use crate::tables::{Table, status_prefilter};

/// Returns a prefilter that passes every record whose row `filter` keeps.
pub fn sieve(table: &Table, filter: &Expr) -> Sieve {
    let found = match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            Some(Sieve::all([sieve(table, left), sieve(table, right)]))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(Sieve::any([sieve(table, left), sieve(table, right)]))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => comparison(table, left, *op, right),
        Expr::InList(InList { expr, list, negated: false }) => {
            let equal = |item| comparison(table, expr, Operator::Eq, item);
            list.iter().map(equal).collect::<Option<Vec<_>>>().map(Sieve::any)
        }
        Expr::Like(Like { negated: false, expr, pattern, escape_char: None, case_insensitive: false }) => {
            text(pattern).and_then(|pattern| containing(table, expr, longest_literal(pattern)))
        }
        Expr::ScalarFunction(call) => match (call.name(), &call.args[..]) {
            ("contains" | "starts_with" | "ends_with", [value, part]) => {
                text(part).and_then(|part| containing(table, value, part))
            }
            _ => None,
        },
        _ => None,
    };
    found.unwrap_or_default()
}

fn comparison(table: &Table, left: &Expr, op: Operator, right: &Expr) -> Option<Sieve> {
    let Expr::Literal(ScalarValue::Int64(Some(number)) | ScalarValue::TimestampMicrosecond(Some(number), _), _) = right
    else {
        return text_comparison(table, left, op, text(right)?);
    };
    let passing = range(op, *number)?;
    match column(left)? {
        // A long list of single times would cost more to test than it saves.
        "ts" if op != Operator::Eq => Some(Sieve::Between(passing.start, passing.end)),
        "record_id" if op == Operator::Eq => Some(Sieve::Ids([*number].into())),
        "record_id" => Some(Sieve::IdsIn(passing)),
        "status" if table == Table::audit_events() => status_prefilter(passing),
        _ => None,
    }
}

/// The numbers that stand to `number` as `op` says.
fn range(op: Operator, number: i64) -> Option<Range<i64>> {
    let next = number.saturating_add(1);
    match op {
        Operator::Eq => Some(number..next),
        Operator::Gt => Some(next..i64::MAX),
        Operator::GtEq => Some(number..i64::MAX),
        Operator::Lt => Some(i64::MIN..number),
        Operator::LtEq => Some(i64::MIN..next),
        _ => None,
    }
}

fn text_comparison(table: &Table, left: &Expr, op: Operator, value: &str) -> Option<Sieve> {
    let severities = |equal| {
        Sieve::Severity(Severity::ALL.into_iter().filter(|severity| (severity.name() == value) == equal).collect())
    };
    match (column(left)?, op) {
        ("severity", Operator::Eq) if table == Table::lines() => Some(severities(true)),
        ("severity", Operator::NotEq) if table == Table::lines() => Some(severities(false)),
        ("format", Operator::NotEq) if table == Table::lines() && value == Format::Audit.name() => {
            Some(Sieve::NoAuditEvent)
        }
        (_, Operator::Eq) => containing(table, left, value),
        _ => None,
    }
}

/// The prefilter for "the column `value` contains `part`".
fn containing(table: &Table, value: &Expr, part: &str) -> Option<Sieve> {
    table.columns[table.index_of(column(value)?)?].spelling?.prefilter(part)
}

/// The longest run of a LIKE pattern that has no wildcard and no escape.
fn longest_literal(pattern: &str) -> &str {
    pattern.split(['%', '_', '\\']).max_by_key(|run| run.len()).unwrap_or_default()
}

fn column(expr: &Expr) -> Option<&str> {
    expr.try_as_col().map(|column| column.name.as_str())
}

/// Whether `filter` can be decided from a file's name.
pub fn is_on_file(filter: &Expr) -> bool {
    let columns = filter.column_refs();
    !columns.is_empty() && columns.iter().all(|column| column.name == "file") && !filter.is_volatile()
}

/// The logs that have a file whose name passes the filters on `file`. The rest are never opened.
pub fn prune(state: &dyn Session, logs: &[Arc<Log>], filters: &[Expr]) -> Result<Vec<Arc<Log>>> {
    let Some(filter) = filters.iter().filter(|filter| is_on_file(filter)).cloned().reduce(Expr::and) else {
        return Ok(logs.to_vec());
    };
    let names = StringViewArray::from_iter_values(logs.iter().flat_map(|log| &log.parts).map(|part| &part.file.name));
    let batch = RecordBatch::try_from_iter([("file", Arc::new(names) as _)])?;
    let filter = datafusion::logical_expr::expr_rewriter::unnormalize_col(filter);
    let passes = state
        .create_physical_expr(filter, &DFSchema::try_from(batch.schema())?)
        .and_then(|filter| filter.evaluate(&batch));
    // A filter that cannot be decided here, such as one with a subquery, prunes nothing.
    let Ok(passes) = passes.and_then(|passes| passes.into_array(batch.num_rows())) else { return Ok(logs.to_vec()) };
    let mut passes = passes.as_boolean().iter();
    let is_wanted =
        |log: &&Arc<Log>| passes.by_ref().take(log.parts.len()).flatten().fold(false, |any, passes| any | passes);
    Ok(logs.iter().filter(is_wanted).cloned().collect())
}
