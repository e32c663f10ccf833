//! A name and its stand-in, as the map has them.

use serde::{Deserialize, Serialize};

use super::kind::Kind;

/// One line of the map.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub kind: Kind,
    pub name: Box<str>,
    pub stand_in: Box<str>,
}
