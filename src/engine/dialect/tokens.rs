//! Rewrites the tokens of syntax that the parser cannot read into syntax that it can.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer};

use super::{operators, pivot, summarize};

type Tokens = Vec<TokenWithSpan>;

pub fn rewrite(tokens: Tokens) -> Tokens {
    let mut tokens = join_digit_groups(tokens);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    // For each open bracket, the last of SELECT and WITH that it has had.
    let mut clauses = vec![Keyword::NoKeyword];
    let mut index = 0;
    while index < tokens.len() {
        let is_start = starts_query(&tokens[..index], clauses.last().copied());
        let rest = &tokens[index..];
        let rewritten = match keyword(&rest[0].token) {
            Keyword::FROM if is_start => from_first(rest),
            Keyword::PIVOT => short_pivot(rest).filter(|_| is_start).or_else(|| pivot_with_group_by(rest)),
            Keyword::CREATE | Keyword::DROP if is_start => macro_or_function(rest),
            Keyword::DESCRIBE if is_start => describe_call(rest),
            _ if is_start => summarize(rest),
            _ => null_test(&tokens[..index], rest),
        };
        if let Some((length, replacement)) = rewritten {
            tokens.splice(index..index + length, replacement);
        }
        match (&tokens[index].token, keyword(&tokens[index].token), clauses.last_mut()) {
            (Token::LParen, ..) => clauses.push(Keyword::NoKeyword),
            (Token::RParen, ..) => _ = clauses.pop(),
            (Token::SemiColon, ..) => clauses = vec![Keyword::NoKeyword],
            (_, word, Some(clause)) if word == Keyword::SELECT || word == Keyword::WITH && is_start => *clause = word,
            _ => {}
        }
        index += 1;
    }
    operators::mark(tokens)
}

/// Joins `1_000`, which would be read as 1 with the alias `_000`.
fn join_digit_groups(tokens: Tokens) -> Tokens {
    let is_groups = |word: &str| matches!(word.as_bytes(), [b'_', b'0'..=b'9', ..]);
    let mut joined = Tokens::with_capacity(tokens.len());
    for token in tokens {
        match (joined.last_mut().map(|last| &mut last.token), &token.token) {
            (Some(Token::Number(digits, _)), Token::Word(word))
                if word.quote_style.is_none() && is_groups(&word.value) =>
            {
                digits.push_str(&word.value.replace('_', ""));
            }
            _ => joined.push(token),
        }
    }
    joined
}

/// Whether a query may start after the tokens `before`.
fn starts_query(before: &[TokenWithSpan], clause: Option<Keyword>) -> bool {
    let mut before = before.iter().rev().map(|token| &token.token);
    match before.next().map(|previous| (previous, keyword(previous))) {
        None | Some((Token::SemiColon, _) | (_, Keyword::EXPLAIN | Keyword::ANALYZE | Keyword::DESCRIBE)) => true,
        Some((Token::LParen, _)) => before.next().is_none_or(|function| keyword(function) != Keyword::TRIM),
        Some((Token::RParen, _)) => clause == Some(Keyword::WITH),
        Some((_, Keyword::ALL | Keyword::DISTINCT)) => before.next().is_some_and(is_set_operator),
        Some((_, Keyword::TABLE)) => before.next().is_some_and(|token| keyword(token) == Keyword::AS),
        Some((_, Keyword::AS)) => clause != Some(Keyword::SELECT),
        Some((previous, _)) => is_set_operator(previous),
    }
}

/// How many tokens to replace, and with what.
type Rewrite = Option<(usize, Tokens)>;

/// Puts `SELECT *` before a query that has no SELECT, since the parser takes no WHERE or LIMIT otherwise.
fn from_first(query: &[TokenWithSpan]) -> Rewrite {
    let select = find(query, |token| keyword(token) == Keyword::SELECT || is_set_operator(token));
    let has_select = query.get(select).is_some_and(|token| keyword(&token.token) == Keyword::SELECT);
    (!has_select).then(|| (0, fill("SELECT *", &[], query[0].span)))
}

/// Makes a query of the call in `DESCRIBE saved('name')`.
fn describe_call(statement: &[TokenWithSpan]) -> Rewrite {
    let [describe, name, bracket, ..] = statement else { return None };
    let is_call = bracket.token == Token::LParen
        && matches!(&name.token, Token::Word(word) if !matches!(word.keyword, Keyword::SELECT | Keyword::FROM | Keyword::VALUES));
    is_call.then(|| (1, fill("DESCRIBE SELECT * FROM", &[], describe.span)))
}

/// DuckDB takes either word, but the parser knows only `CREATE MACRO` and `DROP FUNCTION`.
fn macro_or_function(statement: &[TokenWithSpan]) -> Rewrite {
    use Keyword::{CREATE, FUNCTION, MACRO, OR, REPLACE, TABLE, TEMP, TEMPORARY};
    let words: Vec<_> = statement.iter().take(6).map(|token| keyword(&token.token)).collect();
    let at = 1 + words[1..].iter().position(|word| !matches!(word, OR | REPLACE | TEMP | TEMPORARY))?;
    let (word, length) = match words[0] {
        CREATE => ("? MACRO", at + 1),
        _ => ("? FUNCTION", at + 1 + usize::from(words.get(at + 1) == Some(&TABLE))),
    };
    matches!(words[at], MACRO | FUNCTION).then(|| (length, fill(word, &[&statement[..at]], statement[at].span)))
}

/// Spells out `x ISNULL`, which would be read as `x` with an alias.
fn null_test(before: &[TokenWithSpan], rest: &[TokenWithSpan]) -> Rewrite {
    let Token::Word(word) = &rest[0].token else { return None };
    let follows_value = match &before.last()?.token {
        Token::Word(word) => !matches!(word.keyword, Keyword::AS | Keyword::SELECT | Keyword::BY | Keyword::WHERE),
        other => matches!(other, Token::RParen | Token::RBracket | Token::SingleQuotedString(_)),
    };
    let is_test = follows_value && word.quote_style.is_none() && word.value.eq_ignore_ascii_case("isnull");
    is_test.then(|| (1, fill("IS NULL", &[], rest[0].span)))
}

/// Turns `PIVOT t ON x IN (a, b) USING sum(y) GROUP BY z` into the standard form.
fn short_pivot(query: &[TokenWithSpan]) -> Rewrite {
    let ends = |token: &Token| matches!(keyword(token), Keyword::ORDER | Keyword::LIMIT) || is_set_operator(token);
    let length = find(query, ends);
    let (rest, groups) = split(query.get(1..length)?, Keyword::GROUP);
    let (rest, aggregates) = split(rest, Keyword::USING);
    let (table, keys) = split(rest, Keyword::ON);
    let (keys, values) = split(keys?, Keyword::IN);
    let span = query[0].span;
    let count = fill("count(*)", &[], span);
    let any = fill("(ANY)", &[], span);
    let parts = [table, aggregates.unwrap_or(&count), &grouping(groups, span), keys, values.unwrap_or(&any)];
    Some((length, fill("SELECT * FROM ? PIVOT (? ? FOR (?) IN ?)", &parts, span)))
}

/// Moves the GROUP BY of `t PIVOT (sum(y) FOR x IN (a, b) GROUP BY z)` among the aggregates.
fn pivot_with_group_by(pivot: &[TokenWithSpan]) -> Rewrite {
    let inside = pivot.get(2..).filter(|_| pivot[1].token == Token::LParen)?;
    let length = find(inside, |_| false);
    let (rest, groups) = split(&inside[..length], Keyword::GROUP);
    let (aggregates, rest) = split(rest, Keyword::FOR);
    let span = pivot[0].span;
    Some((2 + length, fill("PIVOT (? ? FOR ?", &[aggregates, &grouping(Some(groups?), span), rest?], span)))
}

/// The standard form has no place for GROUP BY, so its keys go in as one more aggregate.
fn grouping(after_group: Option<&[TokenWithSpan]>, span: Span) -> Tokens {
    let keys = after_group.and_then(|tokens| tokens.get(1..));
    keys.map_or_else(Vec::new, |keys| fill(&format!(", {}(?)", pivot::GROUP_BY), &[keys], span))
}

/// Turns `SUMMARIZE t` and `SUMMARIZE SELECT ...` into a call of a table function.
fn summarize(query: &[TokenWithSpan]) -> Rewrite {
    use Keyword::{FROM, PIVOT, SELECT, TABLE, VALUES, WITH};
    let [TokenWithSpan { token: Token::Word(word), span }, next, ..] = query else { return None };
    if word.quote_style.is_some() || !word.value.eq_ignore_ascii_case("summarize") {
        return None;
    }
    let length = find(query, |_| false);
    let source = match (&next.token, keyword(&next.token)) {
        (_, SELECT | FROM | WITH | VALUES | PIVOT) => query[1..length].to_vec(),
        (_, TABLE) => fill("FROM ?", &[&query[2..length]], *span),
        (Token::Word(_) | Token::SingleQuotedString(_) | Token::LParen, _) => {
            fill("FROM ?", &[&query[1..length]], *span)
        }
        _ => return None,
    };
    Some((length, fill(&format!("SELECT * FROM {}((?))", summarize::FUNCTION), &[&source], *span)))
}

/// The tokens of `template`, with the next of `parts` in place of each `?`.
fn fill(template: &str, parts: &[&[TokenWithSpan]], span: Span) -> Tokens {
    let mut filled = Tokens::new();
    for (index, text) in template.split('?').enumerate() {
        let words = Tokenizer::new(&GenericDialect, text).tokenize().unwrap_or_default();
        let words = words.into_iter().filter(|word| !matches!(word, Token::Whitespace(_)));
        filled.extend(words.map(|word| TokenWithSpan::new(word, span)));
        filled.extend_from_slice(parts.get(index).unwrap_or(&&[][..]));
    }
    filled
}

/// The tokens before `word`, and those after it if it stands outside brackets.
fn split(tokens: &[TokenWithSpan], word: Keyword) -> (&[TokenWithSpan], Option<&[TokenWithSpan]>) {
    let position = find(tokens, |token| keyword(token) == word);
    (&tokens[..position], tokens.get(position + 1..))
}

/// The position of the first wanted token outside brackets, or else of the end of the query.
fn find(tokens: &[TokenWithSpan], is_wanted: impl Fn(&Token) -> bool) -> usize {
    let mut depth = 0;
    let stops = |token: &TokenWithSpan| {
        match &token.token {
            Token::LParen => depth += 1,
            Token::RParen if depth > 0 => depth -= 1,
            Token::RParen | Token::SemiColon => return true,
            token => return depth == 0 && is_wanted(token),
        }
        false
    };
    tokens.iter().position(stops).unwrap_or(tokens.len())
}

fn is_set_operator(token: &Token) -> bool {
    matches!(keyword(token), Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT)
}

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}
