//! What a piece of work has found out about its inputs.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::OnceCell;

use crate::klog::time::Micros;

/// The columns that name a part of the inputs.
pub const PLACES: [&str; 3] = ["file", "stream", "run"];

/// A row of `files`.
#[derive(Debug, Deserialize)]
pub struct Surveyed {
    file: String,
    stream: String,
    pub run: Option<String>,
    pub first_ts: Option<DateTime<Utc>>,
    pub last_ts: Option<DateTime<Utc>>,
}

impl Surveyed {
    /// Its value in one of [`PLACES`].
    pub fn place(&self, column: &str) -> Option<&str> {
        match column {
            "file" => Some(&self.file),
            "stream" => Some(&self.stream),
            _ => self.run.as_deref(),
        }
    }
}

type Lookups = BTreeMap<((&'static str, String), bool), Option<String>>;

/// It is kept so that a followed statement means the same in every round.
#[derive(Default)]
pub struct Known {
    /// The rows of `files`, and the moment at which they were read.
    pub files: OnceCell<(Vec<Surveyed>, Micros)>,
    /// For each column and text that was looked up, and whether that was a parameter, the value that it is short for.
    pub names: Mutex<Lookups>,
}
