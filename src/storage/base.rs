//! The directory that relative paths start from.
//!
//! It is fixed when a session opens, so a program that later changes its directory still reads the same logs.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};

#[derive(Debug, Default)]
pub struct Base(PathBuf);

impl Base {
    pub fn current() -> Self {
        Self(std::env::current_dir().unwrap_or_default())
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        // An empty path names nothing, and must not become the directory itself.
        if path.as_os_str().is_empty() { PathBuf::new() } else { self.0.join(path) }
    }

    /// The paths that match `pattern`. They are relative if the pattern is.
    pub fn expand_glob(&self, pattern: &Path) -> Result<Vec<PathBuf>> {
        let Some(text) = pattern.to_str().filter(|text| text.contains(['*', '?', '['])) else {
            return fs::metadata(self.resolve(pattern)).about(pattern.display()).map(|_| vec![pattern.to_owned()]);
        };
        let start = if pattern.is_relative() { &self.0 } else { Path::new("") };
        let whole = Path::new(&glob::Pattern::escape(&start.to_string_lossy())).join(text);
        let paths = glob::glob(&whole.to_string_lossy())
            .map_err(|error| Error::new(format!("{text}: no such file, and not a valid pattern: {}", error.msg)))?;
        let paths = paths.map(|path| path.unwrap_or_else(|error| error.path().to_owned()));
        let paths: Vec<_> = paths.map(|path| path.strip_prefix(start).unwrap_or(&path).to_owned()).collect();
        if paths.is_empty() { Err(Error::new(format!("{text}: no file matches"))) } else { Ok(paths) }
    }
}
