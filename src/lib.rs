//! SQL for Kubernetes control-plane logs.

#![allow(dead_code, unused_imports, reason = "the layers above are not there yet")]

mod error;
mod functions;
mod input;
mod klog;
mod limits;
mod monitor;
mod read;
mod scan;
mod tables;
mod wrapper;

pub use self::error::{Error, Result};
pub use self::monitor::Notice;
