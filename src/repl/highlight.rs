//! Colouring SQL as it is typed. The SQL parser's tokenizer cannot be used, since it fails on a string
//! that is not closed yet.

use crate::output::style::{BLUE, DIM, GREEN, MAGENTA, Paint};

pub fn sql(mut text: &str, paint: Paint) -> String {
    let mut painted = String::new();
    while let Some(first) = text.chars().next() {
        let run = |is_in: fn(char) -> bool| text.find(|character| !is_in(character)).unwrap_or(text.len());
        let (length, style) = match first {
            '\'' | '"' => {
                (text[1..].find(first).map_or(text.len(), |close| close + 2), (first == '\'').then_some(GREEN))
            }
            '-' if text.starts_with("--") => (run(|character| character != '\n'), Some(DIM)),
            '0'..='9' => (run(|character| character.is_ascii_digit() || character == '.'), Some(MAGENTA)),
            _ if first.is_alphabetic() || first == '_' => {
                let length = run(|character| character.is_alphanumeric() || character == '_');
                (length, KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(&text[..length])).then_some(BLUE))
            }
            _ => (first.len_utf8(), None),
        };
        let (token, rest) = text.split_at(length);
        painted.push_str(&style.map_or_else(|| token.to_owned(), |style| paint.with(style, token)));
        text = rest;
    }
    painted
}

#[rustfmt::skip]
pub const KEYWORDS: [&str; 57] = [
    "ALL", "AND", "AS", "ASC", "BETWEEN", "BY", "CASE", "CAST", "COPY", "CREATE", "DESC", "DESCRIBE", "DISTINCT", "DROP",
    "ELSE", "END", "EXCEPT", "EXCLUDE", "EXISTS", "EXPLAIN", "FALSE", "FILTER", "FROM", "FULL", "GROUP", "HAVING",
    "ILIKE", "IN", "INNER", "INTERVAL", "IS", "JOIN", "LEFT", "LIKE", "LIMIT", "NOT", "NULL", "OFFSET", "ON", "OR",
    "ORDER", "OVER", "PARTITION", "QUALIFY", "REPLACE", "SELECT", "TABLE", "THEN", "TO", "TRUE", "UNION", "USING",
    "VIEW", "WHEN", "WHERE", "WINDOW", "WITH",
];
