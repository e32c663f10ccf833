//! Gives the bytes of a file, a pipe, an object in a bucket or a member of an archive.
//!
//! Nothing here knows what the bytes mean. A [`Stored`] file is fixed when it is found: reading it gives
//! exactly the bytes that it had then, or an error.

mod archive;
mod base;
pub mod decode;
mod failure;
mod growing;
mod listing;
mod region;
#[cfg_attr(not(feature = "remote"), path = "remote/disabled.rs")]
pub mod remote;
mod shelf;
mod sparse;
pub mod spool;
mod stored;
mod streamed_zip;

pub use self::base::Base;
pub use self::failure::{FailedReader, fatal, is_fatal};
pub use self::growing::Growing;
pub use self::listing::{Lister, list_archives};
#[cfg(all(test, feature = "cli"))]
pub use self::region::Storage;
pub use self::region::{Region, fingerprint};
pub use self::spool::Spool;
pub use self::stored::{Archives, Listing, Location, Stored, Text, identity, modified, open_file};
