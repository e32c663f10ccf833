//! What the user asks of `redact`.

use std::path::PathBuf;

/// What the user asked for.
#[derive(Debug)]
pub struct Request {
    pub directory: PathBuf,
    pub map: Option<PathBuf>,
    pub also: Vec<String>,
}
