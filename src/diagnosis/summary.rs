//! The sentence of a finding: its check's sentence with the placeholders filled, and then its harm.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::finding::Finding;
use super::harm::Harm;
use super::wording::{counted, with_commas};

static OPTIONAL_PART: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[([^\[\]]*\{[^\[\]]*)\]").expect("it is valid"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(culprit|detail)\}").expect("it is valid"));

pub fn of(finding: &Finding<'_>) -> String {
    let mut text = fill(&finding.check.sentence, finding.culprit.as_deref(), finding.detail.as_deref());
    text.truncate(text.trim_end_matches('.').len());
    if let Some(harm) = describe(finding.harm) {
        text.extend([". ", &harm]);
    }
    text + if finding.key.is_standing { ". This went on for the whole of the log." } else { "." }
}

/// Fills `{culprit}` and `{detail}`. A part in square brackets is left out if it has one with no value.
fn fill(sentence: &str, culprit: Option<&str>, detail: Option<&str>) -> String {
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
    PLACEHOLDER
        .replace_all(&sentence, |placeholder: &Captures<'_>| value(placeholder).unwrap_or("(not logged)"))
        .into_owned()
}

/// `6,597 requests were refused and 24 were slow, from 6 clients`.
fn describe(harm: Harm) -> Option<String> {
    let was = |count| if count == 1 { "was" } else { "were" };
    let failed = harm.failed_requests.filter(|&count| count > 0).map(|count| {
        let outcome =
            if harm.refused_requests == Some(count) { format!("{} refused", was(count)) } else { "failed".into() };
        format!("{} {outcome}", counted(count, "request"))
    });
    let requests = match (failed, harm.slow_requests.filter(|&count| count > 0)) {
        (Some(failed), Some(slow)) => format!("{failed} and {} {} slow", with_commas(slow), was(slow)),
        (None, Some(slow)) => format!("{} {} slow", counted(slow, "request"), was(slow)),
        (failed, None) => failed?,
    };
    Some(harm.clients.map_or(requests.clone(), |clients| format!("{requests}, from {}", counted(clients, "client"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optional_part_needs_its_values_and_a_value_is_never_a_template() {
        let sentence = "[{culprit} asked, and ]the server refused[: {detail}].";
        assert_eq!(fill(sentence, None, None), "The server refused.");
        assert_eq!(fill(sentence, Some("a{detail}"), Some("[$1]")), "a{detail} asked, and the server refused: [$1].");
    }
}
