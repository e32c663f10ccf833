//! Computing `episodes` and `episode_traces` from `traces`.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;

use super::finder::Episodes;
use super::finder::{Finder, INPUT_COLUMNS};
use super::rows::KEY_COLUMNS;
use crate::tables::Table;
use crate::tables::table::{Batches, Derivation, Deriver};

pub const EPISODES: Derivation = Derivation {
    inputs: |_, _| vec![Table::traces().select(INPUT_COLUMNS)],
    start: |table, projection| {
        let schema = table.projected_schema(projection);
        Box::new(FindEpisodes { finder: Finder::default(), projection: projection.to_vec(), schema })
    },
    keeps_file_order: false,
    sieve: None,
    by_object: None,
};

/// Reads `traces` twice: first to find the episodes, and then to place each trace in one.
pub const EPISODE_TRACES: Derivation = Derivation {
    inputs: |table, projection| {
        let wanted = table.names(projection).chain(KEY_COLUMNS);
        vec![Table::traces().select(INPUT_COLUMNS), Table::traces().select(wanted)]
    },
    start: |table, projection| {
        let schema = table.projected_schema(projection);
        Box::new(PlaceTraces { finder: Finder::default(), episodes: Episodes::default(), schema })
    },
    keeps_file_order: true,
    sieve: None,
    by_object: None,
};

struct FindEpisodes {
    finder: Finder,
    projection: Vec<usize>,
    schema: SchemaRef,
}

impl Deriver for FindEpisodes {
    fn push(&mut self, _: usize, traces: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError> {
        self.finder.add(traces);
        Ok(None)
    }

    fn end(&mut self, _: usize) -> Batches {
        let episodes = Arc::new(std::mem::take(&mut self.finder).finish());
        Box::new(episodes.batches(self.projection.clone(), Arc::clone(&self.schema)).map(Ok))
    }
}

struct PlaceTraces {
    finder: Finder,
    episodes: Episodes,
    schema: SchemaRef,
}

impl Deriver for PlaceTraces {
    fn push(&mut self, input: usize, traces: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError> {
        if input == 0 {
            self.finder.add(traces);
            return Ok(None);
        }
        Ok(Some(self.episodes.place(traces, &self.schema)))
    }

    fn end(&mut self, _: usize) -> Batches {
        self.episodes = std::mem::take(&mut self.finder).finish();
        Box::new(std::iter::empty())
    }
}
