//! From SQL text to statements with their parameters bound.

use std::collections::VecDeque;
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{self, CopyToSource, DFParserBuilder};
use datafusion::sql::sqlparser::ast::{self, Expr, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::binder::Binder;
use super::dialect::walk::walk;
use super::dialect::{operators, tokens, tree};
use super::{Literal, Values, errors};
use crate::error::{Error, Result};
use crate::limits::{SQL_DEPTH_MAX, SQL_OPERATORS_MAX};

#[derive(Clone, Debug)]
pub struct Statement {
    ast: parser::Statement,
    /// All the text that it was parsed from, so that an error can show the place.
    pub(super) source: Arc<str>,
    pub(super) author: Author,
    /// The texts among the values of its parameters.
    pub(super) given: Arc<[String]>,
    /// Columns that are left out of its result, if it has them, so that they need not be computed.
    pub unread: &'static [&'static str],
}

/// Whose a statement is, which decides how freely it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// klogq runs it for its own ends, with exact values.
    Klogq,
    /// It is a built-in query that the user runs, so its parameters may be shorthand.
    BuiltIn,
    /// It may also use the user's macros and saved queries.
    User,
}

impl Statement {
    /// Parses statements of klogq's own, unless [`Self::by`] says otherwise.
    pub fn parse(sql: &str, values: &Values) -> Result<Vec<Self>> {
        let source: Arc<str> = sql.into();
        let given: Arc<[String]> = values.values().flat_map(Literal::texts).map(str::to_owned).collect();
        let bound = |ast| {
            let mut statement = Self {
                ast,
                source: Arc::clone(&source),
                author: Author::Klogq,
                given: Arc::clone(&given),
                unread: &[],
            };
            statement.bind(values).map(|()| statement)
        };
        parse(sql)?.into_iter().map(bound).collect()
    }

    /// Fails if `sql` cannot be parsed. Its parameters need no values.
    pub fn check_syntax(sql: &str) -> Result<()> {
        parse(sql).map(drop)
    }

    /// Parses one statement of klogq's own, which has no parameters.
    pub fn of(sql: &str) -> Result<Self> {
        Ok(Self::parse(sql, &Values::new())?.remove(0))
    }

    pub fn by(self, author: Author) -> Self {
        Self { author, ..self }
    }

    /// A query from the same text.
    pub(super) fn with_query(&self, query: Box<ast::Query>) -> Self {
        let ast = parser::Statement::Statement(Box::new(ast::Statement::Query(query)));
        Self { ast, source: Arc::clone(&self.source), given: Arc::clone(&self.given), ..*self }
    }

    fn with_all_of(&self, table: &ast::ObjectName) -> Option<Self> {
        Some(Self::of(&format!("SELECT * FROM {table}")).ok()?.by(self.author))
    }

    /// The parsed statement, unless it is one of DataFusion's own kinds.
    pub(super) fn as_standard(&self) -> Option<&ast::Statement> {
        if let parser::Statement::Statement(statement) = &self.ast { Some(statement) } else { None }
    }

    pub(super) fn visit<B>(&mut self, visitor: &mut dyn VisitorMut<Break = B>) -> ControlFlow<B> {
        visit(&mut self.ast, visitor)
    }

    fn bind(&mut self, values: &Values) -> Result<()> {
        self.visit(&mut operators::Restorer).break_value().map(refusal).map_or(Ok(()), Err)?;
        let _ = self.visit(&mut tree::ColumnNamer::default());
        // The parameters of PREPARE get their values from EXECUTE.
        if matches!(self.as_standard(), Some(ast::Statement::Prepare { .. })) {
            return Ok(());
        }
        let missing = |name| Error::new(format!("the parameter `{name}` has no value; give it with -p {name}=VALUE"));
        self.visit(&mut Binder(values)).break_value().map(missing).map_or(Ok(()), Err)
    }

    /// Brings it into DataFusion's dialect. This is the last step before [`Self::plan`].
    pub(super) fn adapt_to_datafusion(&mut self) -> Result<()> {
        self.visit(&mut tree::Rewriter).break_value().map(refusal).map_or(Ok(()), Err)
    }

    pub(super) async fn plan(&self, state: &SessionState) -> Result<LogicalPlan, DataFusionError> {
        state.statement_to_plan(self.ast.clone()).await
    }

    /// Rewords an error that came up while the statement ran.
    pub fn explain(&self, error: &DataFusionError) -> Error {
        errors::in_sql(error, &self.source)
    }

    /// Whether it gives rows to print.
    pub fn has_result(&self) -> bool {
        use ast::Statement::{
            CreateMacro, CreateSchema, CreateTable, CreateView, Deallocate, Drop, DropFunction, Insert, Prepare, Set,
        };
        match &self.ast {
            parser::Statement::Statement(statement) => !matches!(
                **statement,
                CreateMacro { .. }
                    | DropFunction { .. }
                    | CreateSchema { .. }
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

    pub fn is_query(&self) -> bool {
        matches!(self.as_standard(), Some(ast::Statement::Query(_)))
    }

    /// The query whose columns a `DESCRIBE` asks about.
    pub(super) fn as_described(&self) -> Option<Self> {
        use ast::DescribeAlias::{Desc, Describe};
        match self.as_standard()? {
            ast::Statement::ExplainTable { describe_alias: Describe | Desc, table_name, .. } => {
                self.with_all_of(table_name)
            }
            ast::Statement::Explain { describe_alias: Describe | Desc, statement, .. } => match &**statement {
                ast::Statement::Query(query) => Some(self.with_query(query.clone())),
                _ => None,
            },
            _ => None,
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
            CopyToSource::Query(query) => self.with_query(query.clone()),
            CopyToSource::Relation(name) => self.with_all_of(name)?,
        };
        Some((query, copy.target.clone().into()))
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ast.fmt(formatter)
    }
}

fn parse(sql: &str) -> Result<VecDeque<parser::Statement>> {
    let parser =
        DFParserBuilder::new(tokens::rewrite(checked_tokens(sql)?)).with_recursion_limit(4 * SQL_DEPTH_MAX).build();
    parser.and_then(|mut parser| parser.parse_statements()).map_err(|error| errors::in_sql(&error, sql))
}

/// A query for the value of an expression.
pub(super) fn selection(expr: Expr) -> Box<ast::Query> {
    let parsed = Parser::new(&GenericDialect).try_with_sql("SELECT 1").and_then(|mut parser| parser.parse_query());
    let mut query = parsed.expect("the query is valid");
    if let ast::SetExpr::Select(select) = &mut *query.body {
        select.projection = vec![ast::SelectItem::ExprWithAlias { expr, alias: "value".into() }];
    }
    query
}

fn checked_tokens(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let tokens = tokens.map_err(|error| errors::in_sql(&ParserError::from(error).into(), sql))?;
    check_nesting(&tokens).map(|()| tokens)
}

/// Applies the limits on SQL to what macros have made of it.
pub(super) fn check_size(sql: &str) -> Result<()> {
    // Text may be printed in a form that cannot be read back, which says nothing about its size.
    Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_or(Ok(()), |tokens| check_nesting(&tokens))
}

fn refusal(feature: &str) -> Error {
    Error::new(format!("not supported: {feature}"))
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
