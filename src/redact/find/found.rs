//! What a search of a text finds.

use std::ops::Range;

use crate::redact::kind::{Certainty, Kind, Removal};

/// A place in the decoded text.
#[derive(Clone, Debug)]
pub struct Found {
    pub range: Range<usize>,
    pub what: What,
}

#[derive(Clone, Copy, Debug)]
pub enum What {
    Name(Kind, Certainty),
    /// With the text that takes its place.
    Removed(Removal, &'static str),
    Kept,
}
