//! The threads that serve network connections.
//!
//! They are separate from the threads that run queries. Those can be busy, or blocked on a
//! download, for so long that a peer would take the connection for dead.

use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::RemoteHandle;
use tokio::runtime::{Builder, Handle, Runtime};

pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().thread_name("klogq-network").enable_all().build().expect("threads can be started")
    });
    RUNTIME.handle()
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
