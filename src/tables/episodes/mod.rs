//! `episodes` and `episode_traces`: the traces of one stream that were slow together.
//!
//! A [`finder::Finder`] is fed a few columns of `traces` in file order. It keeps the recent traces of each
//! stream and a summary of each episode, so its memory follows the episodes and not the traces.

mod derivation;
mod finder;
mod parents;
mod rows;

use arrow::datatypes::DataType;

pub use self::finder::INPUT_COLUMNS;
use self::rows::columns;
use super::column::{Column, ColumnInfo};
use super::record_table::{self, COMMON_COUNT};
use super::traces::{HINT, Traces};
use super::{Origin, Table};

pub(super) fn table() -> Table {
    let description = "One row per group of a stream's traces with no gap of more than 500 ms";
    Table {
        hint_if_empty: Some(HINT),
        ..Table::new(
            "episodes",
            description,
            columns().iter().map(Column::info).collect(),
            Origin::Derived(derivation::EPISODES),
        )
    }
}

pub(super) fn traces_table() -> Table {
    let integer = |name, description| ColumnInfo::new(name, description, DataType::Int64);
    let own = [
        integer(
            "episode",
            "The number of its episode; NULL if no client waited, as for a followed pod log or an informer",
        ),
        integer("parent_record_id", "Before 1.26, the request trace that encloses this storage or webhook trace"),
    ];
    let mut columns = record_table::infos::<Traces>();
    columns.splice(COMMON_COUNT..COMMON_COUNT, own);
    Table::new(
        "episode_traces",
        "One row per trace, with its episode",
        columns,
        Origin::Derived(derivation::EPISODE_TRACES),
    )
}
