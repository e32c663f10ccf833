//! The examples in the README and in `docs/`.
//!
//! Each `sql` block is run. So is each command of a `console` block, whose output must hold the
//! lines shown under it. Those after a prompt are typed into the shell. An `sh` block is for what needs a cluster, a network or a build.

use std::process::Command;

use crate::support::{BINARY, RECORDING, Run, Scratch, klogq, names_in};

const PROMPTS: [&str; 2] = ["klogq> ", "  ...> "];

fn blocks(language: &str) -> Vec<String> {
    let pages = names_in("docs")
        .into_iter()
        .filter(|name| name.ends_with(".md"))
        .map(|name| format!("docs/{name}"))
        .chain(["README.md".to_owned()]);
    let text: String = pages.map(|page| std::fs::read_to_string(page).unwrap()).collect();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

#[test]
fn every_sql_example_gives_rows() {
    let examples = blocks("sql");
    assert!(examples.len() > 3);
    for sql in examples {
        assert!(!klogq(&["query", &sql, RECORDING, "-f", "jsonl"]).ok().is_empty(), "{sql}");
    }
}

#[test]
fn every_command_prints_what_is_shown() {
    let scratch = Scratch::new();
    for directory in ["fixtures", "examples"] {
        std::os::unix::fs::symlink(std::fs::canonicalize(directory).unwrap(), scratch.path(directory)).unwrap();
    }
    let examples: Vec<_> = blocks("console")
        .iter()
        .flat_map(|block| format!("\n{block}").split("\n$ ").skip(1).map(str::to_owned).collect::<Vec<_>>())
        .collect();
    assert!(examples.len() > 10);
    for example in &examples {
        let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
        let script =
            format!("klogq() {{ {BINARY} \"$@\"; }}; {}", line.replace("cargo run --all-features --", "klogq"));
        let (typed, shown): (Vec<_>, Vec<_>) =
            shown.lines().partition(|line| PROMPTS.iter().any(|prompt| line.starts_with(prompt)));
        let typed: String = typed.iter().flat_map(|line| [&line[PROMPTS[0].len()..], "\n"]).collect();
        let mut bash = Command::new("bash");
        bash.args(["-c", &script])
            .current_dir(scratch.root())
            .env("XDG_CONFIG_HOME", scratch.root())
            .env_remove("KLOGQ_QUERIES");
        let printed = Run::fed(&mut bash, typed.as_bytes()).ok();
        assert!(shown.iter().all(|line| *line == "..." || printed.contains(line)), "{line}\n{printed}");
    }
}
