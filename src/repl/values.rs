//! The values that Tab offers inside quotes, which are read from the logs when it is pressed.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use arrow::datatypes::DataType;
use regex::Regex;

use crate::engine::{Engine, PLACES};
use crate::error::Result;
use crate::scan::Window;
use crate::tables::Table;

/// Tab offers nothing if the logs take longer than this to read.
const PATIENCE: Duration = Duration::from_secs(5);
/// Keys and resources are looked for in this many rows.
const SAMPLE_ROWS: usize = 500_000;

/// What a text in quotes may be.
#[derive(Debug, PartialEq, Eq)]
pub enum Wanted {
    Value { column: String },
    Key { column: String },
    SavedQuery,
}

impl Wanted {
    /// Goes by `earlier`, which is the SQL up to the opening quote.
    pub fn after(earlier: &str) -> Option<Self> {
        static OPENING: LazyLock<Regex> = LazyLock::new(|| {
            let comparison = r"\s*(?:=>|=|<>|!=|\s(?:not\s+)?in\s*\((?:\s*'[^']*'\s*,)*)";
            let pattern = format!(r"(?i)(?:\bsaved\s*\(|(?<map>\w+)\s*\[|(?<column>\w+){comparison})\s*'$");
            Regex::new(&pattern).expect("the pattern is valid")
        });
        let found = OPENING.captures(earlier)?;
        let name = |group| found.name(group).map(|name| name.as_str().to_lowercase());
        let key = name("map").map(|column| Self::Key { column });
        Some(key.or_else(|| name("column").map(|column| Self::Value { column })).unwrap_or(Self::SavedQuery))
    }
}

/// The words of `sql`, in lower case.
pub fn words(sql: &str) -> Vec<String> {
    let words = sql.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The values of `column`, or the keys if it is a map. `sql` tells which table is meant.
pub fn of_column(engine: &Engine, column: &str, sql: &str) -> Vec<String> {
    let has_column = |table: &&Table| table.visible_columns().any(|known| known.name == column);
    let words = words(sql);
    let (named, others): (Vec<_>, Vec<_>) =
        Table::all().iter().filter(has_column).partition(|table| words.iter().any(|word| word == table.name));
    let tables = if named.is_empty() { others } else { named };
    let columns: Vec<_> =
        tables.iter().flat_map(|table| table.visible_columns()).filter(|known| known.name == column).collect();
    let fixed: Vec<_> = columns.iter().flat_map(|known| known.words).map(|word| (*word).to_owned()).collect();
    let Some((table, known)) = tables.first().zip(columns.first()).filter(|_| fixed.is_empty()) else { return fixed };
    let read = async {
        let sample = format!("(SELECT {column} FROM {} LIMIT {SAMPLE_ROWS})", table.name);
        let engine = engine.aside(Window::default()).await?;
        match &known.data_type {
            _ if PLACES.contains(&column) => engine.places(column).await,
            _ if !engine.is_local().await? || !table.has_file_order() => Ok(BTreeSet::new()),
            DataType::Map(..) => engine.distinct(&format!("unnest(map_keys({column}))"), &sample).await,
            _ if column == "resource" => engine.distinct(column, &sample).await,
            _ => Result::Ok(BTreeSet::new()),
        }
    };
    // The line editor calls this from inside the shell's task.
    let waited = tokio::task::block_in_place(|| {
        tokio::runtime::Handle::current().block_on(tokio::time::timeout(PATIENCE, read))
    });
    // Text of a log is not typed into the line if it could act on the terminal.
    waited.into_iter().flatten().flatten().filter(|text| !text.contains(char::is_control)).collect()
}
