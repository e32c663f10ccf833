//! The calls that differ between operating systems, each with a portable way beside it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// klogq's directory in the one that an XDG variable names. `default` is its place in the user's home.
pub fn user_directory(variable: &str, default: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let in_home = || std::env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(default));
    Some(named.or_else(in_home)?.join("klogq"))
}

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

/// Returns the memory that has been freed to the system. The allocator would otherwise keep much of it for later.
pub fn release_memory() {
    #[cfg(feature = "cli")]
    mimalloc::collect(true);
}

/// The results of two pieces of work, which are done at the same time if the caller's runtime has threads for both.
pub fn side_by_side<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    if threads() == 1 {
        return (one(), other());
    }
    std::thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        (one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), other)
    })
}

fn threads() -> usize {
    tokio::runtime::Handle::try_current().map_or(1, |runtime| runtime.metrics().num_workers())
}

/// The result of `work` for each item, in order. It uses as many threads as the caller's runtime has, or `threads_min`.
pub fn on_threads<T: Sync, R: Send>(items: &[T], threads_min: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        indexes.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads().max(threads_min).min(items.len())).map(|_| scope.spawn(take)).collect();
        let mut results = take();
        for thread in others {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
