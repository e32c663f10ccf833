//! Imports run one way: a module uses only those above it in the table of `docs/architecture.md`, and the
//! files of a module do not import each other in a circle.

use std::collections::HashMap;
use std::fs;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;
use syn::visit::{self, Visit};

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

/// What one file names, leaving out its tests. All paths start at the crate's root.
#[derive(Default)]
struct Names {
    module: Vec<String>,
    /// Each name that a `use` brings in, with its path and whether it is public.
    imports: HashMap<String, (Vec<String>, bool)>,
    /// The paths in its code, as they are written.
    paths: Vec<Vec<String>>,
}

impl Names {
    fn add_imports(&mut self, tree: &syn::UseTree, mut path: Vec<String>, is_public: bool) {
        let (name, local) = match tree {
            syn::UseTree::Path(step) => {
                return self.add_imports(&step.tree, [path, vec![step.ident.to_string()]].concat(), is_public);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_imports(tree, path.clone(), is_public));
            }
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(name) => (name.ident.to_string(), None),
            syn::UseTree::Rename(name) => (name.ident.to_string(), Some(name.rename.to_string())),
        };
        path.extend((name != "self").then_some(name));
        self.imports.insert(local.unwrap_or_else(|| path.last().unwrap().clone()), (self.absolute(&path), is_public));
    }

    fn absolute(&self, path: &[String]) -> Vec<String> {
        let ups = path.iter().take_while(|step| *step == "super").count();
        match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [&self.module, &path[1..]].concat(),
            _ => [&self.module[..self.module.len() - ups], &path[ups..]].concat(),
        }
    }
}

impl Visit<'_> for Names {
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_imports(&item.tree, Vec::new(), !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

/// The file that defines what `path` names, however many times that is exported again.
fn definer<'a>(files: &'a HashMap<Vec<String>, Names>, path: &[String]) -> &'a [String] {
    let file = (0..=path.len()).rev().find_map(|length| files.get(&path[..length])).unwrap();
    let rest = &path[file.module.len()..];
    match rest.first().and_then(|name| file.imports.get(name)).filter(|(source, _)| !path.starts_with(source)) {
        Some((source, _)) => definer(files, &[source, &rest[1..]].concat()),
        None => &file.module,
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut files = HashMap::new();
    for file in glob::glob("src/**/*.rs").unwrap().map(Result::unwrap).filter(|file| !file.ends_with("main.rs")) {
        let stem = file.with_extension("");
        let steps = stem.iter().skip(1).map(|step| step.to_str().unwrap().to_owned());
        let mut names =
            Names { module: steps.filter(|step| step != "mod" && step != "lib").collect(), ..Names::default() };
        names.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
        files.insert(names.module.clone(), names);
    }
    let mut graph = DiGraphMap::<&[String], ()>::new();
    for file in files.values().filter(|file| !file.module.is_empty()) {
        // A name that a file only exports again does not make it depend on anything.
        let private = file.imports.values().filter(|(path, is_public)| !is_public && !files.contains_key(path));
        // A single word is a variable, unless it was imported.
        let used = file.paths.iter().filter(|path| path.len() > 1 || file.imports.contains_key(&path[0]));
        for path in used.map(|path| file.absolute(path)).chain(private.map(|(path, _)| path.clone())) {
            graph.add_edge(&file.module, definer(&files, &path), ());
        }
    }
    let circles = tarjan_scc(&graph).into_iter().filter(|files| files.len() > 1);
    let circles: Vec<Vec<_>> = circles.map(|files| files.iter().map(|file| file.join("/")).collect()).collect();
    assert!(graph.edge_count() > files.len() && circles.is_empty(), "{circles:#?}");
}
