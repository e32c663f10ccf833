//! `klogq._native`, which passes calls from Python to the public API of the klogq crate.
//!
//! The package in `python/klogq` has the interface that users see, and `_native.pyi` the types of this module.

mod rows;
mod runtime;
mod session;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::rows::Rows;
    use crate::runtime::exception;
    #[pymodule_export]
    use crate::session::Session;
    use crate::session::{Listed, listing};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `klogq` command, and returns its exit status.
    #[pyfunction]
    fn main(python: Python<'_>, arguments: Vec<OsString>) -> u8 {
        python.detach(|| klogq::main_with(arguments))
    }

    #[pyfunction]
    fn saved_queries(directories: Vec<PathBuf>) -> PyResult<Vec<Listed>> {
        klogq::Library::open(directories).map(|library| listing(&library)).map_err(exception)
    }
}
