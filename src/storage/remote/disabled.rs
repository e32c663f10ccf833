//! What stands in for buckets and HTTP in a build without the `remote` feature.

mod names;

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::names::{check_login, display, is_url};
use crate::error::{Error, Result};

/// It has no values, so its methods are never called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Object {}

impl Object {
    pub fn reader(&self, _: u64) -> io::Result<io::Empty> {
        match *self {}
    }

    pub fn range(&self, _: Range<u64>) -> io::Result<Vec<u8>> {
        match *self {}
    }
}

pub fn unsupported(url: &str) -> Error {
    Error::usage(format!("{url}: this klogq was built without support for URLs; install it with `--features remote`"))
}

pub struct Listed {
    pub name: String,
    pub object: Result<Object, &'static str>,
    pub bytes: u64,
    pub modified: crate::klog::time::Micros,
}

pub fn list(url: &str, _: bool) -> Result<(Vec<Listed>, bool)> {
    Err(unsupported(&display(url.as_ref())))
}
