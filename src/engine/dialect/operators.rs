//! Makes `||` and the JSON operators bind as they do in DuckDB: tighter than a comparison, and looser than `+`.
//!
//! The parser would read `a ->> 'k' = 'v'` as `a ->> ('k' = 'v')`, and its precedences cannot be set. But
//! `|` binds in the right way. So each of these operators is parsed as `| MARK |`, and then put back.

use std::ops::ControlFlow::{self, Break, Continue};

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Value, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const OPERATORS: [(Token, BinaryOperator); 5] = [
    (Token::StringConcat, BinaryOperator::StringConcat),
    (Token::Arrow, BinaryOperator::Arrow),
    (Token::LongArrow, BinaryOperator::LongArrow),
    (Token::HashArrow, BinaryOperator::HashArrow),
    (Token::HashLongArrow, BinaryOperator::HashLongArrow),
];

/// The mark is a placeholder whose name is the operator, which no SQL can spell.
pub fn mark(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut marked = Vec::with_capacity(tokens.len());
    for token in tokens {
        if OPERATORS.iter().any(|(known, _)| *known == token.token) {
            let parts = [Token::Pipe, Token::Placeholder(token.token.to_string()), Token::Pipe];
            marked.extend(parts.map(|part| TokenWithSpan::new(part, token.span)));
        } else {
            marked.push(token);
        }
    }
    marked
}

/// Turns `(left | MARK) | right` back into one operation. It breaks with the name of a form that is refused.
pub struct Restorer;

impl VisitorMut for Restorer {
    type Break = &'static str;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<&'static str> {
        if let Expr::BinaryOp { left: half, op, .. } = expr
            && *op == BinaryOperator::BitwiseOr
            && let Expr::BinaryOp { left, op: BinaryOperator::BitwiseOr, right: mark } = &mut **half
            && let Expr::Value(mark) = &**mark
            && let Value::Placeholder(mark) = &mark.value
            && let Some((_, marked)) = OPERATORS.into_iter().find(|(known, _)| known.to_string() == *mark)
        {
            // `'a' || b ->> 'k'` would look for the key in `'a' || b`, and give NULL.
            if marked != BinaryOperator::StringConcat
                && matches!(**left, Expr::BinaryOp { op: BinaryOperator::StringConcat, .. })
            {
                return Break("a JSON operator straight after ||; write a || (b ->> 'key')");
            }
            *op = marked;
            **half = std::mem::replace(left, Expr::value(Value::Null));
        }
        Continue(())
    }
}
