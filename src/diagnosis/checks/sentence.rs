//! The sentence of a check, which has placeholders.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static OPTIONAL_PART: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[([^\[\]]*\{[^\[\]]*)\]").expect("it is valid"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(culprit|detail)\}").expect("it is valid"));

/// Fills `{culprit}` and `{detail}`. A part in square brackets is left out if it has one with no value.
/// Elsewhere `unknown` stands for such a value.
pub fn fill(sentence: &str, culprit: Option<&str>, detail: Option<&str>, unknown: &str) -> String {
    let value = |placeholder: &Captures<'_>| if &placeholder[1] == "culprit" { culprit } else { detail };
    let starts_with_option = sentence.starts_with('[');
    let mut sentence = OPTIONAL_PART
        .replace_all(sentence, |part: &Captures<'_>| {
            let is_filled = PLACEHOLDER.captures_iter(&part[1]).all(|placeholder| value(&placeholder).is_some());
            if is_filled { part[1].to_owned() } else { String::new() }
        })
        .into_owned();
    if let Some(first) = sentence.get_mut(..1).filter(|_| starts_with_option) {
        first.make_ascii_uppercase();
    }
    PLACEHOLDER.replace_all(&sentence, |placeholder: &Captures<'_>| value(placeholder).unwrap_or(unknown)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optional_part_needs_its_values_and_a_value_is_never_a_template() {
        let sentence = "[{culprit} asked, and ]the server refused[: {detail}].";
        assert_eq!(fill(sentence, None, None, "?"), "The server refused.");
        assert_eq!(
            fill(sentence, Some("a{detail}"), Some("[$1]"), "?"),
            "a{detail} asked, and the server refused: [$1]."
        );
    }
}
