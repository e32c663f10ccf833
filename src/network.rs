//! The threads that serve connections. They are apart from those that compute, which may be busy,
//! or waiting for a download, for longer than a peer waits for a sign of life.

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

/// Runs `work` on `runtime`, for as long as the result is wanted.
pub fn run_on<T: Send + 'static>(runtime: &Handle, work: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
    let (task, result) = work.remote_handle();
    runtime.spawn(task);
    result
}

/// Waits for a request from any thread, also from one of another runtime.
pub fn block_on<T: Send + 'static>(request: impl Future<Output = T> + Send + 'static) -> T {
    futures::executor::block_on(run_on(runtime(), request))
}
