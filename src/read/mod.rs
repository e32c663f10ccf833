//! Reading a log in blocks of whole records, on any number of threads.
//!
//! Threads read, frame and parse side by side. Two short steps run in file order: cutting a block
//! at a record's start ([`cutter`]), and carrying the year from block to block ([`timeline`]). So
//! rows do not depend on the block size or the threads.

mod block;
mod component;
mod cutter;
mod feed;
mod reader;
mod sieve;
mod survey;
mod timeline;
mod turnstile;

pub use block::{Block, Entry, Stream};
pub use reader::{Demand, Reader, Settings};
pub use sieve::Sieve;
