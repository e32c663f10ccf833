//! Finds the commands, the bodies and the dumps of objects in a text, which are removed whole.
//!
//! Their unknown words would get stand-ins anyway. But they are the user's from end to end, so a
//! password in one may be an everyday word or a short number.

use std::ops::Range;
use std::sync::LazyLock;

use super::{Found, What};
use crate::redact::kind::{REMOVED, Removal};
use crate::secrets::{self, Context, Decoded, Place, Rule, RuleSet, Text};

static RULES: LazyLock<RuleSet<Removal>> = LazyLock::new(|| RuleSet::new(&TABLE));

#[rustfmt::skip]
static TABLE: [Rule<Removal>; 8] = [
    Rule {
        clues: &["ommand", "cmd", "Cmd", "args", "Args", "argv", "ExecSync", "hook ("],
        pattern: r#"(?:[Cc]ommand(?:[Ll]ine)?|[Cc]md(?:line)?|\barg[sv]|Args)(?:"?[=:] ?| (?:timed out: )?)|ExecSync \w+ |hook \("#,
        reach: enclosed,
        tag: Removal::Command,
    },
    Rule {
        clues: &["body", "Body", "tObject", "eObject", "patch", "Patch", "data", "Data", "raw", "Raw", "env", "Env", "spec", "Spec",
                 "nnotations", "abels", "ayload", "anifest", "diff", "alue"],
        pattern: r#"(?:\b(?:body|patch|data|raw|env|spec|annotations|labels|payload|manifest|diff|value)|Body|(?:request|response)Object|Patch|Data|Raw|Env|Spec|Annotations|Labels|Payload|Manifest|Value)"?[=:] ?"#,
        reach: enclosed,
        tag: Removal::Body,
    },
    Rule { clues: &["Body:"], pattern: r"(?:Request|Response) Body:\s?", reach: |text, lead| vec![Place::text(lead.end..text.as_str().len())], tag: Removal::Body },
    // An object of the API, as JSON, as a Go struct or as a Go map.
    Rule {
        clues: &["\"kind\":", "apiVersion", "\"metadata\":", "Meta:", "{ } {", "\"op\":"],
        pattern: r#"[{\[]\s*(?:"kind":|"apiVersion":|"metadata":|TypeMeta:|ObjectMeta:|\{ \} \{|apiVersion:|"op":)"#,
        reach: object,
        tag: Removal::Body,
    },
    // The Go types that hold commands, environments or raw bytes.
    Rule {
        clues: &["ner{", "Var{", "Spec{", "Meta{", "fig{", "byte{", "nt8{"],
        pattern: r"\b(?:Container|EnvVar|PodSpec|ObjectMeta|Config|byte|uint8)\{",
        reach: |text, name| vec![text.inside(name.end - 1)],
        tag: Removal::Body,
    },
    // Go prints bytes as `[112 119 100 10]`.
    Rule { clues: &["["], pattern: r"\[(?:\d{1,3}[ ,]){3}", reach: |text, start| vec![text.inside(start.start)], tag: Removal::Body },
    // The lines of a diff, in which the server shows what an update would have changed.
    Rule { clues: &["\n-", "\n+", r"\n-", r"\n+"], pattern: r#"(?:\n|\\n)[-+](?:\s|\\t|\xC2\xA0)+"?\w+"?: +"#, reach: |text, key| vec![text.value(key.end)], tag: Removal::Body },
    Rule {
        clues: &["-BEGIN"],
        pattern: r"-----BEGIN [A-Z0-9 ]*-----(?:[\w\s+/=:,]|\\+[nr]|-\w)*(?:-----END [A-Z0-9 ]*-----)?",
        reach: |_, block| vec![Place::text(block)],
        tag: Removal::Secret,
    },
];

/// The secrets of a text, and all else that is removed from it.
pub fn find(decoded: &Decoded<'_>) -> Vec<Found> {
    let secrets = secrets::find(decoded, Context::Public).into_iter().map(|place| (place, Removal::Secret));
    let all = secrets.chain(RULES.find(&Text::new(decoded, Context::Public)));
    all.map(|(place, removal)| Found { what: What::Removed(removal, place.filled_with(REMOVED)), range: place.range })
        .collect()
}

/// A value in quotes, in brackets or in a block. After `=` it may also be a bare word.
fn enclosed(text: &Text<'_>, lead: Range<usize>) -> Vec<Place> {
    let (lead, rest) = (&text.as_str()[lead.clone()], lead.end);
    let is_enclosed = text.opening_bracket(rest).is_some()
        || ["\"", "'", "<\n"].iter().any(|start| text.as_str()[rest..].starts_with(start));
    Vec::from_iter((is_enclosed || lead.ends_with('=') || lead == "Value:").then(|| text.any_value(rest)))
}

/// A `Status` is an error, and stays. So does a record that is itself an object.
fn object(text: &Text<'_>, start: Range<usize>) -> Vec<Place> {
    let (before, rest) = text.as_str().split_at(start.start);
    let opening = &rest[..rest.floor_char_boundary(60)];
    let stays = before.is_empty()
        || before.ends_with("Status")
        || opening.contains("\"Status\"")
        || opening.contains("\"metadata\":{},");
    Vec::from_iter((!stays).then(|| text.inside(start.start)))
}
