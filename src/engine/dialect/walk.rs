//! Walking a parsed statement.
//!
//! sqlparser's walk is generic, so the compiler makes a copy of it, with a thousand functions, for each
//! type of visitor. Visitors go through a trait object here, which keeps the build short and the binary small.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, ObjectName, Query, Select, Statement, TableFactor, ValueWithSpan, VisitMut, VisitorMut, visit_expressions,
};

/// Shows `visitor` every part of `node`, until it breaks.
pub fn walk<B>(node: &mut impl VisitMut, visitor: &mut dyn VisitorMut<Break = B>) -> ControlFlow<B> {
    node.visit(&mut Forwarder(visitor))
}

/// Whether `test` holds for `expr` or for an expression inside it.
pub fn has_part(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    visit_expressions(expr, |part| if test(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        .is_break()
}

struct Forwarder<'a, B>(&'a mut dyn VisitorMut<Break = B>);

macro_rules! forward {
    ($($before:ident, $after:ident: $node:ty;)*) => {$(
        fn $before(&mut self, node: &mut $node) -> ControlFlow<B> {
            self.0.$before(node)
        }

        fn $after(&mut self, node: &mut $node) -> ControlFlow<B> {
            self.0.$after(node)
        }
    )*};
}

// With this lint, a method that a later sqlparser adds cannot be left out unnoticed.
#[deny(clippy::missing_trait_methods)]
impl<B> VisitorMut for Forwarder<'_, B> {
    type Break = B;

    forward! {
        pre_visit_statement, post_visit_statement: Statement;
        pre_visit_query, post_visit_query: Query;
        pre_visit_select, post_visit_select: Select;
        pre_visit_relation, post_visit_relation: ObjectName;
        pre_visit_table_factor, post_visit_table_factor: TableFactor;
        pre_visit_expr, post_visit_expr: Expr;
        pre_visit_value, post_visit_value: ValueWithSpan;
    }
}
