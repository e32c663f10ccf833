//! Rewrites a parsed statement, and refuses what DataFusion would parse and then ignore or misread.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Ident, JoinOperator,
    LimitClause, NamedWindowDefinition, NamedWindowExpr, ObjectName, OrderBy, OrderByExpr, OrderByKind, Query, Select,
    SelectFlavor, SelectItem, SetExpr, Statement, TableAlias, TableFactor, Value, VisitorMut,
    WildcardAdditionalOptions, WindowFrameBound, WindowSpec, WindowType,
};

use super::grouped_inputs;
use super::names::{self, is_column};
use super::walk::has_part;
use crate::engine::user_files::READERS;
use crate::functions;

/// Names the columns of a result as they were typed, where DataFusion's name for them would be
/// unreadable, or that of another function, or the same as another column's.
#[derive(Default)]
pub struct ColumnNamer {
    /// A table keeps its names, so there every column is named as it was typed.
    names_all: bool,
}

impl VisitorMut for ColumnNamer {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &mut Statement) -> ControlFlow<()> {
        self.names_all = matches!(statement, Statement::CreateTable(_));
        Continue(())
    }

    /// The first query is the outermost.
    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        name_columns(query, self.names_all);
        Break(())
    }
}

fn name_columns(query: &mut Query, names_all: bool) {
    let Some(select) = first_select(&mut query.body) else { return };
    let is_misnamed = |part: &Expr| match part {
        Expr::Subquery(_) | Expr::Interval(_) | Expr::BinaryOp { op: BinaryOperator::DuckIntegerDivide, .. } => true,
        Expr::Function(call) => functions::is_translated(&call.name.to_string().to_lowercase()),
        _ => false,
    };
    let mut names = HashSet::new();
    for (position, item) in (1..).zip(&mut select.projection) {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let name = match names.insert(expr.to_string()) {
            false => format!("{expr}_{position}"),
            true if has_part(expr, &is_misnamed) => expr.to_string(),
            true if names_all && !is_column(expr) => expr.to_string(),
            true => continue,
        };
        *item = named(expr, name);
    }
}

pub fn named(expr: &Expr, name: String) -> SelectItem {
    SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::with_quote('"', name) }
}

fn wildcard(item: &SelectItem) -> Option<&WildcardAdditionalOptions> {
    match item {
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => Some(options),
        _ => None,
    }
}

/// The SELECT that names the columns of a query.
fn first_select(body: &mut SetExpr) -> Option<&mut Select> {
    match body {
        SetExpr::Select(select) => Some(select),
        SetExpr::SetOperation { left, .. } => first_select(left),
        _ => None,
    }
}

/// Breaks with the name of a feature that is not supported.
pub struct Rewriter;

type Flow = ControlFlow<&'static str>;

fn refuse_any<const N: usize>(clauses: [(bool, &'static str); N]) -> Flow {
    clauses.into_iter().find(|(is_there, _)| *is_there).map_or(Continue(()), |(_, what)| Break(what))
}

fn mark_names(body: &mut SetExpr, mut order_by: Option<&mut OrderBy>) -> Flow {
    match body {
        SetExpr::Select(select) => {
            let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
            if is_grouped {
                names::mark_grouped_casts(select, order_by.as_deref_mut());
            }
            names::mark_join_keys(select, order_by)?;
            names::mark_aliases(select);
            // This comes last, since the brackets would hide the names of a join's sides.
            if is_grouped {
                grouped_inputs::mark(select);
            }
        }
        SetExpr::SetOperation { left, right, .. } => {
            mark_names(left, None)?;
            mark_names(right, None)?;
        }
        _ => {}
    }
    Continue(())
}

/// A parameter that is not declared is text, which DataFusion does not take as a number of rows.
fn text_to_count(count: &mut Expr) {
    if let Expr::Value(literal) = count
        && let Value::SingleQuotedString(text) = &literal.value
        && let Ok(number) = text.trim().parse::<u64>()
    {
        literal.value = Value::Number(number.to_string(), false);
    }
}

/// In a window's frame, DataFusion takes `INTERVAL '10' SECONDS` but not `INTERVAL 10 SECONDS`.
fn adapt_frame(window: &mut WindowSpec) {
    let Some(frame) = &mut window.window_frame else { return };
    for bound in [&mut frame.start_bound].into_iter().chain(&mut frame.end_bound) {
        let (WindowFrameBound::Preceding(Some(offset)) | WindowFrameBound::Following(Some(offset))) = bound else {
            continue;
        };
        text_to_count(offset);
        if let Expr::Interval(interval) = &mut **offset
            && let Expr::Value(literal) = &mut *interval.value
            && let Value::Number(number, _) = &literal.value
        {
            literal.value = Value::SingleQuotedString(number.clone());
        }
    }
}

impl VisitorMut for Rewriter {
    type Break = &'static str;

    fn pre_visit_statement(&mut self, statement: &mut Statement) -> Flow {
        match statement {
            // Every table and view is temporary, but DataFusion refuses the word.
            Statement::CreateTable(table) => table.temporary = false,
            Statement::CreateView(view) => view.temporary = false,
            Statement::Set(setting) if setting.to_string().to_lowercase().contains("zone") => {
                return Break("setting the time zone; write ts AT TIME ZONE 'Asia/Kolkata'");
            }
            _ => {}
        }
        Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        if let Some(LimitClause::LimitOffset { limit, offset, .. }) = &mut query.limit_clause {
            limit.iter_mut().chain(offset.iter_mut().map(|offset| &mut offset.value)).for_each(text_to_count);
        }
        let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = &mut query.order_by else {
            return Continue(());
        };
        let Some(Select { projection: items, .. }) = first_select(&mut query.body) else { return Continue(()) };
        let has_wildcard = items.iter().any(|item| wildcard(item).is_some());
        if let [key] = &keys[..]
            && matches!(&key.expr, Expr::Identifier(word) if word.to_string().eq_ignore_ascii_case("all"))
        {
            refuse_any([(has_wildcard, "ORDER BY ALL with *; name the columns")])?;
            let by = |position: usize| OrderByExpr {
                expr: Expr::value(Value::Number(position.to_string(), false)),
                ..key.clone()
            };
            *keys = (1..=items.len()).map(by).collect();
        }
        // DataFusion fails on `ORDER BY 2` where that is an expression over aggregates with no name.
        for position in keys.iter().filter_map(|key| key.expr.to_string().parse::<usize>().ok()?.checked_sub(1)) {
            if let Some(item) = items.get_mut(position).filter(|_| !has_wildcard)
                && let SelectItem::UnnamedExpr(expr) = item
                && !is_column(expr)
            {
                *item = named(expr, expr.to_string());
            }
        }
        Continue(())
    }

    /// Names are marked last, so that no column is named after a mark.
    fn post_visit_query(&mut self, query: &mut Query) -> Flow {
        mark_names(&mut query.body, query.order_by.as_mut())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.projection.push(SelectItem::Wildcard(Default::default()));
        }
        for NamedWindowDefinition(_, window) in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = window {
                adapt_frame(window);
            }
        }
        for join in select.from.iter_mut().flat_map(|table| &mut table.joins) {
            match &join.join_operator {
                JoinOperator::Semi(on) => join.join_operator = JoinOperator::LeftSemi(on.clone()),
                JoinOperator::Anti(on) => join.join_operator = JoinOperator::LeftAnti(on.clone()),
                _ => {}
            }
        }
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        let is_patterned = select.projection.iter().filter_map(wildcard).any(|options| options.opt_ilike.is_some());
        refuse_any([
            (select.prewhere.is_some(), "PREWHERE; write WHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY; write WITH RECURSIVE"),
            (!modifiers.is_empty(), "this form of GROUP BY; write GROUP BY ROLLUP (a, b)"),
            (is_patterned, "* ILIKE; write * EXCLUDE (...)"),
        ])
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> Flow {
        const SAMPLE: &str = "TABLESAMPLE; write WHERE random() < 0.01";
        match table {
            // The parser takes the word for an alias, and the join for a cross join.
            TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. }
                if !alias.explicit && alias.name.to_string().eq_ignore_ascii_case("positional") =>
            {
                Break("POSITIONAL JOIN; join on row_number() OVER ()")
            }
            TableFactor::Table { name, args, alias, sample, partitions, with_ordinality, .. } => {
                let reader = name.to_string().to_lowercase();
                if let Some([FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(path)))]) =
                    args.as_ref().map(|args| &args.args[..]).filter(|_| READERS.contains(&reader.as_str()))
                    && let Value::SingleQuotedString(path) = &path.value
                {
                    let quoted = |text: String| Ident::with_quote('"', text);
                    alias.get_or_insert(TableAlias {
                        explicit: true,
                        name: quoted(path.clone()),
                        columns: Vec::new(),
                        at: None,
                    });
                    *name = ObjectName::from(quoted(format!("{reader}:{path}")));
                    *args = None;
                }
                refuse_any([
                    (sample.is_some(), SAMPLE),
                    (!partitions.is_empty(), "PARTITION after a table"),
                    (*with_ordinality, "WITH ORDINALITY; write row_number() OVER ()"),
                ])
            }
            TableFactor::Derived { sample: Some(_), .. } => Break(SAMPLE),
            _ => Continue(()),
        }
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        match expr {
            // The parser takes a bare `user` for a function, but here it can only be a column or an alias.
            Expr::Function(call)
                if call.args == FunctionArguments::None && call.name.to_string().eq_ignore_ascii_case("user") =>
            {
                if let Some(name) = call.name.0[0].as_ident() {
                    *expr = Expr::Identifier(name.clone());
                }
                Continue(())
            }
            Expr::Function(Function { over: Some(WindowType::WindowSpec(window)), .. }) => {
                adapt_frame(window);
                Continue(())
            }
            // DataFusion wants one character there.
            Expr::Like { escape_char: Some(escape), .. } | Expr::ILike { escape_char: Some(escape), .. }
                if escape.value == Value::SingleQuotedString(String::new()) =>
            {
                escape.value = Value::SingleQuotedString(functions::NO_ESCAPE.to_string());
                Continue(())
            }
            Expr::BinaryOp { op: BinaryOperator::BitwiseXor, .. } => Break("^; write power(a, b)"),
            // The parser takes everything that follows as the right side.
            Expr::IsDistinctFrom(_, right) | Expr::IsNotDistinctFrom(_, right)
                if matches!(**right, Expr::BinaryOp { op: BinaryOperator::And | BinaryOperator::Or, .. }) =>
            {
                Break("AND or OR straight after IS DISTINCT FROM; put that comparison in brackets")
            }
            // DataFusion takes its pattern for a regular expression, in which % is no wildcard.
            Expr::SimilarTo { .. } => Break("SIMILAR TO; write LIKE, or regexp_matches(text, pattern)"),
            _ => Continue(()),
        }
    }
}
