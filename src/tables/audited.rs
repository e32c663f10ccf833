//! Which runs have an audit log. Their request logs tell of the same requests, and are left out.

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use foldhash::HashSet;

use crate::input::OFFSET_BITS;

#[derive(Default)]
pub struct Audited {
    runs: HashSet<String>,
    /// The numbers of the files in which an audit event was seen.
    files: HashSet<i64>,
}

impl Audited {
    /// Takes rows of `audit_events` that have `record_id` and `run`.
    pub fn add(&mut self, events: &RecordBatch) {
        let ids = events["record_id"].as_primitive::<Int64Type>().values();
        let files = ids.chunk_by(|left, right| left >> OFFSET_BITS == right >> OFFSET_BITS);
        self.files.extend(files.map(|ids| ids[0] >> OFFSET_BITS));
        let runs = events["run"].as_string_view();
        let changes = (0..events.num_rows()).filter(|&row| row == 0 || runs.views()[row] != runs.views()[row - 1]);
        self.runs.extend(changes.map(|row| runs.value(row).to_owned()));
    }

    pub fn has_file(&self, number: i64) -> bool {
        self.files.contains(&number)
    }

    /// Whether each of these rows of `requests` is of a run with no audit log.
    pub fn lacks(&self, requests: &RecordBatch) -> BooleanArray {
        requests["run"]
            .as_string_view()
            .iter()
            .map(|run| Some(run.is_none_or(|run| !self.runs.contains(run))))
            .collect()
    }
}
