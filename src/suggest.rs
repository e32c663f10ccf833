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

/// The characters after which a part of the name of a file, a stream or a run starts.
pub const SEPARATORS: [char; 3] = ['/', '!', '#'];

/// The paths that `text` names: the one that it is, or else those whose last parts it is, or else
/// those that end in it. A `…` stands for any text, as in a table that was cut to fit. They come sorted.
pub fn named_by<'a>(text: &str, paths: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let paths: std::collections::BTreeSet<_> = paths.collect();
    if let Some(exact) = paths.get(text) {
        return vec![exact];
    }
    let text = text.strip_prefix("./").unwrap_or(text).trim_end_matches('/');
    let pieces: Vec<_> = text.split('…').map(regex::escape).collect();
    let matches = |start: &str| -> Vec<_> {
        let pattern =
            regex::Regex::new(&format!("(?s){start}{}/?$", pieces.join(".*"))).ok().filter(|_| !text.is_empty());
        paths.iter().copied().filter(|path| pattern.as_ref().is_some_and(|pattern| pattern.is_match(path))).collect()
    };
    ["^", "[/!#]", ""].into_iter().map(matches).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The path or word that is most like `text`, however little that is.
pub fn nearest<'a>(text: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const COMPARED_CHARACTERS_MAX: usize = 300;
    let text: String = text.to_lowercase().chars().take(COMPARED_CHARACTERS_MAX).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let starts = candidate.match_indices(SEPARATORS).map(|(at, _)| at + 1).chain([0]);
        let best = starts.map(|start| strsim::normalized_levenshtein(&text, &candidate[start..])).fold(0.0, f64::max);
        best + if candidate.contains(&text) { 1.0 } else { 0.0 }
    };
    let rated = candidates.map(|candidate| (likeness(candidate), candidate));
    rated.min_by(|left, right| right.0.total_cmp(&left.0)).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATHS: [&str; 4] = ["ci/a/etcd.log", "ci/b/etcd.log", "ci/b/old-etcd.log", "ci/dump.txt#kubelet"];

    #[test]
    fn whole_parts_of_a_path_are_preferred_to_any_ending() {
        let named = |text| named_by(text, PATHS.into_iter());
        assert_eq!(named("b/etcd.log"), [PATHS[1]]);
        assert_eq!(named("etcd.log"), PATHS[..2]);
        assert_eq!(named("d-etcd.log"), [PATHS[2]]);
        assert_eq!(named("kubelet"), [PATHS[3]]);
        assert_eq!(named("…/a/…"), [PATHS[0]]);
        assert_eq!([named("etcd"), named("")], [[""; 0]; 2]);
    }

    #[test]
    fn a_path_that_starts_with_a_dot_names_itself_alone() {
        assert_eq!(named_by("./a.log", ["./a.log", "./b/a.log"].into_iter()), ["./a.log"]);
    }

    #[test]
    fn the_nearest_path_goes_by_its_last_parts() {
        assert_eq!(nearest("kublet", PATHS.into_iter()), Some(PATHS[3]));
        assert_eq!(nearest("old", PATHS.into_iter()), Some(PATHS[2]));
    }
}
