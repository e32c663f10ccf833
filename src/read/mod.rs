//! Reads a log in blocks of whole records, on any number of threads.
//!
//! Threads read, frame and parse their blocks in parallel. Two short steps run in file order:
//! aligning a block with the start of a record ([`align`]), and carrying the year from one block to
//! the next ([`timeline`]). So the rows depend neither on the block size nor on the threads.

mod align;
mod block;
mod component;
mod feed;
mod long_texts;
mod opening;
mod part_text;
mod plain;
mod reader;
mod run_dates;
mod sieve;
mod sort;
mod survey;
mod texts;
mod timeline;
mod turnstile;
mod unparsed;

pub use block::{Block, Entry, Stream};
pub use reader::{Bookmark, Demand, Reader, Settings};
pub use sieve::Sieve;
pub use texts::Texts;
