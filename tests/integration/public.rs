//! Twenty logs that people published, in their real wrappers, against counts made with grep.

use regex::Regex;

use crate::support::{corpus, klogq, rows};

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn each_gives_the_counts_of_the_index() {
    let counts = "SELECT (SELECT count(*) FROM lines WHERE format = 'klog'), (SELECT count(*) FROM traces), (SELECT count(*) FROM allocations)";
    for entry in std::fs::read_to_string(corpus("public/INDEX.tsv")).unwrap().lines().skip(1) {
        let entry: Vec<_> = entry.split('\t').collect();
        assert_eq!(rows(counts, &corpus(&format!("public/{}", entry[0]))), [entry[3..6].join(",")], "{}", entry[0]);
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn no_line_is_missing() {
    // A time, perhaps with CRI's stream and tag, or the journal's prefix, and nothing after it.
    let only_wrapper =
        Regex::new(r"^(\d{4}-\d\d-\d\dT[\d:.]+Z( std(out|err) F)?|\w{3} \d\d [\d:]{8} \S+ \S+\[\d+\]:)?$").unwrap();
    for name in crate::support::names_in(corpus("public"))
        .iter()
        .filter(|name| !name.ends_with(".gz") && !name.ends_with(".tsv"))
    {
        let path = corpus(&format!("public/{name}"));
        let bytes = std::fs::read(&path).unwrap();
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut covered = vec![false; text.lines().count() + 1];
        let output = klogq(&["query", "SELECT line, raw FROM lines", &path, "-f", "jsonl"]).ok();
        let mut contents = std::collections::HashSet::new();
        for row in output.lines().map(|row| serde_json::from_str::<serde_json::Value>(row).unwrap()) {
            covered[row["line"].as_u64().unwrap() as usize] = true;
            contents.extend(row["raw"].as_str().unwrap().lines().map(|line| line.trim_end().to_owned()));
        }
        // A line starts a record, or what is behind its wrapper is a line of one.
        for (line, _) in text
            .lines()
            .zip(&covered[1..])
            .filter(|(_, covered)| !**covered)
            .map(|(line, covered)| (line.trim_end(), covered))
        {
            let is_blank = only_wrapper.is_match(line);
            assert!(
                is_blank || line.char_indices().take(120).any(|(at, _)| contents.contains(&line[at..])),
                "{name}: {line}"
            );
        }
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn etcd_events_agree_with_a_search_for_their_words() {
    for name in ["etcd-3.4.13-cri.log", "etcd-3.5.21-json.log", "cluster-1.23.3-minikubelogs.txt"] {
        let path = corpus(&format!("public/{name}"));
        let text = std::fs::read_to_string(&path).unwrap();
        let found = |words: &[&str]| text.lines().filter(|line| words.iter().any(|word| line.contains(word))).count();
        let expected = [
            found(&["apply request took too long", ") to execute"]),
            found(&["\"msg\":\"trace["]),
            found(&["elected leader"]),
            found(&["finished scheduled compaction"]),
            0,
        ];
        let counts = ["slow_apply", "trace", "leader_change", "compaction"]
            .map(|kind| format!("count(*) FILTER (WHERE kind = '{kind}')"));
        let sql = format!(
            "SELECT {}, count(*) FILTER (WHERE kind <> 'leader_change' AND duration_ms IS NULL) FROM etcd_events",
            counts.join(", ")
        );
        assert_eq!(rows(&sql, &path), [expected.map(|count| count.to_string()).join(",")], "{name}");
    }
}
