//! `CREATE MACRO`, as in DuckDB: a name for an expression or a query, with parameters.
//!
//! A call is replaced by the macro's body in the parsed statement, so a macro sees the tables and the
//! other macros as they are when it is used.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{
    self, Expr, Function, FunctionArg, FunctionArguments, MacroArg, MacroDefinition, Select, SelectItem, VisitorMut,
};

use super::dialect::tree::named;
use super::dialect::walk::{has_part, walk};
use super::statement::{Statement, check_size};
use super::substitution::{Substitution, bracketed, key};
use crate::error::{Error, Result};
use crate::limits::CALL_DEPTH_MAX;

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
        Substitution::of(name, &called.parameters, arguments)?.apply(&mut query, &mut 0)?;
        Ok(Some(called.origin.with_query(query)))
    }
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
        Substitution::of(&name, &called.parameters, arguments)?.apply(&mut body, &mut self.bytes)?;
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
                *item = named(expr, expr.to_string());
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
