//! The escapes of LIKE.
//!
//! To DataFusion a backslash always escapes the next character, and to DuckDB it is a character like any
//! other. Here `\%`, `\_` and `\\` are escapes, and any other backslash stands for itself, as in
//! `CORP\alice`. With `ESCAPE`, the given character is the only escape.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator, lit};

use super::{Function, text};

/// Stands for `ESCAPE ''`, with which no character escapes.
pub const NO_ESCAPE: char = '\0';

pub static PATTERN: Function = Function {
    name: "__like_pattern",
    usage: "__like_pattern(pattern, escape)",
    description: "The pattern as DataFusion reads it. The escape is empty if the statement names none",
    arguments: || vec![DataType::Utf8View; 2],
    optional: 0,
    returns: DataType::Utf8View,
    call: |arguments| {
        let pairs = arguments[0].as_string_view().iter().zip(arguments[1].as_string_view());
        let patterns = pairs.map(|(pattern, escape)| Some(with_backslashes(pattern?, escape?.chars().next())));
        Ok(Arc::new(patterns.collect::<StringViewArray>()))
    },
};

/// `expr` as a LIKE, also if it is written with an operator such as `~~`.
pub fn as_like(expr: &Expr) -> Option<Like> {
    use Operator::{ILikeMatch, LikeMatch, NotILikeMatch, NotLikeMatch};
    match expr {
        Expr::Like(like) => Some(like.clone()),
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (LikeMatch | ILikeMatch | NotLikeMatch | NotILikeMatch),
            right,
        }) => {
            let (is_negated, ignores_case) =
                (matches!(op, NotLikeMatch | NotILikeMatch), matches!(op, ILikeMatch | NotILikeMatch));
            Some(Like::new(is_negated, left.clone(), right.clone(), None, ignores_case))
        }
        _ => None,
    }
}

/// The same test with a pattern that DataFusion reads rightly, or `None` if it does so already.
pub fn respell(expr: &Expr) -> Option<Expr> {
    let like = as_like(expr)?;
    let pattern = match text(&like.pattern) {
        _ if like.escape_char == Some('\\') => return None,
        Some(pattern) if like.escape_char.is_none() && !pattern.contains('\\') => return None,
        Some(pattern) => lit(with_backslashes(pattern, like.escape_char)),
        None => PATTERN.udf().call(vec![*like.pattern, lit(String::from_iter(like.escape_char))]),
    };
    Some(Expr::Like(Like { pattern: Box::new(pattern), escape_char: None, ..like }))
}

fn with_backslashes(pattern: &str, escape: Option<char>) -> String {
    let mut spelt = String::with_capacity(pattern.len());
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        let is_special = |next: &char| matches!(next, '%' | '_' | '\\');
        let escaped = characters
            .next_if(|next| escape.map_or(character == '\\' && is_special(next), |escape| character == escape));
        let needs_backslash = escaped.as_ref().map_or(character == '\\', is_special);
        spelt.extend(needs_backslash.then_some('\\').into_iter().chain([escaped.unwrap_or(character)]));
    }
    spelt
}
