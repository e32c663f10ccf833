//! Completion with Tab.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use rustyline::completion::{FilenameCompleter, Pair};

use super::command::{COMMANDS, Command};
use super::highlight::KEYWORDS;
use crate::console::find_query;
use crate::engine::Engine;
use crate::query::Query;
use crate::tables::Table;

#[derive(Default)]
pub struct Vocabulary {
    /// The columns of each table.
    tables: BTreeMap<String, Vec<String>>,
    /// The names of the functions, each followed by an opening bracket.
    functions: Vec<String>,
}

impl Vocabulary {
    pub async fn of(engine: &Engine) -> Self {
        let mut tables = BTreeMap::new();
        for name in engine.table_names() {
            if let Ok(table) =
                engine.context.table_provider(datafusion::common::TableReference::bare(name.as_str())).await
            {
                tables.insert(name, table.schema().fields().iter().map(|field| field.name().clone()).collect());
            }
        }
        Self { tables, functions: engine.function_names().iter().map(|name| format!("{name}(")).collect() }
    }

    /// Returns where the word at the cursor starts, and its possible completions.
    pub fn complete(&self, pending: &str, line: &str, cursor: usize) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..cursor];
        let is_command = pending.is_empty() && line.trim_start().starts_with('.');
        let in_word = |character: char| {
            if is_command { !character.is_whitespace() } else { character.is_alphanumeric() || character == '_' }
        };
        let start = before.trim_end_matches(in_word).len();
        let (earlier, word) = before.split_at(start);
        let groups = match is_command {
            true => self.for_command(earlier, word),
            // The keys of a map are not known, and offering paths for them would be wrong.
            false if earlier.ends_with("['") => Some(Vec::new()),
            false if before.matches('\'').count() % 2 == 1 => words_of_column(&format!("{pending}{earlier}")),
            false => Some(self.for_sql(&format!("{pending}{line}"), &format!("{pending}{earlier}"), word)),
        };
        let Some(groups) = groups else { return FilenameCompleter::new().complete_path(line, cursor) };
        // The groups are in order of likelihood. Only the first that has a match is offered.
        let matches = |group: Vec<String>| {
            group.into_iter().filter(|name| name.to_lowercase().starts_with(&word.to_lowercase())).collect::<Vec<_>>()
        };
        let mut names = groups.into_iter().map(matches).find(|names| !names.is_empty()).unwrap_or_default();
        names.sort();
        names.dedup();
        Ok((start, names.into_iter().map(|name| Pair { display: name.clone(), replacement: name }).collect()))
    }

    /// Returns `None` where the argument is a path.
    fn for_command(&self, earlier: &str, word: &str) -> Option<Vec<Vec<String>>> {
        // Inside an open quote, only a path makes sense.
        shlex::split(earlier)?;
        let Ok((command, arguments)) = Command::parse(earlier) else {
            return Some(vec![COMMANDS.iter().map(|(_, name, ..)| (*name).to_owned()).collect()]);
        };
        let names = match (command, arguments.first()) {
            (Command::Run | Command::Queries | Command::Follow, None) => Some(
                Query::all_saved()
                    .map(|query| query.name().to_owned())
                    .filter(|name| name.starts_with(word))
                    .collect::<Vec<_>>(),
            )
            .filter(|names| !names.is_empty())?,
            (Command::Run | Command::Follow, Some(name)) => {
                find_query(name).ok()?.parameters().iter().map(|parameter| format!("{}=", parameter.name)).collect()
            }
            (Command::Schema, _) | (Command::Export, Some(_)) => self.tables.keys().cloned().collect(),
            (Command::Format | Command::Expanded | Command::Pager | Command::Timer, _) => {
                COMMANDS[command as usize].2.split('|').map(str::to_owned).collect()
            }
            _ => return None,
        };
        Some(vec![names])
    }

    fn for_sql(&self, statement: &str, earlier: &str, word: &str) -> Vec<Vec<String>> {
        let words = |text: &str| {
            text.split(|character: char| !character.is_alphanumeric() && character != '_')
                .filter(|word| !word.is_empty())
                .map(str::to_lowercase)
                .collect::<Vec<_>>()
        };
        let tables: Vec<_> = self.tables.keys().cloned().collect();
        if words(earlier).last().is_some_and(|last| matches!(last.as_str(), "from" | "join" | "describe"))
            && !earlier.trim_end().ends_with('(')
        {
            return vec![tables];
        }
        let is_lower = word.chars().any(char::is_lowercase);
        let keywords: Vec<_> = KEYWORDS
            .iter()
            .map(|keyword| if is_lower { keyword.to_lowercase() } else { (*keyword).to_owned() })
            .collect();
        let named: Vec<_> =
            words(statement).iter().filter_map(|word| self.tables.get(word)).flatten().cloned().collect();
        let others = self.tables.values().flatten().filter(|_| named.is_empty()).cloned().collect::<Vec<_>>();
        match earlier.trim().is_empty() {
            true => vec![keywords],
            false if earlier.ends_with('.') || word.is_empty() => vec![named, others],
            false => vec![[named, keywords, others].concat(), [self.functions.clone(), tables].concat()],
        }
    }
}

/// The words that a column can hold, if `earlier` ends in `column = '` or inside `column IN (..., '`.
fn words_of_column(earlier: &str) -> Option<Vec<Vec<String>>> {
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)(\w+)\s*(?:=|<>|!=|\s(?:not\s+)?in\s*\((?:\s*'[^']*'\s*,)*)\s*'$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let name = COMPARISON.captures(earlier)?[1].to_lowercase();
    let words_in = |is_named: bool| {
        let tables = Table::all().iter().filter(|table| earlier.to_lowercase().contains(table.name) == is_named);
        let columns = tables.flat_map(Table::visible_columns).filter(|column| column.name == name);
        columns.flat_map(|column| column.words).map(|word| format!("{word}'")).collect::<Vec<_>>()
    };
    Some(vec![words_in(true), words_in(false)]).filter(|groups| groups.iter().any(|group| !group.is_empty()))
}
