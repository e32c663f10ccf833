//! Completion with Tab.

use std::collections::BTreeMap;

use rustyline::completion::{FilenameCompleter, Pair};

use super::command::{COMMANDS, Command};
use super::highlight::KEYWORDS;
use super::values::{self, Wanted, words};
use crate::engine::Engine;
use crate::output::escape;
use crate::query::Library;
use crate::session::Session;
use crate::suggest::SEPARATORS;

pub struct Vocabulary {
    engine: Engine,
    library: Library,
    /// The columns of each table.
    tables: BTreeMap<String, Vec<String>>,
    /// The names of the functions, each followed by an opening bracket.
    functions: Vec<String>,
}

impl Vocabulary {
    pub async fn of(session: &Session) -> Self {
        let engine = session.begin();
        let mut tables = BTreeMap::new();
        for name in engine.table_names() {
            if let Ok(table) =
                engine.context.table_provider(datafusion::common::TableReference::bare(name.as_str())).await
            {
                tables.insert(name, table.schema().fields().iter().map(|field| field.name().clone()).collect());
            }
        }
        let functions = engine.function_names().iter().map(|name| format!("{name}(")).collect();
        Self { engine, library: session.library().clone(), tables, functions }
    }

    /// Returns where the word at the cursor starts, and its possible completions.
    pub fn complete(&self, pending: &str, line: &str, cursor: usize) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..cursor];
        let is_command = pending.is_empty() && line.trim_start().starts_with('.');
        let is_quoted = !is_command && before.matches('\'').count() % 2 == 1;
        let in_word = |character: char| match (is_command, is_quoted) {
            (true, _) => !character.is_whitespace() && character != '=',
            (_, true) => character != '\'',
            _ => character.is_alphanumeric() || character == '_',
        };
        let start = before.trim_end_matches(in_word).len();
        let (earlier, word) = before.split_at(start);
        let groups = match (is_command, is_quoted) {
            (true, _) => self.for_command(earlier, word),
            (_, true) => self.for_text(&format!("{pending}{line}"), &format!("{pending}{earlier}")),
            _ => Some(self.for_sql(&format!("{pending}{line}"), &format!("{pending}{earlier}"), word)),
        };
        let Some(groups) = groups else { return FilenameCompleter::new().complete_path(line, cursor) };
        // The groups are in order of likelihood. Only the first that has a match is offered.
        let matches = |group: Vec<String>| {
            let word = word.to_lowercase();
            let fits =
                |name: &str| name.starts_with(&word) || name.split(SEPARATORS).any(|part| part.starts_with(&word));
            group.into_iter().filter(|name| fits(&name.to_lowercase())).collect::<Vec<_>>()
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
            (Command::Run | Command::Queries | Command::Follow, None) => {
                Some(self.library.names()).filter(|names| names.iter().any(|name| name.starts_with(word)))?
            }
            (Command::Run | Command::Follow, Some(name)) => {
                let query = self.library.find(name).ok()?;
                match arguments.last().and_then(|last| last.strip_suffix('=')).filter(|_| earlier.ends_with('=')) {
                    Some(parameter) => {
                        let values = values::of_column(&self.engine, parameter, query.sql());
                        values.iter().map(|value| escape::shell(value).into_owned()).collect()
                    }
                    None => query.parameters().iter().map(|parameter| format!("{}=", parameter.name)).collect(),
                }
            }
            (Command::Schema, _) | (Command::Export, Some(_)) => self.tables.keys().cloned().collect(),
            (Command::Format | Command::Expanded | Command::Pager | Command::Timer, _) => {
                COMMANDS[command as usize].2.split('|').map(str::to_owned).collect()
            }
            _ => return None,
        };
        Some(vec![names])
    }

    /// Completes a text in quotes, with its closing quote. Returns `None` where it may be a path.
    fn for_text(&self, statement: &str, earlier: &str) -> Option<Vec<Vec<String>>> {
        let (texts, closing) = match Wanted::after(earlier)? {
            Wanted::SavedQuery => (self.library.names(), "'"),
            Wanted::Value { column } => (values::of_column(&self.engine, &column, statement), "'"),
            Wanted::Key { column } => (values::of_column(&self.engine, &column, statement), "']"),
        };
        Some(vec![texts.iter().map(|text| text.replace('\'', "''") + closing).collect()])
    }

    fn for_sql(&self, statement: &str, earlier: &str, word: &str) -> Vec<Vec<String>> {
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
