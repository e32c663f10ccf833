//! The threads that serve network connections.
//!
//! They are separate from the threads that run queries. Those can be busy, or blocked on a
//! download, for so long that a peer would take the connection for dead.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::RemoteHandle;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

/// A forked child inherits its parent's runtime but none of the threads, so each process starts its own.
pub fn runtime() -> &'static Handle {
    static RUNTIMES: Mutex<BTreeMap<u32, &Runtime>> = Mutex::new(BTreeMap::new());
    let start = || {
        let runtime = Builder::new_multi_thread().thread_name("klogq-network").enable_all().build();
        &*Box::leak(Box::new(runtime.expect("threads can be started")))
    };
    RUNTIMES.lock().entry(std::process::id()).or_insert_with(start).handle()
}

/// Runs `work` on `runtime`. Dropping the returned handle cancels it.
pub fn run_on<T: Send + 'static>(runtime: &Handle, work: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
    let (task, result) = work.remote_handle();
    runtime.spawn(task);
    result
}

/// Runs `request` on the network threads and waits for it. It may be called from any thread.
pub fn block_on<T: Send + 'static>(request: impl Future<Output = T> + Send + 'static) -> T {
    futures::executor::block_on(run_on(runtime(), request))
}
