//! Records that report one kind of thing, read in the wording of every release.
//!
//! Each module has a list of `MARKERS`, one of which is in the text of every record that it
//! accepts, so that a scan can skip the rest.

pub mod allocation;
mod annotations;
pub mod audit;
pub mod audit_fields;
pub mod etcd;
pub mod request;
pub mod sighting;
mod sighting_line;
pub mod timeout;
pub mod webhook;
