//! SQL for Kubernetes control-plane logs.

#![allow(dead_code, unused_imports, reason = "the layers above are not there yet")]

mod klog;
mod limits;
mod wrapper;
