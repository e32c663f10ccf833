//! The places and the shapes by which a secret is recognised. `tests.rs` has examples of each.

use std::ops::Range;
use std::sync::LazyLock;

use super::reach::{Place, Text};
use super::{Context, Rule, RuleSet};
use crate::klog::duration::Duration;

pub static RULES: LazyLock<RuleSet<()>> = LazyLock::new(|| RuleSet::new(&TABLE));

const fn rule(
    clues: &'static [&'static str],
    pattern: &'static str,
    reach: fn(&Text<'_>, Range<usize>) -> Vec<Place>,
) -> Rule<()> {
    Rule { clues, pattern, reach, tag: () }
}

/// Most clues lack their first letter, so that they match it in either case. A search is quickest if the first four
/// bytes of each clue are rare.
const KEY_CLUES: &[&str] = &[
    "assw", "assph", "PASS", "_pass", "pwd", "PWD", "oken", "OKEN", "ecret", "ECRET", "tials", "-key", "_key", "_KEY",
    "iKey", "ikey", "sKey", "tKey", "eKey", "gKey", "ookie", "gnature", "sig=", "AUTH",
];

#[rustfmt::skip]
static TABLE: [Rule<()>; 15] = [
    // The value of a key, a flag or a variable that is named for a secret.
    rule(KEY_CLUES,
        r"(?:(?i:passw(?:or)?d|pwd|passphrase|_pass|token|secret(?:\.value)?|credentials|cookie|signature|\bsig|client-key-data|(?:api|access|secret|private|account|shared|signing|encryption|license|master|certificate)[-_]?key)|[A-Z]_KEY|\bAUTH|_AUTH)\b",
        after_key),
    rule(&["earer ", "Basic "], r"\b(?:[Bb]earer|Basic) ", |text, scheme| code(text, text.word(scheme.end))),
    // A password in a URL, or in MySQL's `USER:PASSWORD@tcp(HOST)`. URLs are common, so the clue is the `@`, in each spelling.
    rule(&["@", "%40", "2540", "u0040", "x40", "\\100"], r#"://[^\s"/:@\\]*:[^\s"\\]{1,512}@"#, in_url),
    rule(&["@tcp("], r#"[^\s"/:@\\]:[^\s"/\\]{1,512}@tcp\("#, in_url),
    // The short options with which command lines usually take a password.
    rule(&["ommand", "cmd", "ExecSync", "ifecycle hook", "args\""], r#"[ ",=+]-(?:[aptuw](?:[ +]|", ?"|&command=)|p)"#,
        |text, option| code(text, text.word(option.end))),
    // Tokens whose issuers give them a shape.
    rule(&["eyJ", "K10", "sha256~", "ghp_", "gho_", "ghs_", "b_pat_", "glpat-", "xox", "hvs.", "ya29.", "aws-v1.", "k_live_", "AIza"],
        r"eyJ[\w-]{8,}\.[\w-]+\.[\w-]*|K10[0-9a-f]{64}::[\w:.-]+|(?:sha256~|gh[pos]_|github_pat_|glpat-|xox[a-z]-|hvs\.|ya29\.|k8s-aws-v1\.|[rs]k_live_|AIza)[\w.=-]{12,}",
        whole),
    // The address of a chat's webhook is all that it takes to post there.
    rule(&["slack.com/", "i/webhooks/", "ffice.com/", "gram.org/bot"],
        r"(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|webhook\.office\.com)/[\w/@.-]+|telegram\.org/bot[\w:-]+",
        |text, address| {
            let host = text.as_str()[address.clone()].find('/').map_or(0, |slash| slash + 1);
            whole(text, address.start + host..address.end)
        }),
    // A private key. In a string, its lines end in `\n`.
    rule(&["-BEGIN"], r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\w\s+/=:,]|\\+[nr]|-\w)*(?:-----END [A-Z ]*-----)?", whole),
    // From -v=8, a client prints each protobuf body as a dump in hexadecimal. Any of them may be a Secret.
    rule(&["6b 38 73 00"], r"00000000  6b 38 73 00.*(?:\n\s*[0-9a-f]{8}  .*)*", whole),
    // The data of a Secret, as JSON, as a JSON patch and as Go prints it. Its key may be misspelt.
    rule(&["\"data", "Data\"", "Data\\", "gdata"], r#""(?:data|\w*Data|stringdata)":\s*"#,
        |text, key| if holds_secret_data(text) { text.json_leaves(key.end) } else { Vec::new() }),
    rule(&["\"/data", "\"/stringData"], r#""value":\s*"#,
        |text, key| if holds_secret_data(text) { text.json_leaves(key.end) } else { Vec::new() }),
    // A JSON patch addresses a variable by its index, so nothing shows whether it is named for a secret.
    rule(&["/env/"], r#"/env/[0-9]+/value", ?"value": ?"#, |text, key| vec![text.value(key.end)]),
    rule(&["ata:map["], r"[Dd]ata:map\[(?:string\][\w\[\] ]+(?:\{\})?\{)?",
        |text, key| if holds_secret_data(text) { vec![text.inside(key.end - 1)] } else { Vec::new() }),
    // An error that quotes what it could not take.
    rule(&["ecret", " value: ", "{Value:", "got &", "...|", "anchor '", "of type ", "unmarshal", "map key"],
        r"(?:Invalid|Unsupported|Duplicate) value: |\{Value:|got &\{|\.\.\.\||unknown anchor |must be of type [\w-]+: |cannot unmarshal (?:number|!!\w+) |invalid map key: ",
        echoed),
    rule(&["denied "], r#"["'] denied (?:the )?request: "#, in_refusal),
];

fn whole(_: &Text<'_>, range: Range<usize>) -> Vec<Place> {
    vec![Place::text(range)]
}

/// The word in `range`, if it looks like a password and not like the next word of a sentence.
fn code(text: &Text<'_>, range: Range<usize>) -> Vec<Place> {
    Vec::from_iter(is_code(&text.as_str()[range.clone()]).then(|| Place::text(range)))
}

fn is_code(word: &str) -> bool {
    let is_mixed = word.bytes().skip(1).any(|byte| byte.is_ascii_uppercase()) && word.contains(char::is_lowercase);
    let is_odd = is_mixed || word.contains(|next: char| next.is_ascii_digit() || "!#$%^*@+~".contains(next));
    word.len() >= 6 && !word.starts_with(['/', '-', '$', '<']) && is_odd && Duration::parse(word).is_none()
}

/// `password=X`, `"token":"X"`, `--token X`, `password: X`, or the `value` beside such a `name`.
fn after_key(text: &Text<'_>, ending: Range<usize>) -> Vec<Place> {
    let all = text.as_str();
    let is_in_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let start = ending.start - all[..ending.start].bytes().rev().take(64).take_while(is_in_key).count();
    let (before, key, rest) = (&all[..start], &all[start..ending.end], &all[ending.end..]);
    if before.ends_with("k8s.io/") || before.ends_with("kubernetes.io/") {
        return Vec::new();
    }
    let is_flag = key.starts_with('-');
    let link = |links: &[&str]| links.iter().find(|link| rest.starts_with(*link)).map(|link| ending.end + link.len());
    let as_flag = || link(&[" ", "+", "\",\"", "\", \"", "\" \"", "&command="]).filter(|_| is_flag);
    let as_pair =
        || link(&["=", "\": ", "\":", "': ", "':"]).or_else(|| link(&[":"]).filter(|_| !rest.starts_with(": ")));
    let mut places = match (as_flag().or_else(as_pair), link(&[": ", " = "]), link(&[" "])) {
        (Some(at), ..) if text.opening_bracket(at).is_none() => vec![text.value(at)],
        (Some(at), ..) if all[at..].starts_with("[\"") => text.json_leaves(at),
        (None, Some(at), _) if all[at..].starts_with(['"', '\'']) => vec![text.value(at)],
        (None, Some(at), _) => {
            let word = text.word(at);
            let ends_line = all[word.end..].starts_with(['\n', '\\']) || word.end == all.len();
            let is_password = key.to_ascii_lowercase().contains("pass");
            if is_password && ends_line { whole(text, word) } else { code(text, word) }
        }
        (None, None, Some(at)) if matches!(key, "password" | "token") => code(text, text.word(at)),
        (None, None, _) => values_of_variable(text, ending.end),
        _ => Vec::new(),
    };
    // `secret="shop/db"` and `existingSecret: db` name a Secret.
    let names_secret = (key == "secret" || key.ends_with("Secret")) && key != "clientSecret" && !is_flag;
    places.retain(|place| {
        let value = &all[place.range.clone()];
        let is_name = || value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'/'));
        // The last is the default of etcd's `initial-cluster-token`.
        let is_setting = matches!(value, "true" | "false" | "nil" | "<nil>" | "<masked>" | "REDACTED" | "etcd-cluster");
        let is_file = (is_flag || key == "PWD") && value.starts_with('/');
        !(is_setting || is_file || value.starts_with("--") || value.starts_with("$(") || names_secret && is_name())
    });
    places
}

/// The values that follow a variable's name: one in an object, and two in a diff.
fn values_of_variable(text: &Text<'_>, mut at: usize) -> Vec<Place> {
    let mut places = Vec::new();
    loop {
        let mut rest = &text.as_str()[at..];
        while let Some(shorter) = ["\\n", "\\t", "\u{a0}"]
            .iter()
            .find_map(|blank| rest.strip_prefix(blank))
            .or_else(|| rest.strip_prefix(['"', ',', ' ', '\n', '\t', '-', '+']))
        {
            rest = shorter;
        }
        let keys = ["value\":", "Value\":", "value:", "Value:"];
        let Some(value) = keys.iter().find_map(|key| rest.strip_prefix(key)) else { return places };
        at = places.push_mut(text.value(text.as_str().len() - value.trim_start_matches(' ').len())).range.end;
    }
}

/// A password may hold a slash, but then what follows the colon is no port.
fn in_url(text: &Text<'_>, login: Range<usize>) -> Vec<Place> {
    let matched = &text.as_str().as_bytes()[login.clone()];
    let colon = 1 + matched[1..].iter().position(|&byte| byte == b':').unwrap_or(0);
    let end = matched.iter().rposition(|&byte| byte == b'@').unwrap_or(matched.len());
    let after_port = matched[colon + 1..].iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(0);
    let is_host = matched.starts_with(b"://[") || after_port > 0 && b"/?,".contains(&matched[colon + 1 + after_port]);
    if is_host { Vec::new() } else { whole(text, login.start + colon + 1..login.start + end) }
}

/// A patch does not say its kind, so a client's dump of one, or of its refusal, counts too.
pub fn holds_secret_data(text: &Text<'_>) -> bool {
    let all = text.as_str();
    quotes_secrets(text)
        || all.contains("Request Body") && !all.contains("\"kind\"")
        || all.contains("patch: Invalid value")
}

fn quotes_secrets(text: &Text<'_>) -> bool {
    text.context == Context::Public || text.is_of_secret()
}

fn echoed(text: &Text<'_>, lead: Range<usize>) -> Vec<Place> {
    let (words, rest) = (&text.as_str()[lead.clone()], &text.as_str()[lead.end..]);
    if !quotes_secrets(text) && !words.ends_with("type byte: ") && !words.ends_with("type password: ") {
        return Vec::new();
    }
    match words {
        // The JSON parser shows up to a hundred bytes around the fault, between `...|` and `|...`.
        "...|" => {
            let shown = &rest[..rest.floor_char_boundary(200)];
            whole(text, lead.end..lead.end + shown.find("|...").unwrap_or(shown.len()))
        }
        "{Value:" => vec![text.inside(lead.start)],
        "got &{" => vec![text.inside(lead.end - 1)],
        _ if rest.starts_with("into ") => Vec::new(),
        _ => vec![text.any_value(lead.end)],
    }
}

/// A webhook or a policy may put any part of the object into its refusal.
fn in_refusal(text: &Text<'_>, lead: Range<usize>) -> Vec<Place> {
    let reason = text.rest(lead.end, lead.start);
    if text.is_of_secret() && text.context != Context::Public {
        return whole(text, reason);
    }
    let words = &text.as_str()[reason.clone()];
    let lower = words.to_ascii_lowercase();
    if !["passw", "secret", "token", "credential"].iter().any(|word| lower.contains(word)) {
        return Vec::new();
    }
    let mut places = Vec::new();
    let mut at = reason.start;
    while at < reason.end {
        let word = text.word(at);
        // A word may end at the two characters of `\n`.
        at = text.as_str().ceil_char_boundary(word.end + 1 + usize::from(text.as_str()[word.end..].starts_with('\\')));
        places.extend(code(text, word));
    }
    places
}
