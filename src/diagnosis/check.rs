//! A check: one SQL file that looks for one cause, and the header that says how to rank its rows.
//!
//! ```sql
//! -- The ResourceQuota {culprit} is used up[: {detail}].
//! -- @advice Raise the quota, or remove what fills it.
//! -- @impact degraded
//! -- @text exceeded quota:
//! SELECT *, regexp_extract(text, 'exceeded quota: ([^, ]+)', 1) AS culprit FROM matches
//! ```

use std::path::{Path, PathBuf};

use super::terms::{Basis, Impact, Scope, Term};
use crate::engine::{Statement, Values};
use crate::error::{Context, Error, Result};
use crate::query::header;

/// The name and text of each file in `queries/checks` and `queries/effects`, listed by `build.rs`.
const BUILT_IN: [&[(&str, &str)]; 2] =
    [include!(concat!(env!("OUT_DIR"), "/checks.rs")), include!(concat!(env!("OUT_DIR"), "/effects.rs"))];

/// The name and the text of each file of the user's own checks.
pub type OwnChecks = Vec<(String, String)>;

pub fn read_own(directories: &[PathBuf]) -> Result<OwnChecks> {
    let mut checks = Vec::new();
    for directory in directories {
        for path in sql_files(directory)? {
            let bytes = std::fs::read(&path).about(path.display())?;
            checks.push((path.to_string_lossy().into_owned(), encoding_rs::UTF_8.decode(&bytes).0.into_owned()));
        }
    }
    Ok(checks)
}

#[derive(Clone, Debug, Default)]
pub struct Check {
    /// The id of its cause, which is the name of its file.
    pub id: String,
    pub file: String,
    sql: String,
    pub is_built_in: bool,
    /// The first sentence of the header, with placeholders.
    pub sentence: String,
    pub advice: String,
    /// A clue that contains one of these texts is a row of this check's table `matches`.
    pub texts: Vec<String>,
    /// The shared tables besides `matches` whose rows can lead to rows of this check.
    pub also_from: Vec<String>,
    pub explains: Vec<String>,
    pub replaces: Vec<String>,
    pub is_effect: bool,
    pub impact: Impact,
    pub basis: Basis,
    pub scope: Scope,
    pub min_records: u32,
    pub min_seconds: u32,
    /// How long after this began something that explains it may first be seen, if not the default.
    pub max_delay_seconds: Option<u32>,
}

impl Check {
    /// Loads the built-in checks and the user's own, in the order of their ids.
    /// A user's check takes the place of an earlier one with the same id.
    pub fn load_all(own: &[(String, String)]) -> Result<Vec<Self>> {
        let mut by_id = std::collections::BTreeMap::new();
        for (file, sql) in BUILT_IN.concat() {
            let check = Self { is_built_in: true, ..Self::parse(file, sql)? };
            by_id.insert(check.id.clone(), check);
        }
        for (file, sql) in own {
            let check = Self::parse(file, sql)?;
            by_id.insert(check.id.clone(), check);
        }
        for check in by_id.values() {
            if let Some(unknown) = check.explains.iter().chain(&check.replaces).find(|id| !by_id.contains_key(*id)) {
                return Err(check.error(format_args!("it names `{unknown}`, which is not the id of a check")));
            }
        }
        Ok(by_id.into_values().collect())
    }

    pub fn parse(file: &str, sql: &str) -> Result<Self> {
        let id = Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut check = Self { id, file: file.to_owned(), sql: sql.to_owned(), ..Self::default() };
        let mut entries = header_entries(sql).into_iter().peekable();
        check.sentence = entries
            .next_if(|first| !first.starts_with('@'))
            .ok_or_else(|| check.error("its first line must be a comment that says what the check finds"))?;
        for entry in entries {
            if let Some(directive) = entry.strip_prefix('@') {
                let (name, value) = directive.split_once(char::is_whitespace).unwrap_or((directive, ""));
                check.set(name, value.trim()).map_err(|problem| check.error(format_args!("@{name} {problem}")))?;
            }
        }
        Ok(check)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let words = value.split_whitespace().map(str::to_owned);
        let number = || value.parse().map_err(|_| format!("must be a whole number, not `{value}`"));
        match name {
            _ if value.is_empty() => return Err("needs a value".to_owned()),
            "advice" => value.clone_into(&mut self.advice),
            "text" => self.texts.extend(value.split(" | ").map(|text| text.trim().to_owned())),
            "also_from" => self.also_from.extend(words),
            "explains" => self.explains.extend(words),
            "replaces" => self.replaces.extend(words),
            "role" if matches!(value, "cause" | "effect") => self.is_effect = value == "effect",
            "role" => return Err(format!("must be `cause` or `effect`, not `{value}`")),
            "impact" => self.impact = Impact::parse(value)?,
            "basis" => self.basis = Basis::parse(value)?,
            "scope" => self.scope = Scope::parse(value)?,
            "min_records" => self.min_records = number()?,
            "min_seconds" => self.min_seconds = number()?,
            "max_delay_seconds" => self.max_delay_seconds = Some(number()?),
            _ => return Err("is not a directive; docs/diagnosis.md lists them".to_owned()),
        }
        Ok(())
    }

    pub fn statement(&self) -> Result<Statement> {
        let statements = Statement::parse(&self.sql, &Values::new()).map_err(|error| self.error(error))?;
        match <[Statement; 1]>::try_from(statements) {
            Ok([statement]) if statement.has_result() => Ok(statement),
            _ => Err(self.error("it must hold exactly one query")),
        }
    }

    /// An error that names this check's file.
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::query(format!("{}: {problem}", self.file))
    }
}

fn sql_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(directory).about(directory.display())?;
    let paths = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let mut paths = paths.about(directory.display())?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql")));
    paths.sort();
    if paths.is_empty() {
        return Err(Error::new(format!("{}: the directory of checks holds no .sql file", directory.display())));
    }
    Ok(paths)
}

/// The paragraphs and directives at the top of `sql`, each joined into one line.
fn header_entries(sql: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in header::lines(sql) {
        match entries.last_mut() {
            Some(last) if !last.is_empty() && !line.is_empty() && !line.starts_with('@') => last.extend([" ", line]),
            _ => entries.push(line.to_owned()),
        }
    }
    entries.retain(|entry| !entry.is_empty());
    entries
}
