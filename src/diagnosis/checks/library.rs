//! Finding the checks: the built-in ones, and the user's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::check::Check;
use crate::error::{Context, Error, Result};
use crate::query::query_files;

/// The name and text of each check in `queries/checks` and `queries/effects`, listed by `build.rs`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/checks.rs"));
/// Skipping this leaves only the checks for effects.
const ALL: &str = "all";

/// The name and the text of each file of the user's own checks.
pub fn read_own(directories: &[PathBuf]) -> Result<Vec<(String, String)>> {
    let mut checks = Vec::new();
    for directory in directories {
        let paths = query_files(directory).about(directory.display())?;
        if paths.is_empty() {
            return Err(Error::new(format!("{}: the directory of checks holds no .sql file", directory.display())));
        }
        for path in paths {
            checks.push((path.to_string_lossy().into_owned(), read_text(&path)?));
        }
    }
    Ok(checks)
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path).about(path.display())?).0.into_owned())
}

/// The built-in checks and the user's own, in the order of their ids. A user's check takes the place
/// of an earlier one with the same id, and is about the same part unless it names another.
pub fn load(own: &[(String, String)], skipped: &[String]) -> Result<Vec<Arc<Check>>> {
    let mut by_id = BTreeMap::new();
    for (file, sql) in BUILT_IN {
        let mut check = Check::parse(file, sql)?;
        check.is_built_in = true;
        by_id.insert(check.id.clone(), check);
    }
    for (file, sql) in own {
        let mut check = Check::parse(file, sql)?;
        check.part = check.part.or_else(|| by_id.get(&check.id)?.part);
        by_id.insert(check.id.clone(), check);
    }
    for check in by_id.values() {
        let mut named = check.explains.iter().chain(&check.replaces).chain(&check.recurs_as);
        if let Some(unknown) = named.find(|id| !by_id.contains_key(*id)) {
            return Err(check.error(format_args!("it names `{unknown}`, which is not the id of a check")));
        }
    }
    if let Some(unknown) = skipped.iter().find(|id| *id != ALL && !by_id.contains_key(*id)) {
        return Err(Error::usage(format!("there is no check `{unknown}` to skip; `klogq checks` lists them")));
    }
    let numbered = |(number, mut check): (usize, Check)| {
        check.number = number;
        check.is_skipped = skipped.iter().any(|id| *id == check.id || id == ALL && !check.is_effect);
        Arc::new(check)
    };
    Ok(by_id.into_values().enumerate().map(numbered).collect())
}
