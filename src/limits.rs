//! All the limits on inputs and statements, in one place.
//!
//! Each is far above what Kubernetes writes. `docs/guarantees.md` says what happens past each.

/// The longest record. The rest of a longer one becomes further rows.
pub const RECORD_BYTES_MAX: usize = 16 << 20;
/// Steps and spans in one trace.
pub const TRACE_STEPS_MAX: usize = 4096;
/// Spans inside spans.
pub const TRACE_DEPTH_MAX: usize = 64;
/// Distinct keys in one `attrs` map.
pub const PAIRS_MAX: usize = 4096;
/// Brackets inside brackets in a JSON record.
pub const JSON_DEPTH_MAX: usize = 128;
/// Wrappers around one line.
pub const WRAPPERS_MAX: usize = 5;
/// Streams in one file.
pub const STREAMS_MAX: usize = 10_000;
/// Archives inside archives, and compression inside compression.
pub const ARCHIVE_DEPTH_MAX: usize = 4;
/// Members of one archive, nested ones included.
pub const ARCHIVE_MEMBERS_MAX: usize = 200_000;
/// What one archive may unpack to, including the content of its compressed members.
pub const UNPACKED_BYTES_MAX: u64 = 64 << 30;
/// How far into a log the search for its year goes.
pub const SURVEY_BYTES_MAX: u64 = 64 << 20;
/// How many records back a log is searched for one that it delivers again.
pub const RECENT_RECORDS_MAX: usize = 200_000;
/// The same for a log that is followed, which keeps them with each of its bookmarks.
pub const RECENT_FOLLOWED_RECORDS_MAX: usize = 10_000;
/// Distinct names that one redaction replaces.
#[cfg(feature = "cli")]
pub const NAMES_MAX: usize = 1_000_000;
/// A longer name is removed, and gets no stand-in.
#[cfg(feature = "cli")]
pub const NAME_BYTES_MAX: usize = 512;
/// Brackets and subqueries inside one another in SQL.
pub const SQL_DEPTH_MAX: usize = 50;
/// Values that one PIVOT finds for its columns.
pub const PIVOT_VALUES_MAX: usize = 1000;
/// Operators chained in one SQL statement, each of which nests the plan one level deeper.
pub const SQL_OPERATORS_MAX: usize = 1000;
/// Macros and saved queries that use one another.
pub const CALL_DEPTH_MAX: usize = 16;
/// The saved queries and the macros in FROM that one statement uses, directly or through others.
pub const CALLS_MAX: usize = 200;
/// Roughly how much SQL the macros of one statement may stand for.
pub const MACRO_BYTES_MAX: usize = 1 << 18;
