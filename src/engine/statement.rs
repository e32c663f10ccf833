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
use datafusion::sql::sqlparser::ast::{self, DataType, ExactNumberInfo, Expr, TimezoneInfo, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::dialect::pivot::MissingValues;
use super::dialect::walk::walk;
use super::dialect::{operators, tokens, tree};
use super::{Literal, Type, Values, errors};
use crate::error::{Error, Result};
use crate::limits::{SQL_DEPTH_MAX, SQL_OPERATORS_MAX};

#[derive(Clone, Debug)]
pub struct Statement {
    ast: parser::Statement,
    /// All the text that it was parsed from, so that an error can show the place.
    pub(super) source: Arc<str>,
}

impl Statement {
    pub fn parse(sql: &str, values: &Values) -> Result<Vec<Self>> {
        let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
        let tokens = tokens.map_err(|error| errors::in_sql(&ParserError::from(error).into(), sql))?;
        check_nesting(&tokens)?;
        let parser = DFParserBuilder::new(tokens::rewrite(tokens)).with_recursion_limit(4 * SQL_DEPTH_MAX).build();
        let parsed =
            parser.and_then(|mut parser| parser.parse_statements()).map_err(|error| errors::in_sql(&error, sql))?;
        let source: Arc<str> = sql.into();
        parsed
            .into_iter()
            .map(|mut ast| adapt(&mut ast, values).map(|()| Self { ast, source: Arc::clone(&source) }))
            .collect()
    }

    /// Parses one statement of klogq's own, which has no parameters.
    pub fn of(sql: &str) -> Result<Self> {
        Ok(Self::parse(sql, &Values::new())?.remove(0))
    }

    /// Plans the statement once, and once more for each PIVOT whose values have to be read first.
    pub(super) async fn plan(&self, state: &SessionState) -> Result<LogicalPlan, DataFusionError> {
        let mut ast = self.ast.clone();
        loop {
            let error = match state.statement_to_plan(ast.clone()).await {
                Ok(plan) => return Ok(plan),
                Err(error) => error,
            };
            let Some(missing) = MissingValues::in_error(&error) else { return Err(error) };
            if visit(&mut ast, &mut missing.find(state).await?).is_continue() {
                return Err(error);
            }
        }
    }

    /// Rewords an error that came up while the statement ran.
    pub fn explain(&self, error: &DataFusionError) -> Error {
        errors::in_sql(error, &self.source)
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

    pub fn is_copy(&self) -> bool {
        matches!(self.ast, parser::Statement::CopyTo(_))
    }

    /// The query and the target of a `COPY ... TO` with no options, which klogq writes itself.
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
            CopyToSource::Relation(name) => Self::of(&format!("SELECT * FROM {name}")).ok()?,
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

/// Refuses SQL that could overflow the stack. Planning recurses into brackets, and once for each
/// operator of a chain.
fn check_nesting(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut depth = 0_usize;
    let mut operators = 0;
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
            | Token::DuckIntDiv
            | Token::LongArrow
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

/// DataFusion's own kinds of statement have no visitor, so this finds the SQL inside them.
fn visit<B>(statement: &mut parser::Statement, visitor: &mut dyn VisitorMut<Break = B>) -> ControlFlow<B> {
    match statement {
        parser::Statement::Statement(statement) => walk(statement, visitor),
        parser::Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        parser::Statement::CopyTo(parser::CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            walk(query, visitor)
        }
        _ => ControlFlow::Continue(()),
    }
}

/// Binds the parameters of a statement, and brings it into DataFusion's dialect.
fn adapt(statement: &mut parser::Statement, values: &Values) -> Result<()> {
    let refuse = |feature| Error::new(format!("not supported: {feature}"));
    visit(statement, &mut operators::Restorer).break_value().map(refuse).map_or(Ok(()), Err)?;
    let _ = visit(statement, &mut tree::ColumnNamer::default());
    // The parameters of PREPARE get their values from EXECUTE.
    let is_prepare =
        matches!(statement, parser::Statement::Statement(inner) if matches!(**inner, ast::Statement::Prepare { .. }));
    let mut binder = Binder { values, missing: None };
    if !is_prepare {
        let _ = visit(statement, &mut binder);
    }
    if let Some(name) = binder.missing {
        return Err(Error::new(format!("the parameter `{name}` has no value; give it with -p {name}=VALUE")));
    }
    visit(statement, &mut tree::Rewriter).break_value().map(refuse).map_or(Ok(()), Err)
}

/// Replaces placeholders by their values, and breaks at one that has none.
struct Binder<'a> {
    values: &'a Values,
    missing: Option<String>,
}

impl VisitorMut for Binder<'_> {
    type Break = ();

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(placeholder), .. }) = expr {
            let name = placeholder.trim_start_matches('$');
            match self.values.get(name) {
                Some(value) => *expr = literal(value),
                None => {
                    self.missing = Some(name.to_owned());
                    return ControlFlow::Break(());
                }
            }
        }
        ControlFlow::Continue(())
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
