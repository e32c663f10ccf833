//! Which texts in an expression may be shorthand, going by what they are compared with.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Cast, Expr, Operator, TryCast};

use crate::engine::known::PLACES;
use crate::engine::lineage::Scope;
use crate::functions::text;
use crate::klog::clock::Zone;
use crate::klog::undated::Undated;
use crate::tables::Table;

pub const RESOURCE: &str = "resource";

#[derive(Clone, Copy)]
pub enum Role {
    /// `table` is `None` if the column only has the name of one of klogq's, and cannot be followed back to it.
    Name { column: &'static str, table: Option<&'static Table> },
    /// `is_end` is set if the time is the last that a range includes.
    Time { time: Undated, is_end: bool },
}

/// A text that is one of the children of an expression.
pub struct Slot<'a> {
    pub child: usize,
    pub text: &'a str,
    pub role: Role,
}

pub fn slots<'a>(expr: &'a Expr, scope: &Scope<'_>) -> Vec<Slot<'a>> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, Minus, NotEq};
    let equal = |child, value, subject| {
        name(child, value, subject, scope).or_else(|| time(child, value, subject, false, scope))
    };
    let found = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom, right }) => {
            vec![equal(0, left, right), equal(1, right, left)]
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Gt | GtEq | Minus), right }) => {
            vec![time(0, left, right, *op == GtEq, scope), time(1, right, left, *op == LtEq, scope)]
        }
        Expr::Between(Between { expr: subject, low, high, .. }) => vec![
            time(0, subject, low, false, scope),
            time(1, low, subject, false, scope),
            time(2, high, subject, true, scope),
        ],
        Expr::InList(list) => (1..).zip(&list.list).map(|(child, item)| equal(child, item, &list.expr)).collect(),
        Expr::ScalarFunction(call) if call.name() == "ms_between" => {
            call.args.iter().enumerate().map(|(child, argument)| time_in(child, argument, Zone::UTC, false)).collect()
        }
        _ => vec![cast_to_time(expr).and_then(|(inner, zone)| time_in(0, inner, zone, false))],
    };
    found.into_iter().flatten().collect()
}

/// The undated start and end of the times that all of `conditions` allow.
pub fn range(conditions: &[&Expr], scope: &Scope<'_>) -> [Option<Undated>; 2] {
    use Operator::{Gt, GtEq, Lt, LtEq};
    let mut ends = [None; 2];
    for condition in conditions {
        // Which of the ends each child would be.
        let sides = match condition {
            Expr::Between(_) => [None, Some(0), Some(1)],
            Expr::BinaryExpr(BinaryExpr { op: Gt | GtEq, .. }) => [Some(1), Some(0), None],
            Expr::BinaryExpr(BinaryExpr { op: Lt | LtEq, .. }) => [Some(0), Some(1), None],
            _ => continue,
        };
        for slot in slots(condition, scope) {
            if let (Role::Time { time, .. }, Some(side)) = (slot.role, sides[slot.child]) {
                ends[side] = Some(time);
            }
        }
    }
    ends
}

/// `ts = '11:50:19'` asks for the records of that second, and so do the other tests of equality.
pub fn with_equality_as_range(expr: Expr, scope: &Scope<'_>) -> Expr {
    use Operator::{Eq, IsDistinctFrom, IsNotDistinctFrom, NotEq};
    let is_undated = |subject: &Expr, value: &Expr| time(0, value, subject, false, scope).is_some();
    match expr {
        Expr::InList(InList { expr: subject, mut list, negated })
            if list.iter().any(|item| is_undated(&subject, item)) =>
        {
            let later = list.split_off(list.len() / 2);
            let any = match &later[..] {
                [only] if list.is_empty() => with_equality_as_range(Expr::eq(*subject, only.clone()), scope),
                _ => subject.clone().in_list(list, false).or(subject.in_list(later, false)),
            };
            if negated { !any } else { any }
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom), right })
            if is_undated(&left, &right) || is_undated(&right, &left) =>
        {
            let (subject, value) = if is_undated(&left, &right) { (left, right) } else { (right, left) };
            let range = Expr::Between(Between::new(subject, op == NotEq, value.clone(), value));
            match op {
                IsDistinctFrom => range.is_not_true(),
                IsNotDistinctFrom => range.is_true(),
                _ => range,
            }
        }
        other => other,
    }
}

fn name<'a>(child: usize, value: &'a Expr, subject: &Expr, scope: &Scope<'_>) -> Option<Slot<'a>> {
    let text = text(value)?;
    let declared = scope.declared(subject);
    let own_name = declared.map(|declared| declared.column.name).or_else(|| Some(&subject.try_as_col()?.name))?;
    let column = PLACES.into_iter().chain([RESOURCE]).find(|column| *column == own_name)?;
    Some(Slot { child, text, role: Role::Name { column, table: declared.map(|declared| declared.table) } })
}

fn time<'a>(child: usize, value: &'a Expr, subject: &Expr, is_end: bool, scope: &Scope<'_>) -> Option<Slot<'a>> {
    if let Some((inner, zone)) = cast_to_time(value) {
        return time_in(child, inner, zone, is_end);
    }
    // This is tried first, since it takes longer to find the type of the subject.
    time_in(child, value, Zone::UTC, is_end)?;
    // A time with no zone may be the clock of any zone, so the logs do not tell its day.
    let DataType::Timestamp(_, Some(zone)) = scope.type_of(subject)? else { return None };
    time_in(child, value, Zone::try_from(zone.to_string()).ok()?, is_end)
}

fn time_in(child: usize, value: &Expr, zone: Zone, is_end: bool) -> Option<Slot<'_>> {
    let text = text(value)?;
    Some(Slot { child, text, role: Role::Time { time: Undated::parse(text, zone)?, is_end } })
}

/// What `expr` casts to a timestamp, and the zone of that.
fn cast_to_time(expr: &Expr) -> Option<(&Expr, Zone)> {
    let (Expr::Cast(Cast { expr: inner, field }) | Expr::TryCast(TryCast { expr: inner, field })) = expr else {
        return None;
    };
    let DataType::Timestamp(_, zone) = field.data_type() else { return None };
    Some((inner, zone.as_ref().map_or(Some(Zone::UTC), |zone| Zone::try_from(zone.to_string()).ok())?))
}
