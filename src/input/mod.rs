//! Turns the inputs that the user names into a list of logs and exports, each in its run.
//!
//! A [`Snapshot`] fixes the identity and length of every file, so that all the scans of one statement see
//! the same bytes. What a file is, is decided once, by [`Format::of`]. Whose it is, is decided by `layout`
//! from its path or, in a plain directory, by [`clusters`].

mod arrange;
mod clusters;
pub mod component;
mod discover;
mod ends;
mod exported;
mod format;
mod found;
pub mod kubernetes;
#[cfg(feature = "cli")]
mod live;
mod log;
mod part;
mod rotation;
mod snapshot;

pub use self::arrange::RunBy;
pub use self::clusters::run_of;
pub use self::discover::Inputs;
pub use self::ends::identities;
pub use self::exported::{
    Export, ExportInfo, FORMAT_VERSION, OpenTable, READY_DIRECTORY, STAGING_DIRECTORY, StoredTable,
};
pub use self::format::{Format, SAMPLE_BYTES};
#[cfg(feature = "cli")]
pub use self::live::{Extent, Live, POLL};
pub use self::log::{Bundle, Log, Repeats, RepeatsByFile, RunDates};
pub use self::part::{FETCHES_AT_ONCE, OFFSET_BITS, Part, threads_for};
pub use self::rotation::without_compression;
pub use self::snapshot::Snapshot;
