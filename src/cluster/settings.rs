//! The settings of a coordinator and of a worker.

#![cfg_attr(
    not(feature = "cluster"),
    expect(dead_code, reason = "the options exist so that they can be refused with a reason")
)]

use std::path::PathBuf;

/// The workers that a session uses.
#[derive(Clone, Debug)]
pub struct Workers {
    /// `HOST:PORT`, or `https://HOST:PORT` for TLS.
    pub addresses: Vec<String>,
    /// The CA certificate to trust for their certificates.
    pub authority: Option<PathBuf>,
}

#[cfg(feature = "cli")]
#[derive(Clone, Debug)]
pub struct WorkerSettings {
    pub listen: String,
    /// The directories and URL prefixes under which it reads.
    pub roots: Vec<PathBuf>,
    /// The worker's own certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// The CA certificate to trust when it calls other workers.
    pub authority: Option<PathBuf>,
    pub instance_credentials: bool,
}
