//! Writes the arguments of a call into the body of its macro, and refuses where that would change their meaning.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, GroupByExpr, Ident, MacroArg, ObjectName, ObjectNamePart, OrderByKind, Query,
    Select, TableFactor, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Span;

use super::dialect::walk::{has_part, walk};
use crate::error::{Error, Result};
use crate::limits::MACRO_BYTES_MAX;

/// The name as it is looked up: in lower case, and without quotes.
pub fn key(name: &ObjectName) -> String {
    name.to_string().replace('"', "").to_lowercase()
}

/// Splits an argument into its name, if it has one, and its value.
pub fn named(argument: &FunctionArg) -> Option<(Option<&Ident>, &Expr)> {
    let (name, value) = match argument {
        FunctionArg::Named { name, arg, .. } | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg, .. } => {
            (Some(name), arg)
        }
        FunctionArg::Unnamed(arg) => (None, arg),
        FunctionArg::ExprNamed { .. } => return None,
    };
    if let FunctionArgExpr::Expr(value) = value { Some((name, value)) } else { None }
}

/// Puts the arguments of one call in the places of their parameters.
pub struct Substitution<'a> {
    name: &'a str,
    values: BTreeMap<String, &'a Expr>,
    /// The names by which the body knows its tables.
    tables: BTreeSet<String>,
    /// How many queries of the body the visit is in.
    depth: usize,
    bytes: usize,
}

impl<'a> Substitution<'a> {
    pub fn of(name: &'a str, parameters: &'a [MacroArg], arguments: &'a [FunctionArg]) -> Result<Self> {
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.value.to_lowercase()).collect();
        let misfit = || {
            let usage: Vec<_> = parameters.iter().map(ToString::to_string).collect();
            Error::query(format!("the arguments do not fit the macro {name}({})", usage.join(", ")))
        };
        let mut values = BTreeMap::new();
        for (position, argument) in arguments.iter().enumerate() {
            let (given, value) = named(argument).ok_or_else(misfit)?;
            let parameter = given.map(|given| given.value.to_lowercase()).or_else(|| names.get(position).cloned());
            let parameter = parameter.filter(|parameter| names.contains(parameter)).ok_or_else(misfit)?;
            values.insert(parameter, value).map_or(Ok(()), |_| Err(misfit()))?;
        }
        for (name, parameter) in names.iter().zip(parameters) {
            let value = values.get(name).copied().or(parameter.default_expr.as_ref()).ok_or_else(misfit)?;
            values.insert(name.clone(), value);
        }
        Ok(Self { name, values, tables: BTreeSet::new(), depth: 0, bytes: 0 })
    }

    /// `bytes` counts the SQL that is written.
    pub fn apply(mut self, body: &mut impl VisitMut, bytes: &mut usize) -> Result<()> {
        self.bytes = *bytes;
        let _ = walk(body, &mut TableNames(&mut self.tables));
        walk(body, &mut self).break_value().map_or(Ok(()), Err)?;
        *bytes = self.bytes;
        Ok(())
    }

    /// Whether a subquery of the body could take a column in `value` for one of its own. A column with
    /// no table in a subquery of `value` is taken to belong to that.
    fn could_capture(&self, value: &Expr) -> bool {
        has_part(value, &|part| match part {
            Expr::Identifier(_) => !matches!(value, Expr::Subquery(_)),
            Expr::CompoundIdentifier(words) => {
                words.iter().rev().skip(1).any(|word| self.tables.contains(&word.value.to_lowercase()))
            }
            _ => false,
        })
    }

    /// A number in the place of a key of ORDER BY or GROUP BY would name a column by its position.
    fn refuse_positions<'k>(&self, mut keys: impl Iterator<Item = &'k Expr>) -> ControlFlow<Error> {
        let is_number = |key: &&Expr| {
            let value =
                if let Expr::Identifier(word) = key { self.values.get(&word.value.to_lowercase()) } else { None };
            value.is_some_and(|value| value.to_string().trim_matches(['(', ')']).parse::<i64>().is_ok())
        };
        keys.find(is_number).map_or(Continue(()), |key| {
            let name = self.name;
            Break(Error::query(format!("the macro `{name}` orders or groups by `{key}`, which is a parameter and a number here; rename the one or the column")))
        })
    }
}

impl VisitorMut for Substitution<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.depth += 1;
        match query.order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::Expressions(keys)) => self.refuse_positions(keys.iter().map(|key| &key.expr)),
            _ => Continue(()),
        }
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        match &select.group_by {
            GroupByExpr::Expressions(keys, _) => self.refuse_positions(keys.iter()),
            GroupByExpr::All(_) => Continue(()),
        }
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.depth -= 1;
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.bytes += 1;
        // The places of the body's names are in another text than the one that an error would quote.
        match expr {
            Expr::Identifier(word) => match self.values.get(&word.value.to_lowercase()) {
                Some(value) if self.depth > 0 && self.could_capture(value) => {
                    return Break(Error::query(format!(
                        "the macro `{}` would look for `{value}` in its own subquery; give its table an alias that the macro does not use, and write each column with that",
                        self.name
                    )));
                }
                Some(value) => {
                    self.bytes += value.to_string().len();
                    *expr = bracketed((*value).clone());
                }
                None => word.span = Span::empty(),
            },
            Expr::Function(call) => {
                if let Some(ObjectNamePart::Identifier(word)) = call.name.0.first_mut() {
                    word.span = Span::empty();
                }
            }
            _ => {}
        }
        if self.bytes > MACRO_BYTES_MAX {
            return Break(Error::query(format!(
                "the macros come to more than the limit of {MACRO_BYTES_MAX} bytes of SQL"
            )));
        }
        Continue(())
    }
}

/// Collects the name or the alias of each table.
struct TableNames<'a>(&'a mut BTreeSet<String>);

impl VisitorMut for TableNames<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        self.0.extend(match table {
            TableFactor::Table { name, alias: None, .. } => key(name).rsplit('.').next().map(str::to_owned),
            TableFactor::Table { alias: Some(alias), .. }
            | TableFactor::Derived { alias: Some(alias), .. }
            | TableFactor::UNNEST { alias: Some(alias), .. }
            | TableFactor::NestedJoin { alias: Some(alias), .. }
            | TableFactor::Pivot { alias: Some(alias), .. } => Some(alias.name.value.to_lowercase()),
            _ => None,
        });
        Continue(())
    }
}

pub fn bracketed(expr: Expr) -> Expr {
    match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) | Expr::Function(_) | Expr::Nested(_) => {
            expr
        }
        _ => Expr::Nested(Box::new(expr)),
    }
}
