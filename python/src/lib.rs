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

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::rows::Rows;
    #[pymodule_export]
    use crate::session::Session;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `klogq` command, and returns its exit status.
    #[pyfunction]
    fn main(python: Python<'_>, arguments: Vec<OsString>) -> u8 {
        python.detach(|| klogq::main_with(arguments))
    }

    /// The name and the description of each saved query.
    #[pyfunction]
    fn saved_queries() -> Vec<(String, String)> {
        klogq::Query::all_saved().map(|query| (query.name().to_owned(), query.description().to_owned())).collect()
    }
}
