//! Tells a failure to get a file's bytes from damage in the bytes themselves.
//!
//! The first is fatal, and fails the query. Damage only ends the reading of that file.

use std::io::{self, Read};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Fatal(String);

pub fn fatal(message: impl Into<String>) -> io::Error {
    io::Error::other(Fatal(message.into()))
}

pub fn is_fatal(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<Fatal>())
}

/// A reader that returns one error, and then nothing.
pub struct FailedReader(Option<io::Error>);

impl FailedReader {
    pub fn new(error: io::Error) -> Self {
        Self(Some(error))
    }
}

impl Read for FailedReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
