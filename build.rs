//! Embeds the files of `queries`, and tells the tests whether the private corpus of logs is present.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=queries");
    embed(&["queries"], ".sql", "saved_queries.rs")?;
    embed(&["queries/checks", "queries/effects"], ".sql", "checks.rs")?;
    embed(&["queries/checks", "queries/effects"], ".test", "cases.rs")?;

    println!("cargo::rerun-if-env-changed=KLOGQ_CORPUS");
    println!("cargo::rustc-check-cfg=cfg(corpus)");
    if env::var_os("KLOGQ_CORPUS").is_some_and(|path| !path.is_empty()) {
        println!("cargo::rustc-cfg=corpus");
    }
    Ok(())
}

/// Writes `output`, a Rust expression that lists the name and the text of each file in `directories` that has `ending`.
fn embed(directories: &[&str], ending: &str, output: &str) -> io::Result<()> {
    let mut entries = String::new();
    for directory in directories {
        let paths = fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        let mut names: Vec<_> =
            paths.iter().filter_map(|path| path.file_name()?.to_str()?.strip_suffix(ending)).collect();
        names.sort_unstable();
        entries.extend(names.iter().map(|name| {
            format!(
                "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{directory}/{name}{ending}\"))),\n"
            )
        }));
    }
    let out_directory = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    fs::write(out_directory.join(output), format!("&[\n{entries}]"))
}
