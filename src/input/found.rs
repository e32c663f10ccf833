//! A file that was found, before it is known which log and run it belongs to.

use std::sync::Arc;

use super::part::Part;
use crate::storage::Stored;

#[derive(Clone, Debug)]
pub struct Found {
    pub part: Part,
    /// The input that led to it.
    pub input: Arc<str>,
    /// The outermost archive that holds it.
    pub archive: Option<Arc<str>>,
    pub is_named: bool,
    pub is_link: bool,
    /// Whether its start or its name is that of an archive, whose members are to take its place.
    pub is_packed: bool,
}

impl Found {
    pub fn new(file: Stored, input: &Arc<str>) -> Self {
        Self {
            part: file.into(),
            input: Arc::clone(input),
            archive: None,
            is_named: false,
            is_link: false,
            is_packed: false,
        }
    }

    pub fn name(&self) -> &str {
        &self.part.file.name
    }

    pub fn is_skipped(&self) -> bool {
        self.part.file.skipped.is_some()
    }
}
