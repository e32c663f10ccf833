//! Comparisons with a text that a column can never hold, such as `verb = 'delete'`.

use datafusion::arrow::array::StringArray;
use datafusion::arrow::compute::kernels::comparison::{ilike, like};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Like, LogicalPlan, Operator};

use crate::engine::lineage::{Declared, Scope};
use crate::functions::text;
use crate::klog::api::{API_VERBS, common_verb};
use crate::suggest::either;

/// Returns a warning if `expr` compares a column that has a fixed set of words with any other text.
pub fn check(expr: &Expr, scope: &Scope<'_>) -> Option<String> {
    use Operator::{Eq, IsDistinctFrom, IsNotDistinctFrom, NotEq};
    let (column, values): (&Expr, Vec<&Expr>) = match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom, right }) => {
            if text(left).is_some() { (right, vec![left]) } else { (left, vec![right]) }
        }
        Expr::InList(list) => (&list.expr, list.list.iter().collect()),
        Expr::Case(Case { expr: Some(column), when_then_expr, .. }) => {
            (column, when_then_expr.iter().map(|(when, _)| &**when).collect())
        }
        Expr::Like(pattern) => return check_pattern(pattern, scope),
        _ => return None,
    };
    let declared = scope.declared(column).filter(|declared| !declared.column.words.is_empty())?;
    let given: Vec<_> = values.into_iter().filter_map(text).collect();
    let impossible: Vec<_> = given.iter().copied().filter(|value| !declared.column.words.contains(value)).collect();
    (!impossible.is_empty()).then(|| {
        let never = impossible.iter().map(|value| format!("'{value}'")).collect::<Vec<_>>().join(" or ");
        format!("`{}` is never {never}. {}", declared.column.name, advice(declared, &given))
    })
}

/// `ORDER BY severity DESC` is meant to put the worst first, but a sort goes by the letters.
pub fn check_sort(node: &LogicalPlan, scope: &Scope<'_>) -> Option<String> {
    let LogicalPlan::Sort(sort) = node else { return None };
    let mut columns = sort.expr.iter().filter(|key| !key.asc).filter_map(|key| Some(scope.declared(&key.expr)?.column));
    let column = columns.find(|column| column.is_ordered && !column.words.is_sorted())?;
    Some(format!(
        "ORDER BY sorts `{0}` by its letters. For its own order write array_position([{1}], {0})",
        column.name,
        quoted(column.words)
    ))
}

fn quoted(words: &[&str]) -> String {
    words.iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(", ")
}

fn check_pattern(pattern: &Like, scope: &Scope<'_>) -> Option<String> {
    let Declared { column, .. } = scope.declared(&pattern.expr).filter(|declared| !declared.column.words.is_empty())?;
    let given = text(&pattern.pattern)?;
    let matches = if pattern.case_insensitive { ilike } else { like };
    let matched = matches(&StringArray::from(column.words.to_vec()), &StringArray::new_scalar(given)).ok()?;
    (matched.true_count() == 0)
        .then(|| format!("`{}` never matches '{given}'. It is {}", column.name, either(column.words)))
}

/// Says what to write in place of the values `given`.
pub fn advice(Declared { table, column }: Declared, given: &[&str]) -> String {
    let Some(meant) = given.iter().map(|value| meaning(value, column.words)).collect::<Option<Vec<_>>>() else {
        return format!("It is {}", either(column.words));
    };
    let mut advice = format!("Write {}", quoted(&meant));
    let own_words = given.iter().map(|value| API_VERBS.iter().copied().find(|verb| verb.eq_ignore_ascii_case(value)));
    if let Some(own_words) = own_words.collect::<Option<Vec<_>>>()
        && column.name == "verb"
        && table.index_of("api_verb").is_some()
    {
        advice += &format!(", or use `api_verb` with {}", quoted(&own_words));
    }
    advice
}

/// The word that `value` is another spelling or the start of.
fn meaning(value: &str, words: &[&'static str]) -> Option<&'static str> {
    let letters = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let spelt = |value: &str| words.iter().copied().find(|word| letters(word) == letters(value));
    let as_method = || spelt(&common_verb(&value.to_lowercase()));
    let as_patch = || spelt("patch").filter(|_| value.eq_ignore_ascii_case("apply"));
    let completed =
        || words.iter().copied().find(|word| value.len() >= 3 && letters(word).starts_with(&letters(value)));
    spelt(value).or_else(as_method).or_else(as_patch).or_else(completed)
}
