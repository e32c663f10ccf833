//! Imports run one way: a module uses only those above it in the table of `docs/architecture.md`.

use std::collections::HashMap;
use std::fs;

use regex::Regex;

/// The place of each module in the table, reading row by row.
fn layers() -> HashMap<String, usize> {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Module")).take_while(|line| line.starts_with('|'));
    let modules = table.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2));
    modules.map(str::to_owned).zip(0..).collect()
}

#[test]
fn every_import_is_from_a_lower_layer() {
    let layers = layers();
    let path = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let name = Regex::new(r"(?:^|[{,] *\n? *)(\w+)").unwrap();
    let mut wrong = Vec::new();
    for file in glob::glob("src/**/*.rs").unwrap().map(Result::unwrap) {
        let module = file.iter().nth(1).unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main", "property_tests"].contains(&module) {
            continue;
        }
        let own = layers.get(module).unwrap_or_else(|| panic!("`{module}` is not in the table"));
        let text = fs::read_to_string(&file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        for found in path.captures_iter(&code) {
            // A name that is not a module is one that the crate's root exports, which would hide its layer.
            let used = name.captures_iter(&found[1]).map(|used| used[1].to_owned());
            let is_allowed = |used: &String| layers.get(used).is_some_and(|layer| layer <= own);
            wrong.extend(used.filter(|used| !is_allowed(used)).map(|used| format!("{} uses {used}", file.display())));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
