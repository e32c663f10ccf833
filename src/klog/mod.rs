//! Text to borrowed records: klog, the formats that are mixed into it, and what they report.
//!
//! This layer knows bytes only: no I/O, no async, no Arrow. Malformed text gives `None` or a
//! record of format `text`, never a panic.

pub mod api;
pub mod clock;
pub mod duration;
pub mod event;
mod foreign;
pub mod frame;
pub mod header;
pub mod json;
pub mod pairs;
mod quote;
pub mod record;
pub mod seam;
pub mod template;
pub mod text;
pub mod time;
pub mod trace;
