//! Telling a URL from a path, and showing it safely.

use std::path::Path;

pub fn is_url(name: &Path) -> bool {
    name.to_str().is_some_and(|name| {
        ["s3://", "gs://", "az://", "http://", "https://"].iter().any(|scheme| name.starts_with(scheme))
    })
}

/// An input's name for messages and tables, without any password or signature that a URL has.
pub fn display(name: &Path) -> String {
    match name.to_str().filter(|name| name.starts_with("http")).and_then(|name| url::Url::parse(name).ok()) {
        Some(url) if is_url(name) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        _ if is_url(name) && name.to_string_lossy().starts_with("http") => {
            name.to_string_lossy().split(['?', '@']).next().unwrap_or_default().to_owned()
        }
        _ => name.to_string_lossy().into_owned(),
    }
}
