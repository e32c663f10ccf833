//! `CREATE MACRO`, as in DuckDB: a name for an expression or a query, with parameters.
//!
//! A call is replaced by the macro's body in the parsed statement, so a macro sees the tables and the
//! other macros as they are when it is used.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{
    self, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, MacroArg, MacroDefinition,
    ObjectName, ObjectNamePart, Query, Select, SelectItem, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::tokenizer::Span;

use super::dialect::walk::{has_part, walk};
use super::statement::{Statement, check_size};
use crate::error::{Error, Result};
use crate::limits::{CALL_DEPTH_MAX, MACRO_BYTES_MAX};

/// The function that reads a saved query as a table. No macro may take its name.
pub const SAVED: &str = "saved";

#[derive(Clone, Debug, Default)]
pub struct Macros(BTreeMap<String, Macro>);

#[derive(Clone, Debug)]
struct Macro {
    parameters: Vec<MacroArg>,
    body: MacroDefinition,
    /// The statement that made it, in whose text an error in the body has its place.
    origin: Statement,
}

impl Macros {
    /// Carries out a statement that makes or drops a macro. Returns false for any other.
    pub fn define(&mut self, statement: &Statement) -> Result<bool> {
        match statement.as_standard() {
            Some(ast::Statement::CreateMacro { or_replace, name, args, definition, .. }) => {
                let name = key(name);
                if name == SAVED {
                    return Err(Error::query("`saved` reads a saved query; give the macro another name"));
                }
                if !or_replace && self.0.contains_key(&name) {
                    return Err(Error::query(format!("the macro `{name}` exists; write CREATE OR REPLACE MACRO")));
                }
                let parameters = args.clone().unwrap_or_default();
                self.0.insert(name, Macro { parameters, body: definition.clone(), origin: statement.clone() });
            }
            Some(ast::Statement::DropFunction(drop)) => {
                for name in drop.func_desc.iter().map(|function| key(&function.name)) {
                    if self.0.remove(&name).is_none() && !drop.if_exists {
                        return Err(Error::query(format!("there is no macro `{name}`")));
                    }
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Replaces every call of a macro that is an expression.
    pub fn expand(&self, statement: &mut Statement) -> Result<()> {
        let mut expander = Expander { macros: self, callers: Vec::new(), bytes: 0 };
        if !self.0.is_empty() {
            statement.visit(&mut expander).break_value().map_or(Ok(()), Err)?;
        }
        if expander.bytes > 0 { check_size(&statement.to_string()) } else { Ok(()) }
    }

    /// The query that a call in FROM stands for, if `name` is a macro that is a query.
    pub fn query(&self, name: &str, arguments: &[FunctionArg]) -> Result<Option<Statement>> {
        let Some(called @ Macro { body: MacroDefinition::Table(body), .. }) = self.0.get(name) else { return Ok(None) };
        let mut query = body.clone();
        Substitution::of(name, called, arguments)?.apply(&mut query, &mut 0)?;
        Ok(Some(called.origin.with_query(query)))
    }
}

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

/// Adds `name` to the chain of macros and saved queries that are being read, unless that makes a circle.
pub fn enter(callers: &mut Vec<String>, name: &str) -> Result<()> {
    if let Some(first) = callers.iter().position(|caller| caller == name) {
        return Err(Error::query(format!(
            "`{name}` uses itself, in a circle: {} -> {name}",
            callers[first..].join(" -> ")
        )));
    }
    if callers.len() == CALL_DEPTH_MAX {
        return Err(Error::query(format!(
            "`{name}` is used through more than the limit of {CALL_DEPTH_MAX} macros and saved queries"
        )));
    }
    callers.push(name.to_owned());
    Ok(())
}

struct Expander<'a> {
    macros: &'a Macros,
    callers: Vec<String>,
    /// How much SQL has been written so far.
    bytes: usize,
}

impl<'a> Expander<'a> {
    fn called<'e>(&self, expr: &'e Expr) -> Option<(&'e Function, &'a Macro)> {
        let Expr::Function(call) = expr else { return None };
        Some((call, self.macros.0.get(&key(&call.name))?))
    }

    fn body_of(&mut self, call: &Function, called: &Macro) -> Result<Expr> {
        let name = key(&call.name);
        let MacroDefinition::Expr(body) = &called.body else {
            return Err(Error::query(format!("the macro `{name}` is a query; write FROM {name}(...)")));
        };
        let is_plain = call.filter.is_none()
            && call.over.is_none()
            && call.null_treatment.is_none()
            && call.within_group.is_empty();
        let arguments = match &call.args {
            FunctionArguments::List(list)
                if is_plain && list.duplicate_treatment.is_none() && list.clauses.is_empty() =>
            {
                &list.args
            }
            _ => return Err(Error::query(format!("the macro `{name}` takes no DISTINCT, ORDER BY, FILTER or OVER"))),
        };
        enter(&mut self.callers, &name)?;
        let mut body = body.clone();
        Substitution::of(&name, called, arguments)?.apply(&mut body, &mut self.bytes)?;
        check_size(&body.to_string())?;
        walk(&mut body, self).break_value().map_or(Ok(()), Err)?;
        self.callers.pop();
        Ok(bracketed(body))
    }
}

impl VisitorMut for Expander<'_> {
    type Break = Error;

    /// A column is named for the call, and not for what that stands for.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item
                && has_part(expr, &|part| self.called(part).is_some())
            {
                *item =
                    SelectItem::ExprWithAlias { alias: Ident::with_quote('"', expr.to_string()), expr: expr.clone() };
            }
        }
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        match self.called(expr).map(|(call, called)| self.body_of(call, called)) {
            Some(Ok(body)) => *expr = body,
            Some(Err(error)) => return Break(error),
            None => {}
        }
        Continue(())
    }
}

/// Puts the arguments of one call in the places of their parameters.
struct Substitution<'a> {
    name: &'a str,
    values: BTreeMap<String, &'a Expr>,
    /// How many queries of the body the visit is in.
    depth: usize,
    bytes: usize,
}

impl<'a> Substitution<'a> {
    fn of(name: &'a str, called: &'a Macro, arguments: &'a [FunctionArg]) -> Result<Self> {
        let names: Vec<_> = called.parameters.iter().map(|parameter| parameter.name.value.to_lowercase()).collect();
        let misfit = || {
            let usage: Vec<_> = called.parameters.iter().map(ToString::to_string).collect();
            Error::query(format!("the arguments do not fit the macro {name}({})", usage.join(", ")))
        };
        let mut values = BTreeMap::new();
        for (position, argument) in arguments.iter().enumerate() {
            let (given, value) = named(argument).ok_or_else(misfit)?;
            let parameter = given.map(|given| given.value.to_lowercase()).or_else(|| names.get(position).cloned());
            let parameter = parameter.filter(|parameter| names.contains(parameter)).ok_or_else(misfit)?;
            values.insert(parameter, value).map_or(Ok(()), |_| Err(misfit()))?;
        }
        for (name, parameter) in names.iter().zip(&called.parameters) {
            let value = values.get(name).copied().or(parameter.default_expr.as_ref()).ok_or_else(misfit)?;
            values.insert(name.clone(), value);
        }
        Ok(Self { name, values, depth: 0, bytes: 0 })
    }

    /// `bytes` counts the SQL that is written.
    fn apply(mut self, body: &mut impl VisitMut, bytes: &mut usize) -> Result<()> {
        self.bytes = *bytes;
        walk(body, &mut self).break_value().map_or(Ok(()), Err)?;
        *bytes = self.bytes;
        Ok(())
    }
}

impl VisitorMut for Substitution<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.depth += 1;
        Continue(())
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
                Some(value) if self.depth > 0 && has_bare_column(value) => {
                    return Break(Error::query(format!(
                        "the macro `{}` would look for `{value}` in its own subquery; write each column with its table, as in t.verb",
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

/// Whether it names a column with no table. One in a subquery is taken to be that subquery's own.
fn has_bare_column(value: &Expr) -> bool {
    !matches!(value, Expr::Subquery(_)) && has_part(value, &|part| matches!(part, Expr::Identifier(_)))
}

fn bracketed(expr: Expr) -> Expr {
    match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) | Expr::Function(_) | Expr::Nested(_) => {
            expr
        }
        _ => Expr::Nested(Box::new(expr)),
    }
}
