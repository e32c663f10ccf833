//! SQL for Kubernetes control-plane logs.
//!
//! A [`Session`] turns files, directories, archives and URLs into typed tables (`lines`, `traces`,
//! `trace_steps`, `allocations` and more) that stream from the input.
//!
//! ```
//! use futures::TryStreamExt;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let log = "fixtures/recorded/v1.34-text-v2/apiserver.log";
//! let session = klogq::Session::open([log], klogq::Options::default()).await?;
//! let stalls: Vec<_> = session.sql("SELECT * FROM episodes WHERE is_stall").await?.try_collect().await?;
//! assert_eq!(stalls.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
//! # Ok(())
//! # }
//! ```
//!
//! Everything runs on the caller's Tokio runtime, with one partition for each of its threads.

mod cli;
#[cfg_attr(not(feature = "cluster"), path = "cluster/disabled.rs")]
mod cluster;
mod console;
mod engine;
mod error;
mod export;
mod functions;
mod input;
mod klog;
mod limits;
mod monitor;
mod network;
mod output;
mod read;
mod repl;
mod report;
mod saved;
mod scan;
mod tables;
mod wrapper;

/// The DataFusion whose types this crate's API uses.
pub use datafusion;

#[doc(hidden)]
pub use self::cli::main;
pub use self::engine::{Options, Session};
pub use self::error::{Error, Result};
pub use self::monitor::Notice;
