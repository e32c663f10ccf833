//! The envelope of one file, which knows how to take the entries out of it.

use std::io::{self, Read};
use std::sync::Arc;

use super::dates::Dates;
use super::entry::Entry;
use super::sink::{Problems, Sink};

type Decode = dyn Fn(&mut dyn Read, &mut Sink<'_>) -> io::Result<()> + Send + Sync;

#[derive(Clone)]
pub struct Envelope {
    /// The name in `files.wrapper`.
    pub name: &'static str,
    /// Whether its entries are known to run from the newest to the oldest.
    pub is_reversed: bool,
    decode: Arc<Decode>,
}

impl Envelope {
    pub(super) fn new(
        name: &'static str,
        decode: impl Fn(&mut dyn Read, &mut Sink<'_>) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { name, is_reversed: false, decode: Arc::new(decode) }
    }

    /// Calls `emit` with each entry, in file order. Memory use is bounded by the size of one entry.
    /// An error from `reader` is returned after the entries before it.
    pub fn read(
        &self,
        mut reader: impl Read,
        emit: &mut dyn FnMut(Entry) -> io::Result<()>,
    ) -> (Problems, io::Result<()>) {
        let mut sink = Sink { emit, dates: Dates::default(), provider: None, problems: Problems::default() };
        let outcome = (self.decode)(&mut reader, &mut sink);
        (sink.problems, outcome)
    }
}

impl std::fmt::Debug for Envelope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}
