//! What DuckDB users type and DataFusion would get wrong or refuse.

use std::collections::HashSet;

use datafusion::sql::sqlparser::ast::{self, Expr, Ident, SelectItem, SetExpr};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

/// Puts `SELECT *` before a query that starts with `FROM`, which DataFusion answers with no column.
pub fn with_select(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    // For each open bracket, the last of SELECT and WITH that it has had.
    let (mut clauses, mut all) = (vec![Keyword::NoKeyword], Vec::<TokenWithSpan>::with_capacity(tokens.len()));
    for token in tokens {
        let mut before =
            all.iter().rev().map(|earlier| &earlier.token).filter(|earlier| !matches!(earlier, Token::Whitespace(_)));
        let (previous, clause) = (before.next(), clauses.last().copied());
        let starts_query = match previous.map(|previous| (previous, keyword(previous))) {
            None | Some((Token::SemiColon, _) | (_, Keyword::UNION | Keyword::EXPLAIN | Keyword::ANALYZE)) => true,
            Some((Token::LParen, _)) => before.next().is_none_or(|function| keyword(function) != Keyword::TRIM),
            Some((Token::RParen, _)) => clause == Some(Keyword::WITH),
            Some((_, Keyword::ALL)) => before.next().is_some_and(|word| keyword(word) == Keyword::UNION),
            Some((_, word)) => word == Keyword::AS,
        };
        let mut word = keyword(&token.token);
        if word == Keyword::FROM && starts_query {
            all.extend([Token::make_keyword("SELECT"), Token::Mul].map(|added| TokenWithSpan::new(added, token.span)));
            word = Keyword::SELECT;
        }
        match (&token.token, clauses.last_mut()) {
            (Token::LParen, _) => clauses.push(Keyword::NoKeyword),
            (Token::RParen, _) => _ = clauses.pop(),
            (_, Some(clause)) if word == Keyword::SELECT || word == Keyword::WITH && starts_query => *clause = word,
            _ => {}
        }
        all.push(token);
    }
    all
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

/// Names the subqueries and the repeated expressions of a result, since no two columns may share a name.
pub fn name_columns(statement: &mut ast::Statement) {
    let ast::Statement::Query(query) = statement else { return };
    let SetExpr::Select(select) = &mut *query.body else { return };
    let mut names = HashSet::new();
    for (position, item) in (1..).zip(&mut select.projection) {
        let SelectItem::UnnamedExpr(expr) = item else { continue };
        let name = match (names.insert(expr.to_string()), &*expr) {
            (false, _) => format!("{expr}_{position}"),
            (true, Expr::Subquery(_)) => expr.to_string(),
            (true, _) => continue,
        };
        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::with_quote('"', name) };
    }
}
