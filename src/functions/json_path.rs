//! Paths in JSON, as DuckDB takes them after `->` and `->>`: `$.spec.containers[0].image` or `/spec/replicas`.
//!
//! The JSON functions take the keys and positions as separate arguments, and would look for the whole path as one key.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, lit};

use super::text;

/// The same call with the steps of its path as arguments, or `None` if it has no path.
pub fn spell_out(call: &ScalarFunction) -> Result<Option<Expr>> {
    let ([json, key], true) = (&call.args[..], call.name().starts_with("json_")) else { return Ok(None) };
    // A key of a strategic merge patch, such as `$patch`, is no path.
    let is_path = |text: &str| text == "$" || text.starts_with("$.") || text.starts_with("$[");
    let is_operator = matches!(call.name(), "json_get" | "json_as_text");
    let steps = match text(key) {
        Some(path) if is_path(path) => match steps(&path[1..]) {
            Some(steps) => steps,
            None => {
                return not_impl_err!("the JSON path '{path}'; write only keys and positions, as in '$.items[0].name'");
            }
        },
        Some(pointer) if is_operator && pointer.starts_with('/') => {
            pointer.split('/').skip(1).map(|key| lit(key.replace("~1", "/").replace("~0", "~"))).collect()
        }
        None if key.exists(|part| Ok(text(part).is_some_and(is_path)))? => {
            return not_impl_err!(
                "a JSON path that is computed; write one key after each ->, as in a -> 'spec' ->> key"
            );
        }
        _ => return Ok(None),
    };
    Ok(Some(call.func.call([json.clone()].into_iter().chain(steps).collect())))
}

/// Returns `None` for a path that is not valid, or that has a wildcard and so selects several values.
fn steps(mut path: &str) -> Option<Vec<Expr>> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        let (step, rest) = if let Some(quoted) = path.strip_prefix(".\"") {
            quoted.split_once('"').filter(|(key, _)| !key.contains('\\')).map(|(key, rest)| (lit(key), rest))?
        } else if let Some(bare) = path.strip_prefix('.') {
            let (key, rest) = bare.split_at(bare.find(['.', '[']).unwrap_or(bare.len()));
            (!matches!(key, "" | "*" | "**")).then(|| (lit(key), rest))?
        } else {
            let (position, rest) = path.strip_prefix('[')?.split_once(']')?;
            let position = position.strip_prefix('#').filter(|back| back.starts_with('-')).unwrap_or(position);
            (lit(position.parse::<i64>().ok()?), rest)
        };
        steps.push(step);
        path = rest;
    }
    Some(steps)
}
