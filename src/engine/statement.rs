//! From SQL text to statements with their parameters bound.
//!
//! A parameter replaces its placeholder in the parsed tree, as a literal. No value is ever part of
//! text that is parsed.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{self, CopyToSource, DFParserBuilder};
use datafusion::sql::sqlparser::ast::{
    self, DataType, ExactNumberInfo, Expr, TimezoneInfo, VisitMut, visit_expressions_mut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::dialect::{aliases, tokens, tree};
use super::{Literal, Type, Values, explain};
use crate::error::{Error, Result};
use crate::limits::{SQL_DEPTH_MAX, SQL_OPERATORS_MAX};

/// Each use of an alias before it is a column costs one attempt to plan.
const ALIAS_USES_MAX: usize = 100;

#[derive(Clone, Debug)]
pub struct Statement {
    ast: parser::Statement,
    /// All the text that it was parsed from, for errors to point into.
    pub(super) source: Arc<str>,
}

impl Statement {
    pub fn parse(sql: &str, values: &Values) -> Result<Vec<Self>> {
        let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
        let tokens = tokens.map_err(|error| explain::in_sql(&ParserError::from(error).into(), sql))?;
        check_nesting(&tokens)?;
        let parser = DFParserBuilder::new(tokens::rewrite(tokens)).with_recursion_limit(4 * SQL_DEPTH_MAX).build();
        let parsed =
            parser.and_then(|mut parser| parser.parse_statements()).map_err(|error| explain::in_sql(&error, sql))?;
        let source: Arc<str> = sql.into();
        parsed
            .into_iter()
            .map(|mut ast| adapt(&mut ast, values).map(|()| Self { ast, source: Arc::clone(&source) }))
            .collect()
    }

    pub(super) async fn plan(&self, state: &SessionState) -> Result<LogicalPlan, DataFusionError> {
        let mut ast = self.ast.clone();
        for _ in 0..ALIAS_USES_MAX {
            match state.statement_to_plan(ast.clone()).await {
                Err(error) if spell_out_alias(&mut ast, &error) => {}
                planned => return planned,
            }
        }
        state.statement_to_plan(ast).await
    }

    /// An error met while running it, in the user's words.
    pub fn explain(&self, error: &DataFusionError) -> Error {
        explain::in_sql(error, &self.source)
    }

    /// Whether it gives rows to print.
    pub fn has_result(&self) -> bool {
        use ast::Statement::{CreateSchema, CreateTable, CreateView, Deallocate, Drop, Insert, Prepare, Set};
        match &self.ast {
            parser::Statement::Statement(statement) => !matches!(
                **statement,
                CreateSchema { .. }
                    | CreateTable { .. }
                    | CreateView { .. }
                    | Deallocate { .. }
                    | Drop { .. }
                    | Insert { .. }
                    | Prepare { .. }
                    | Set { .. }
            ),
            other => matches!(other, parser::Statement::Explain(_)),
        }
    }

    /// The query and the target of a `COPY ... TO` with no options, which klogq's own writers serve.
    pub fn as_plain_copy(&self) -> Option<(Self, PathBuf)> {
        let parser::Statement::CopyTo(copy) = &self.ast else { return None };
        if !copy.options.is_empty() || !copy.partitioned_by.is_empty() || copy.stored_as.is_some() {
            return None;
        }
        let query = match &copy.source {
            CopyToSource::Query(query) => Self {
                ast: parser::Statement::Statement(Box::new(ast::Statement::Query(query.clone()))),
                ..self.clone()
            },
            CopyToSource::Relation(name) => {
                Self::parse(&format!("SELECT * FROM {name}"), &Values::new()).ok()?.pop()?
            }
        };
        Some((query, copy.target.clone().into()))
    }
}

/// Whether `sql` ends with a semicolon that is not in a string or a comment; `None` if it has
/// nothing but comments.
pub fn is_complete(sql: &str) -> Option<bool> {
    match Tokenizer::new(&GenericDialect, sql).tokenize() {
        Ok(tokens) => {
            tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))).map(|last| *last == Token::SemiColon)
        }
        Err(error) => Some(!error.message.contains("Unterminated") && !error.message.contains("EOF")),
    }
}

/// Planning recurses on the depth of a statement, and a chain of operators is as deep as it is long.
fn check_nesting(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut depth, mut operators) = (0_usize, 0);
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            Token::SemiColon => operators = 0,
            Token::Word(word) => {
                use Keyword::{AND, AT, EXCEPT, INTERSECT, IS, JOIN, LIKE, NOT, OR, UNION};
                operators += usize::from(matches!(
                    word.keyword,
                    AND | AT | EXCEPT | INTERSECT | IS | JOIN | LIKE | NOT | OR | UNION
                ));
            }
            Token::Plus
            | Token::Minus
            | Token::Mul
            | Token::Div
            | Token::Mod
            | Token::StringConcat
            | Token::DoubleColon
            | Token::Arrow => operators += 1,
            _ => {}
        }
        if depth > SQL_DEPTH_MAX {
            return Err(Error::new(format!("the SQL nests deeper than the limit of {SQL_DEPTH_MAX} brackets")));
        }
        if operators > SQL_OPERATORS_MAX {
            return Err(Error::new(format!(
                "the statement has more than the limit of {SQL_OPERATORS_MAX} operators; IN (...) takes a list of any length"
            )));
        }
    }
    Ok(())
}

fn spell_out_alias(statement: &mut parser::Statement, error: &DataFusionError) -> bool {
    match statement {
        parser::Statement::Statement(statement) => aliases::spell_out(statement, error),
        parser::Statement::Explain(explain) => spell_out_alias(&mut explain.statement, error),
        _ => false,
    }
}

/// Binds the parameters of a statement, and brings it into DataFusion's dialect.
fn adapt(statement: &mut parser::Statement, values: &Values) -> Result<()> {
    match statement {
        parser::Statement::Statement(statement) if !matches!(**statement, ast::Statement::Prepare { .. }) => {
            tree::name_columns(statement);
            bind(statement, values).and_then(|()| tree::rewrite(statement))
        }
        parser::Statement::Explain(explain) => adapt(&mut explain.statement, values),
        parser::Statement::CopyTo(parser::CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            bind(query, values).and_then(|()| tree::rewrite(query))
        }
        _ => Ok(()),
    }
}

fn bind(node: &mut impl VisitMut, values: &Values) -> Result<()> {
    let missing = visit_expressions_mut(node, |expr| {
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(placeholder), .. }) = expr {
            let name = placeholder.trim_start_matches('$');
            match values.get(name) {
                Some(value) => *expr = literal(value),
                None => return ControlFlow::Break(name.to_owned()),
            }
        }
        ControlFlow::Continue(())
    });
    match missing.break_value() {
        Some(name) => Err(Error::new(format!("the parameter `{name}` has no value; give it with -p {name}=VALUE"))),
        None => Ok(()),
    }
}

fn literal(value: &Literal) -> Expr {
    let text = ast::Value::SingleQuotedString;
    let (value, of_type) = match value {
        Literal::Text(value) => return Expr::value(text(value.clone())),
        Literal::Int(value) => return Expr::value(ast::Value::Number(value.to_string(), false)),
        Literal::Bool(value) => return Expr::value(ast::Value::Boolean(*value)),
        Literal::Float(value) => (text(value.to_string()), Type::Float),
        Literal::Timestamp(moment) => {
            (text(chrono::DateTime::from_timestamp_micros(*moment).unwrap_or_default().to_rfc3339()), Type::Timestamp)
        }
        Literal::Null(of_type) => (ast::Value::Null, *of_type),
    };
    let data_type = match of_type {
        Type::Text => DataType::Text,
        Type::Int => DataType::BigInt(None),
        Type::Float => DataType::Double(ExactNumberInfo::None),
        Type::Bool => DataType::Boolean,
        Type::Timestamp => DataType::Timestamp(Some(6), TimezoneInfo::WithTimeZone),
    };
    Expr::Cast { kind: ast::CastKind::Cast, expr: Box::new(Expr::value(value)), data_type, array: false, format: None }
}
