//! Jobs as plain data.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::input::Snapshot;
use crate::read::Settings;
use crate::scan::{Catalog, Window};
use crate::storage::Stored;
use crate::tables::Table;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Jobs {
    /// A row for each archive, with its place in the caller's list and its `Listing` as JSON.
    List(Vec<(u64, Stored)>),
    /// The rows of each share, one share after another.
    Read { task: Task, shares: Vec<Snapshot>, settings: Settings, window: Window },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// Gives some columns of a table, in the order in which one process would. A share has one run or one export.
    Scan { table: String, projection: Vec<usize> },
    /// Gives rows that each have the name of a table of the diagnosis, and a batch of it in Arrow's IPC format.
    Diagnose(Asked),
}

/// What a diagnosis is asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Asked {
    /// The names of the tables to return.
    pub tables: Vec<String>,
    /// The name and the text of each file of the user's own checks.
    pub own_checks: Vec<(String, String)>,
    pub skipped_checks: Vec<String>,
}

impl Asked {
    /// The columns of the rows that answer it.
    pub fn schema() -> SchemaRef {
        let fields = [("table", DataType::Utf8), ("rows", DataType::LargeBinary)];
        Arc::new(Schema::new(fields.map(|(name, data_type)| Field::new(name, data_type, false)).to_vec()))
    }
}

impl Jobs {
    pub fn read(task: Task, shares: Vec<Snapshot>, catalog: &Catalog) -> Self {
        Self::Read { task, shares, settings: catalog.settings, window: catalog.window }
    }

    /// Fails for a table or a column that does not exist, as one that a worker receives might not.
    pub(super) fn schema(&self) -> Result<SchemaRef> {
        Ok(match self {
            Self::List(_) => Arc::new(Schema::new(vec![
                Field::new("place", DataType::UInt64, false),
                Field::new("listing", DataType::LargeUtf8, false),
            ])),
            Self::Read { task: Task::Diagnose(_), .. } => Asked::schema(),
            Self::Read { task: Task::Scan { table, projection }, .. } => {
                Arc::new(table_named(table)?.schema.project(projection)?)
            }
        })
    }
}

pub fn table_named(name: &str) -> Result<&'static Table, Error> {
    Table::named(name).ok_or_else(|| Error::new(format!("there is no table `{name}`")))
}
