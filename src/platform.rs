//! The calls that differ between operating systems, each with a portable way beside it.

use std::io;
use std::path::Path;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// Swaps two directories in one step. After an error both are as they were.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub fn exchange(left: &Path, right: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, left, CWD, right, RenameFlags::EXCHANGE)?)
}

/// The caller then moves the files one by one, as it does on a file system that cannot swap.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The memory of the container on Linux, and otherwise that of the machine. It is 0 if it is not known.
pub fn memory_bytes() -> u64 {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
}

/// Lets the process open as many files as the system allows.
#[cfg(feature = "cli")]
pub fn raise_limit_on_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    /// macOS gives its hard limit as infinite, but refuses a soft limit above this.
    const PORTABLE_MAX: u64 = 10_240;

    let limit = getrlimit(Resource::Nofile);
    let portable = limit.current.map(|current| current.max(PORTABLE_MAX));
    // With the limit as it was, only a very large spill would fail, and it would say why.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .or_else(|_| setrlimit(Resource::Nofile, Rlimit { current: portable, ..limit }));
}
