//! Queries that take the events of `audit_events` for requests, or that miss the command of an exec.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan};

use crate::engine::lineage::{Scope, scanned_table};
use crate::functions::text;
use crate::monitor::Level;
use crate::tables::Table;

const EVENTS: &str = "`audit_events` has a row for each stage of a request";

/// How a statement uses the audit log.
#[derive(Default)]
pub struct Usage {
    reads_events: bool,
    mentions_stage: bool,
    /// Whether the events go into an aggregate that repeated rows would change, such as `count`.
    counts_events: bool,
    /// Whether anything else removes repeated rows, such as DISTINCT or `max`.
    ignores_repeats: bool,
    asks_for_exec: bool,
    mentions_url: bool,
    mentions_query: bool,
}

impl Usage {
    pub fn visit_node(&mut self, node: &LogicalPlan) {
        let is_events = |node: &LogicalPlan| Ok(scanned_table(node) == Some(Table::audit_events()));
        self.reads_events |= is_events(node).unwrap_or(false);
        if matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_))
            && node.exists(is_events).unwrap_or(false)
        {
            self.ignores_repeats = true;
            let LogicalPlan::Aggregate(aggregate) = node else { return };
            self.counts_events |=
                aggregate.aggr_expr.iter().any(|call| call.exists(|part| Ok(counts(part))).unwrap_or(false));
        }
    }

    pub fn visit_expr(&mut self, expr: &Expr, scope: &Scope<'_>) {
        let name = |expr| scope.declared(expr).map(|declared| declared.column.name);
        match name(expr) {
            Some("stage") => self.mentions_stage = true,
            Some("url") => self.mentions_url = true,
            Some("query") => self.mentions_query = true,
            _ => {}
        }
        if let Expr::BinaryExpr(BinaryExpr { left, right, .. }) = expr {
            let has_query = || scope.declared(left).is_some_and(|declared| declared.table.index_of("query").is_some());
            self.asks_for_exec |= text(right) == Some("exec") && name(left) == Some("subresource") && has_query();
        }
    }

    pub fn advice(&self) -> Vec<(Level, String)> {
        let mut advice = Vec::new();
        if self.counts_events && !self.mentions_stage {
            let fix = "so this may count a request two or three times. Use `api_calls`, which has one row per request";
            advice.push((Level::Warning, format!("{EVENTS}, {fix}")));
        } else if self.reads_events && !self.mentions_stage && !self.ignores_repeats {
            let fix = "so a request may appear two or three times. `api_calls` has one row per request";
            advice.push((Level::Hint, format!("{EVENTS}, {fix}")));
        }
        if self.asks_for_exec && self.mentions_url && !self.mentions_query {
            let fix = "the command of an exec is in `query`, not in `url`. The saved query `exec-sessions` decodes it";
            advice.push((Level::Hint, fix.to_owned()));
        }
        advice
    }
}

/// Whether `expr` is an aggregate whose value changes if a row is repeated.
fn counts(expr: &Expr) -> bool {
    let Expr::AggregateFunction(call) = expr else { return false };
    let picks_one = matches!(call.func.name(), "min" | "max" | "bool_and" | "bool_or" | "first_value" | "last_value");
    !call.params.distinct && !picks_one && call.func.name() != "approx_distinct"
}
