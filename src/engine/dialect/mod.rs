//! The SQL that people type, where DataFusion would refuse it or answer something else.
//!
//! Most of them know DuckDB. What can be given DuckDB's meaning exactly is rewritten. What
//! DataFusion would parse and then ignore or misread is refused.

pub mod aliases;
pub mod macros;
pub mod tokens;
pub mod tree;

use datafusion::sql::sqlparser::ast::Expr;

/// An expression that is longer as text is not copied, so that nested copies cannot grow without end.
const COPY_BYTES_MAX: usize = 4096;

/// `expr` in brackets, to stand in another place too.
fn copy_of(expr: &Expr) -> Option<Expr> {
    (expr.to_string().len() <= COPY_BYTES_MAX).then(|| Expr::Nested(Box::new(expr.clone())))
}
