//! Names that DataFusion would not resolve, or would resolve wrongly: an alias that is used in WHERE
//! or later in its own SELECT, the USING column of an outer join, and a cast in a grouped SELECT.
//!
//! What such a name means depends on the columns in FROM, which only the planner knows. So the parsed
//! name is marked with an operator that no SQL can spell, and [`Names`] plans that operator.

use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::common::{DFSchema, Result};
use datafusion::functions::expr_fn::coalesce;
use datafusion::logical_expr::Expr as Planned;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, JoinConstraint, JoinOperator, OrderBy, ReplaceSelectElement, ReplaceSelectItem,
    Select, SelectItem, TableAlias, TableFactor, TableWithJoins, Value, VisitMut, VisitorMut,
};

use super::walk::{has_part, walk};
use crate::remedies;

/// Gives the column on its left if there is one, and otherwise the expression on its right.
const COLUMN_OR: &str = "column or";
/// Gives the first of the joined columns of the name on its left that is not NULL.
const FROM_ANY_SIDE: &str = "from any side";
/// Gives the leftmost of the joined columns of the name on its left.
const FROM_LEFT_SIDE: &str = "from the left side";
/// Gives the cast on its left, under a name that is not its column's.
const NAMED_APART: &str = "named apart";
/// A longer expression is not copied, so that aliases of aliases cannot grow without end.
const COPY_BYTES_MAX: usize = 8192;

#[derive(Debug)]
pub struct Names;

impl ExprPlanner for Names {
    fn plan_binary_op(&self, marked: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let mark = match &marked.op {
            BinaryOperator::Custom(mark) if mark == NAMED_APART => {
                return Ok(PlannerResult::Planned(remedies::named_apart(marked.left)));
            }
            BinaryOperator::Custom(mark) if [COLUMN_OR, FROM_ANY_SIDE, FROM_LEFT_SIDE].contains(&mark.as_str()) => mark,
            _ => return Ok(PlannerResult::Original(marked)),
        };
        let Planned::Column(name) = &marked.left else { return Ok(PlannerResult::Planned(marked.left)) };
        let mut columns = schema.columns_with_unqualified_name(&name.name);
        if mark == COLUMN_OR {
            return Ok(PlannerResult::Planned(if columns.is_empty() { marked.right } else { marked.left }));
        }
        columns.retain(|column| column.relation.is_some());
        if mark == FROM_LEFT_SIDE {
            return Ok(PlannerResult::Planned(columns.into_iter().next().map_or(marked.left, Planned::Column)));
        }
        let sides = columns.into_iter().map(Planned::Column);
        Ok(PlannerResult::Planned(if sides.len() > 1 { coalesce(sides.collect()) } else { marked.left }))
    }
}

fn marked(name: &Ident, mark: &str, right: Expr) -> Expr {
    let left = Box::new(Expr::Identifier(name.clone()));
    Expr::BinaryOp { left, op: BinaryOperator::Custom(mark.to_owned()), right: Box::new(right) }
}

pub fn is_column(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}

fn without_brackets(expr: &Expr) -> &Expr {
    if let Expr::Nested(inner) = expr { without_brackets(inner) } else { expr }
}

fn is_same(left: &Ident, right: &Ident) -> bool {
    left.value.eq_ignore_ascii_case(&right.value)
}

/// Marks each use of an alias in WHERE and in the items after it. A column of that name still wins.
pub fn mark_aliases(select: &mut Select) {
    let mut aliases: Vec<(Ident, Expr)> = Vec::new();
    let mark = |name: &Ident, aliases: &[(Ident, Expr)], in_where: bool| {
        let (_, meaning) = aliases.iter().find(|(alias, _)| is_same(alias, name))?;
        can_copy(meaning, in_where).then(|| marked(name, COLUMN_OR, meaning.clone()))
    };
    for item in &mut select.projection {
        replace_names(item, |name| mark(name, &aliases, false));
        if let SelectItem::ExprWithAlias { expr, alias } = item {
            aliases.push((alias.clone(), expr.clone()));
        }
    }
    replace_names(&mut select.selection, |name| mark(name, &aliases, true));
}

/// A copy of `random()` would have another value, and WHERE does not know the named windows.
fn can_copy(expr: &Expr, in_where: bool) -> bool {
    let forbids = |part: &Expr| match part {
        Expr::Function(call) if in_where && call.over.is_some() => true,
        Expr::Function(call) => ["rand", "random", "uuid"].contains(&&*call.name.to_string().to_lowercase()),
        _ => false,
    };
    expr.to_string().len() <= COPY_BYTES_MAX && !has_part(expr, &forbids)
}

/// Marks each cast of a column in the clauses that come after GROUP BY, so that they still match its keys.
pub fn mark_grouped_casts(select: &mut Select, order_by: Option<&mut OrderBy>) {
    let mark = |part: &Expr| match part {
        Expr::Cast { expr: value, .. } | Expr::AtTimeZone { timestamp: value, .. }
            if is_column(without_brackets(value)) =>
        {
            let op = BinaryOperator::Custom(NAMED_APART.to_owned());
            Some(Expr::BinaryOp { left: Box::new(part.clone()), op, right: Box::new(Expr::value(Value::Null)) })
        }
        _ => None,
    };
    replace_parts(&mut select.projection, &mark);
    replace_parts(&mut select.distinct, &mark);
    replace_parts(&mut select.group_by, &mark);
    replace_parts(&mut select.having, &mark);
    replace_parts(&mut select.qualify, &mark);
    replace_parts(&mut select.named_window, &mark);
    if let Some(order_by) = order_by {
        replace_parts(order_by, &mark);
    }
}

/// Marks the USING columns of outer joins. DataFusion takes such a name from the left side, and for
/// `*` from the side whose name sorts first, even in rows that lack that side.
pub fn mark_join_keys(select: &mut Select, order_by: Option<&mut OrderBy>) -> ControlFlow<&'static str> {
    let has_star = select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_)));
    let mut found = JoinKeys::default();
    for table in &mut select.from {
        found.add(table, has_star)?;
    }
    let keys = found.to_merge;
    let is_among = |keys: &[Ident], name: &Ident| keys.iter().any(|key| is_same(key, name));
    // Inside a function call or a subquery test in WHERE, DataFusion finds any USING column ambiguous.
    replace_names(&mut select.selection, |name| {
        (is_among(&found.all, name) && !is_among(&keys, name))
            .then(|| marked(name, FROM_LEFT_SIDE, Expr::value(Value::Null)))
    });
    if keys.is_empty() {
        return Continue(());
    }
    let merged = |name: &Ident| marked(name, FROM_ANY_SIDE, Expr::value(Value::Null));
    let mark = |name: &Ident| is_among(&keys, name).then(|| merged(name));
    let mut output_names = if has_star { keys.clone() } else { Vec::new() };
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(Expr::Identifier(name)) = item
            && mark(name).is_some()
        {
            *item = SelectItem::ExprWithAlias { expr: Expr::Identifier(name.clone()), alias: name.clone() };
        }
        replace_names(item, mark);
        match item {
            SelectItem::ExprWithAlias { alias, .. } => output_names.push(alias.clone()),
            SelectItem::Wildcard(options) => {
                let replaced = &mut options.opt_replace.get_or_insert(ReplaceSelectItem { items: Vec::new() }).items;
                for key in &keys {
                    if !replaced.iter().any(|item| is_same(&item.column_name, key)) {
                        replaced.push(Box::new(ReplaceSelectElement {
                            expr: merged(key),
                            column_name: key.clone(),
                            as_keyword: true,
                        }));
                    }
                }
            }
            _ => {}
        }
    }
    for clause in [&mut select.selection, &mut select.having, &mut select.qualify] {
        replace_names(clause, mark);
    }
    replace_names(&mut select.from, mark);
    replace_names(&mut select.group_by, mark);
    replace_names(&mut select.named_window, mark);
    if let Some(order_by) = order_by {
        replace_names(order_by, |name| mark(name).filter(|_| !is_among(&output_names, name)));
    }
    Continue(())
}

#[derive(Default)]
struct JoinKeys {
    all: Vec<Ident>,
    to_merge: Vec<Ident>,
}

impl JoinKeys {
    fn add(&mut self, table: &mut TableWithJoins, has_star: bool) -> ControlFlow<&'static str> {
        if let TableFactor::NestedJoin { table_with_joins, alias: None } = &mut table.relation {
            self.add(table_with_joins, has_star)?;
        }
        for (position, join) in (1..).zip(&mut table.joins) {
            if let TableFactor::NestedJoin { table_with_joins, alias: None } = &mut join.relation {
                self.add(table_with_joins, has_star)?;
            }
            use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
            let (Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on)) =
                &join.join_operator
            else {
                continue;
            };
            if !matches!(on, JoinConstraint::Using(_) | JoinConstraint::Natural) {
                continue;
            }
            let right_sorts_first = name_of(&mut join.relation, position) < name_of(&mut table.relation, 0);
            let loses_key = match join.join_operator {
                Join(_) | Inner(_) => false,
                Left(_) | LeftOuter(_) => has_star && (right_sorts_first || position > 1),
                _ => true,
            };
            match on {
                JoinConstraint::Using(names) => {
                    for name in names.iter().filter_map(|name| name.0.first()?.as_ident()) {
                        // DataFusion finds a name ambiguous if two joins use it.
                        if loses_key || self.all.contains(name) {
                            self.to_merge.push(name.clone());
                        }
                        self.all.push(name.clone());
                    }
                }
                _ if loses_key => return Break("a NATURAL outer join; write USING (...)"),
                _ => {}
            }
        }
        Continue(())
    }
}

/// The name that qualifies a side's columns. A subquery that has none is given one.
fn name_of(side: &mut TableFactor, position: usize) -> Option<String> {
    match side {
        TableFactor::Derived { alias, .. } => {
            let name = Ident::new(format!("side_{position}"));
            let alias = alias.get_or_insert(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
            Some(alias.name.value.to_lowercase())
        }
        TableFactor::Table { alias: Some(alias), .. } => Some(alias.name.value.to_lowercase()),
        TableFactor::Table { name, .. } => Some(name.to_string().to_lowercase()),
        _ => None,
    }
}

/// Replaces the bare names in `node`, but not those in its subqueries.
fn replace_names(node: &mut impl VisitMut, replace: impl Fn(&Ident) -> Option<Expr>) {
    replace_parts(node, &|part| if let Expr::Identifier(name) = part { replace(name) } else { None });
}

/// Replaces expressions in `node` from the leaves up, but not those in its subqueries.
fn replace_parts(node: &mut impl VisitMut, replace: &dyn Fn(&Expr) -> Option<Expr>) {
    struct Replacer<'a> {
        depth: usize,
        replace: &'a dyn Fn(&Expr) -> Option<Expr>,
    }

    impl VisitorMut for Replacer<'_> {
        type Break = ();

        fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
            self.depth += 1;
            Continue(())
        }

        fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
            self.depth -= 1;
            Continue(())
        }

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
            if self.depth == 0
                && let Some(replacement) = (self.replace)(expr)
            {
                *expr = replacement;
            }
            Continue(())
        }
    }

    let _ = walk(node, &mut Replacer { depth: 0, replace });
}
