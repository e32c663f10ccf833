//! The rows of `episodes` and `episode_traces`, from the episodes that were found.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef, TimestampMicrosecondType};

use super::finder::Episode;
use super::finder::StreamEpisodes;
use super::finder::{self, Episodes};
use crate::klog::duration::Duration;
use crate::tables::batch_of;
use crate::tables::column::{self, Column, Get, Shape, column};
use crate::tables::record_table::{RUN, STREAM};

pub const BATCH_ROWS: usize = 8192;

pub const EPISODE: &str = "Its number, from 1 in each stream, in order of time";

/// The columns of `traces` that place a trace in its episode.
pub const KEY_COLUMNS: [&str; 3] = ["record_id", "stream", "start_ts"];

pub struct Rows;

pub struct Row<'a> {
    pub stream: &'a StreamEpisodes,
    pub number: usize,
    pub episode: &'a Episode,
}

impl Shape for Rows {
    type Row<'a> = Row<'a>;
}

#[rustfmt::skip]
pub fn columns() -> Vec<Column<Rows>> {
    type Of = Get<Rows>;
    vec![
        column("run", RUN, Of::Text(|row| Some(&row.stream.run))),
        column("stream", STREAM, Of::Text(|row| Some(&row.stream.name))),
        column("episode", EPISODE, Of::Integer(|row| Some(row.number as i64))),
        column("start_ts", "The first start of its traces",
            Of::Time(|row| Some(row.episode.start))),
        column("end_ts", "The last end of its traces",
            Of::Time(|row| Some(row.episode.end))),
        column("duration_ms", "From the one to the other, which is not the sum of its traces",
            Of::Millis(|row| Some(Duration::from_micros(row.episode.end - row.episode.start)))),
        column("traces", "Its traces, less those that a request's trace encloses",
            Of::Integer(|row| Some(row.episode.traces.into()))),
        column("clients", "Distinct pairs of `agent` and `client_ip`; the server's own traces count as one",
            Of::Integer(|row| Some(row.episode.distinct_clients as i64))),
        column("worst_ms", "The duration of its slowest trace",
            Of::Millis(|row| Some(row.episode.worst))),
        column("failed", "Its traces that have an error",
            Of::Integer(|row| Some(row.episode.failed.into()))),
        column("cause", "Where most of their time went",
            Of::Text(|row| Some(row.episode.cause()))).one_of(&finder::CAUSES),
        column("is_stall", "Whether two or more clients waited together",
            Of::Flag(|row| row.episode.distinct_clients > 1)),
        column("slowest_record_id", "The `record_id` of its slowest trace",
            Of::Integer(|row| Some(row.episode.slowest_record_id))),
        column("unnamed_requests", "Its request traces that name no client, as before 1.17",
            Of::Integer(|row| Some(row.episode.unnamed_requests.into()))),
    ]
}

impl Episodes {
    /// The rows of `episodes`.
    pub fn batches(
        self: Arc<Self>,
        projection: Vec<usize>,
        schema: SchemaRef,
    ) -> impl Iterator<Item = RecordBatch> + Send {
        let (mut stream, mut episode) = (0, 0);
        std::iter::from_fn(move || {
            let mut rows = Vec::new();
            while let Some(current) = self.streams.get(stream).filter(|_| rows.len() < BATCH_ROWS) {
                match current.episodes.get(episode) {
                    Some(found) => {
                        episode += 1;
                        rows.push(Row { stream: current, number: episode, episode: found });
                    }
                    None => (stream, episode) = (stream + 1, 0),
                }
            }
            (!rows.is_empty()).then(|| batch_of(&schema, column::build(&columns(), &projection, &rows), rows.len()))
        })
    }

    /// Rows of `episode_traces` from rows of `traces` that have [`KEY_COLUMNS`] and the rest of `schema`.
    pub fn place(&self, traces: &RecordBatch, schema: &SchemaRef) -> RecordBatch {
        let [ids, streams, starts] = KEY_COLUMNS.map(|name| &traces[name]);
        let (ids, streams) = (ids.as_primitive::<Int64Type>(), streams.as_string_view());
        let starts = starts.as_primitive::<TimestampMicrosecondType>();
        let parent = |row| self.parents.get(&ids.value(row));
        let episode = |row| {
            if self.background.contains(&ids.value(row)) {
                return None;
            }
            let start =
                parent(row).map(|(_, start)| *start).or_else(|| starts.is_valid(row).then(|| starts.value(row)))?;
            let episodes = &self.streams[*self.by_name.get(streams.value(row))?].episodes;
            Some(episodes.partition_point(|episode| episode.start <= start) as i64)
        };
        let rows = 0..traces.num_rows();
        let column = |name: &str| -> ArrayRef {
            match name {
                "episode" => Arc::new(rows.clone().map(episode).collect::<Int64Array>()),
                "parent_record_id" => Arc::new(rows.clone().map(|row| Some(parent(row)?.0)).collect::<Int64Array>()),
                _ => Arc::clone(&traces[name]),
            }
        };
        batch_of(schema, schema.fields().iter().map(|field| column(field.name())).collect(), traces.num_rows())
    }
}
