//! Numbers and lists as a sentence has them.

/// `a`, `a and b`, or `a, b, c and 4 more`.
pub fn list(names: &[&str], shown_max: usize) -> Option<String> {
    Some(match names {
        [] => return None,
        [only] => (*only).to_owned(),
        _ if names.len() > shown_max => {
            format!("{} and {} more", names[..shown_max].join(", "), names.len() - shown_max)
        }
        [first @ .., last] => format!("{} and {last}", first.join(", ")),
    })
}

pub fn counted(count: i64, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(count), if count == 1 { "" } else { "s" })
}

pub fn with_commas(number: i64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", with_commas(number / 1000), number % 1000) }
}
