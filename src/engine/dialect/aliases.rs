//! An alias used in WHERE, or further on in the same SELECT.
//!
//! A column of the same name wins, and only planning can tell that there is none. So a name is
//! replaced only once planning has failed on it, and only at the place where it failed.

use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, Select, SelectItem, VisitMut, VisitorMut, visit_expressions, visit_expressions_mut,
};
use datafusion::sql::sqlparser::tokenizer::Location;

use super::copy_of;

/// Puts what an alias stands for at the place of `error`. False if there is no alias.
pub fn spell_out(node: &mut impl VisitMut, error: &DataFusionError) -> bool {
    let error = error.iter().next().unwrap_or(error);
    let is_no_column = matches!(error.find_root(), DataFusionError::SchemaError(inner, _) if matches!(**inner, SchemaError::FieldNotFound { .. }));
    let span = error.diagnostic().and_then(|diagnostic| diagnostic.span).filter(|_| is_no_column);
    span.is_some_and(|span| node.visit(&mut Place(Location::new(span.start.line, span.start.column))) == Break(true))
}

/// Breaks at the innermost SELECT around it, with whether that has such an alias.
struct Place(Location);

impl VisitorMut for Place {
    type Break = bool;

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<bool> {
        let items = select.projection.clone();
        visit_expressions_mut(select, |expr| match expr {
            Expr::Identifier(name) if name.span.start == self.0 => {
                Break(items.iter().find_map(|item| meaning(item, name)).map(|meant| *expr = meant).is_some())
            }
            _ => Continue(()),
        })
    }
}

fn meaning(item: &SelectItem, name: &Ident) -> Option<Expr> {
    let SelectItem::ExprWithAlias { expr, alias } = item else { return None };
    let is_meant = alias.span.start < name.span.start && alias.value.eq_ignore_ascii_case(&name.value);
    // A copy would have another value.
    let is_volatile = |part: &Expr| match part {
        Expr::Function(call) if ["rand", "random", "uuid"].contains(&&*call.name.to_string().to_lowercase()) => {
            Break(())
        }
        _ => Continue(()),
    };
    (is_meant && visit_expressions(expr, is_volatile).is_continue()).then(|| copy_of(expr))?
}
