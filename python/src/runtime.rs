//! Running klogq's work without the GIL, so that Ctrl-C stops it and its errors become exceptions.

use std::io;
use std::num::NonZero;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use klogq::ErrorKind;
use pyo3::import_exception;
use pyo3::prelude::*;
use tokio::sync::oneshot;

import_exception!(klogq._errors, Error);
import_exception!(klogq._errors, InputError);
import_exception!(klogq._errors, OutOfMemoryError);
import_exception!(klogq._errors, QueryError);
import_exception!(klogq._errors, UsageError);

/// Planning is recursive, so deeply nested SQL needs a large stack. Only the part that is touched takes memory.
const STACK_BYTES: usize = 256 << 20;
const SIGNALS_EVERY: Duration = Duration::from_millis(50);

/// The threads of one session. They are not shared, so a session that is opened after a fork has its own.
pub struct Runtime {
    threads: Option<tokio::runtime::Runtime>,
    /// A child of this process has none of the threads.
    process: u32,
}

impl Runtime {
    pub fn new(threads: Option<NonZero<usize>>) -> io::Result<Self> {
        let threads = threads.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let threads = builder.worker_threads(threads).thread_stack_size(STACK_BYTES / 8).enable_all().build()?;
        Ok(Self { threads: Some(threads), process: std::process::id() })
    }

    /// Runs `work` on a thread of its own. This thread waits, and lets Python handle signals meanwhile.
    pub fn run<T: Send>(&self, python: Python<'_>, work: impl AsyncFnOnce() -> klogq::Result<T> + Send) -> PyResult<T> {
        let Some(runtime) = self.threads.as_ref().filter(|_| self.process == std::process::id()) else {
            return Err(UsageError::new_err("these logs were opened before a fork; open them again in this process"));
        };
        python.detach(|| {
            std::thread::scope(|scope| {
                // Leaving this closure drops the sender, which cancels the work.
                let (_is_wanted, cancelled) = oneshot::channel::<()>();
                let (sender, outcome) = mpsc::channel();
                let until_cancelled = async move || {
                    tokio::select! {
                        outcome = work() => drop(sender.send(outcome)),
                        _ = cancelled => {}
                    }
                };
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                thread.spawn_scoped(scope, || runtime.block_on(until_cancelled()))?;
                loop {
                    match outcome.recv_timeout(SIGNALS_EVERY) {
                        Ok(outcome) => return outcome.map_err(exception),
                        Err(RecvTimeoutError::Timeout) => Python::attach(|python| python.check_signals())?,
                        Err(RecvTimeoutError::Disconnected) => return Err(Error::new_err("the work panicked")),
                    }
                }
            })
        })
    }
}

impl Drop for Runtime {
    /// An interrupted query may have left a read that waits for long, and the caller holds the GIL.
    fn drop(&mut self) {
        match self.threads.take() {
            Some(threads) if self.process == std::process::id() => threads.shutdown_background(),
            inherited => std::mem::forget(inherited),
        }
    }
}

pub fn exception(error: klogq::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Usage => UsageError::new_err(message),
        ErrorKind::Query => QueryError::new_err(message),
        ErrorKind::Io => InputError::new_err(message),
        ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
        _ => Error::new_err(message),
    }
}
