//! Puts the value of each parameter in the place of its `$name`.
//!
//! A value becomes a literal of the parsed tree. It is never part of text that is parsed.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Array, ArrayElemTypeDef, CastKind, DataType, ExactNumberInfo, Expr, TimezoneInfo, VisitorMut,
};

use super::{Literal, Type, Values};

/// Breaks with the name of a parameter that has no value.
pub struct Binder<'a>(pub &'a Values);

impl VisitorMut for Binder<'_> {
    type Break = String;

    /// In `IN (...)`, a list stands for its items.
    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<String> {
        let Expr::InList { list, negated, .. } = expr else { return ControlFlow::Continue(()) };
        let items = |item: Expr| match placeholder(&item).and_then(|name| self.0.get(name)) {
            Some(Literal::List(_, Some(items))) => items.iter().map(literal).collect(),
            Some(Literal::List(of_type, None)) => vec![literal(&Literal::Null(*of_type))],
            _ => vec![item],
        };
        *list = std::mem::take(list).into_iter().flat_map(items).collect();
        if list.is_empty() {
            *expr = literal(&Literal::Bool(*negated));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<String> {
        if let Some(name) = placeholder(expr) {
            let Some(value) = self.0.get(name) else { return ControlFlow::Break(name.to_owned()) };
            *expr = literal(value);
        }
        ControlFlow::Continue(())
    }
}

fn placeholder(expr: &Expr) -> Option<&str> {
    let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) = expr else { return None };
    Some(name.trim_start_matches('$'))
}

fn literal(value: &Literal) -> Expr {
    let text = |text: String| Expr::value(ast::Value::SingleQuotedString(text));
    let null = || Expr::value(ast::Value::Null);
    let (inner, data_type) = match value {
        Literal::Text(value) => return text(value.clone()),
        Literal::Int(value) => return Expr::value(ast::Value::Number(value.to_string(), false)),
        Literal::Bool(value) => return Expr::value(ast::Value::Boolean(*value)),
        Literal::Float(value) => (text(value.to_string()), sql_type(Type::Float)),
        Literal::Timestamp(moment) => {
            let moment = chrono::DateTime::from_timestamp_micros(*moment).unwrap_or_default();
            (text(moment.to_rfc3339()), sql_type(Type::Timestamp))
        }
        Literal::Undated(time) => (text(time.clone()), sql_type(Type::Timestamp)),
        Literal::Null(of_type) => (null(), sql_type(*of_type)),
        Literal::List(of_type, items) => {
            let array = |items: &Vec<_>| Expr::Array(Array { elem: items.iter().map(literal).collect(), named: false });
            let of_items = ArrayElemTypeDef::SquareBracket(Box::new(sql_type(*of_type)), None);
            (items.as_ref().map_or_else(null, array), DataType::Array(of_items))
        }
    };
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(inner), data_type, array: false, format: None }
}

fn sql_type(of_type: Type) -> DataType {
    match of_type {
        Type::Text => DataType::Text,
        Type::Int => DataType::BigInt(None),
        Type::Float => DataType::Double(ExactNumberInfo::None),
        Type::Bool => DataType::Boolean,
        Type::Timestamp => DataType::Timestamp(Some(6), TimezoneInfo::WithTimeZone),
    }
}
