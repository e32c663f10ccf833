//! What Tab offers.

use std::collections::BTreeMap;

use rustyline::completion::{FilenameCompleter, Pair};

use super::command::{COMMANDS, Command};
use crate::engine::Session;
use crate::saved::Query;

#[rustfmt::skip]
pub const KEYWORDS: [&str; 57] = [
    "ALL", "AND", "AS", "ASC", "BETWEEN", "BY", "CASE", "CAST", "COPY", "CREATE", "DESC", "DESCRIBE", "DISTINCT", "DROP",
    "ELSE", "END", "EXCEPT", "EXCLUDE", "EXISTS", "EXPLAIN", "FALSE", "FILTER", "FROM", "FULL", "GROUP", "HAVING",
    "ILIKE", "IN", "INNER", "INTERVAL", "IS", "JOIN", "LEFT", "LIKE", "LIMIT", "NOT", "NULL", "OFFSET", "ON", "OR",
    "ORDER", "OVER", "PARTITION", "QUALIFY", "REPLACE", "SELECT", "TABLE", "THEN", "TO", "TRUE", "UNION", "USING",
    "VIEW", "WHEN", "WHERE", "WINDOW", "WITH",
];

#[derive(Default)]
pub struct Vocabulary {
    /// The columns of each table.
    tables: BTreeMap<String, Vec<String>>,
    /// Each with its opening bracket.
    functions: Vec<String>,
}

impl Vocabulary {
    pub async fn of(session: &Session) -> Self {
        let mut tables = BTreeMap::new();
        for name in session.table_names() {
            if let Ok(table) =
                session.context().table_provider(datafusion::common::TableReference::bare(name.as_str())).await
            {
                tables.insert(name, table.schema().fields().iter().map(|field| field.name().clone()).collect());
            }
        }
        Self { tables, functions: session.function_names().iter().map(|name| format!("{name}(")).collect() }
    }

    /// Where the word at the cursor starts, and what it may become.
    pub fn complete(&self, pending: &str, line: &str, cursor: usize) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (before, is_command) = (&line[..cursor], pending.is_empty() && line.trim_start().starts_with('.'));
        let in_word = |character: char| {
            if is_command { !character.is_whitespace() } else { character.is_alphanumeric() || character == '_' }
        };
        let start = before.trim_end_matches(in_word).len();
        let (earlier, word) = before.split_at(start);
        let groups = match is_command {
            true => self.for_command(earlier, word),
            // The keys of a map are not known, but they are not paths.
            false if earlier.ends_with("['") => Some(Vec::new()),
            false if before.matches('\'').count() % 2 == 1 => None,
            false => Some(self.for_sql(&format!("{pending}{line}"), &format!("{pending}{earlier}"), word)),
        };
        let Some(groups) = groups else { return FilenameCompleter::new().complete_path(line, cursor) };
        // The first group that has a match is the likeliest, and the others would only be in its way.
        let matches = |group: Vec<String>| {
            group.into_iter().filter(|name| name.to_lowercase().starts_with(&word.to_lowercase())).collect::<Vec<_>>()
        };
        let mut names = groups.into_iter().map(matches).find(|names| !names.is_empty()).unwrap_or_default();
        names.sort();
        names.dedup();
        Ok((start, names.into_iter().map(|name| Pair { display: name.clone(), replacement: name }).collect()))
    }

    /// `None` where a path is meant.
    fn for_command(&self, earlier: &str, word: &str) -> Option<Vec<Vec<String>>> {
        let Ok((command, arguments)) = Command::parse(earlier) else {
            return Some(vec![COMMANDS.iter().map(|(_, name, ..)| (*name).to_owned()).collect()]);
        };
        let names = match (command, arguments.first()) {
            (Command::Run | Command::Queries, None) => Some(
                Query::built_in().map(|query| query.name).filter(|name| name.starts_with(word)).collect::<Vec<_>>(),
            )
            .filter(|names| !names.is_empty())?,
            (Command::Run, Some(name)) => {
                Query::find(name).ok()?.parameters.iter().map(|parameter| format!("{}=", parameter.name)).collect()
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
