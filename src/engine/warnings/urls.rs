//! Patterns that look for a request's query string in a way that loses rows.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use crate::engine::lineage::Scope;
use crate::functions::text;

/// Returns a warning if `expr` searches `url` for a query parameter, or negates a search of `query`.
pub fn check(expr: &Expr, scope: &Scope<'_>) -> Option<String> {
    let (value, pattern, is_negated) = search(expr)?;
    let declared = scope.declared(value).filter(|declared| declared.table.index_of("query").is_some())?;
    let message = match declared.column.name {
        "url" if text(pattern)?.contains(['=', '&']) => {
            "`url` is only the path. What followed the `?` is in `query`, which is NULL if there was none, so search coalesce(query, '')"
        }
        "query" if is_negated => {
            "`query` is NULL for a request with no query string, so this condition drops those too. Write coalesce(query, '')"
        }
        _ => return None,
    };
    Some(message.to_owned())
}

/// The text that `expr` searches, the pattern, and whether the result is negated.
fn search(expr: &Expr) -> Option<(&Expr, &Expr, bool)> {
    use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    match expr {
        Expr::Like(like) => Some((&like.expr, &like.pattern, like.negated)),
        Expr::BinaryExpr(BinaryExpr { left, op: RegexMatch | RegexIMatch, right }) => Some((left, right, false)),
        Expr::BinaryExpr(BinaryExpr { left, op: RegexNotMatch | RegexNotIMatch, right }) => Some((left, right, true)),
        Expr::ScalarFunction(call) if matches!(call.name(), "contains" | "regexp_like") => {
            Some((call.args.first()?, call.args.get(1)?, false))
        }
        Expr::Not(inner) => search(inner).map(|(value, pattern, is_negated)| (value, pattern, !is_negated)),
        _ => None,
    }
}
