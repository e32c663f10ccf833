//! Suggesting the name that a user probably meant.

/// Returns ` Did you mean `x`?`, or an empty string if no candidate is close to `word`.
pub fn did_you_mean<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        let is_part = word.len() > 2 && (candidate.contains(&word) || candidate.len() > 3 && word.contains(candidate));
        strsim::normalized_damerau_levenshtein(&word, candidate) + if is_part { 0.4 } else { 0.0 }
    };
    let best =
        candidates.map(|candidate| (likeness(candidate), candidate)).max_by(|left, right| left.0.total_cmp(&right.0));
    best.filter(|(likeness, _)| *likeness >= 0.55)
        .map_or_else(String::new, |(_, candidate)| format!(" Did you mean `{candidate}`?"))
}

/// Lists words as a sentence does: `` `a`, `b` or `c` ``.
pub fn either(words: &[&str]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| format!("`{word}`")).collect();
    match quoted.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}
