//! Rewriting what the parser would refuse or misread.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

pub fn rewrite(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    with_select(&with_whole_numbers(tokens))
}

/// Joins `1_000`, which would be read as 1 with the alias `_000`.
fn with_whole_numbers(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let is_groups = |word: &str| matches!(word.as_bytes(), [b'_', b'0'..=b'9', ..]);
    let mut all = Vec::<TokenWithSpan>::with_capacity(tokens.len());
    for token in tokens {
        match (all.last_mut().map(|last| &mut last.token), &token.token) {
            (Some(Token::Number(digits, _)), Token::Word(word))
                if word.quote_style.is_none() && is_groups(&word.value) =>
            {
                digits.push_str(&word.value.replace('_', ""));
            }
            _ => all.push(token),
        }
    }
    all
}

/// Puts `SELECT *` before a query that has only a `FROM`, after which the parser takes no WHERE or LIMIT.
fn with_select(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    // For each open bracket, the last of SELECT and WITH that it has had.
    let (mut clauses, mut all) = (vec![Keyword::NoKeyword], Vec::<TokenWithSpan>::with_capacity(tokens.len()));
    for (index, token) in tokens.iter().enumerate() {
        let mut before =
            all.iter().rev().map(|earlier| &earlier.token).filter(|earlier| !matches!(earlier, Token::Whitespace(_)));
        let (previous, clause) = (before.next(), clauses.last().copied());
        let starts_query = match previous.map(|previous| (previous, keyword(previous))) {
            None | Some((Token::SemiColon, _) | (_, Keyword::EXPLAIN | Keyword::ANALYZE)) => true,
            Some((Token::LParen, _)) => before.next().is_none_or(|function| keyword(function) != Keyword::TRIM),
            Some((Token::RParen, _)) => clause == Some(Keyword::WITH),
            Some((_, Keyword::ALL | Keyword::DISTINCT)) => before.next().is_some_and(is_set_operator),
            Some((previous, word)) => word == Keyword::AS || is_set_operator(previous),
        };
        let mut word = keyword(&token.token);
        if word == Keyword::FROM && starts_query && !selects_later(&tokens[index..]) {
            all.extend([Token::make_keyword("SELECT"), Token::Mul].map(|added| TokenWithSpan::new(added, token.span)));
            word = Keyword::SELECT;
        }
        match (&token.token, clauses.last_mut()) {
            (Token::LParen, _) => clauses.push(Keyword::NoKeyword),
            (Token::RParen, _) => _ = clauses.pop(),
            (_, Some(clause)) if word == Keyword::SELECT || word == Keyword::WITH && starts_query => *clause = word,
            _ => {}
        }
        all.push(token.clone());
    }
    all
}

/// Whether the query at the start of `tokens` is `FROM t SELECT ...`.
fn selects_later(tokens: &[TokenWithSpan]) -> bool {
    let mut depth = 0;
    for TokenWithSpan { token, .. } in tokens {
        match (token, keyword(token), depth) {
            (Token::LParen, ..) => depth += 1,
            (Token::RParen, _, 1..) => depth -= 1,
            (_, Keyword::SELECT, 0) => return true,
            (Token::RParen | Token::SemiColon, ..) => break,
            (.., 0) if is_set_operator(token) => break,
            _ => {}
        }
    }
    false
}

fn is_set_operator(token: &Token) -> bool {
    matches!(keyword(token), Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT)
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}
