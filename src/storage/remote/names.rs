//! Telling a URL from a path, and showing it safely.

use std::path::Path;

use url::Url;

use crate::error::{Error, Result, without_logins};

pub fn is_url(name: &Path) -> bool {
    name.to_str().is_some_and(|name| {
        ["s3://", "gs://", "az://", "http://", "https://"].iter().any(|scheme| name.starts_with(scheme))
    })
}

/// An input's name for messages and tables, without any password or signature that a URL has.
pub fn display(name: &Path) -> String {
    let text = name.to_string_lossy();
    if !(is_url(name) && text.starts_with("http")) {
        return without_logins(&text).into_owned();
    }
    let without_login = without_logins(&text.replace(' ', "%20")).replacen("://***@", "://", 1);
    match Url::parse(&without_login) {
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => without_login.split('?').next().unwrap_or_default().to_owned(),
    }
}

/// Fails for a URL in which a parser would take a part of the password for the host, the port or the path.
pub fn check_login(name: &Path) -> Result<()> {
    let text = name.to_string_lossy().replace(' ', "%20");
    let has_login = without_logins(&text).contains("://***@");
    if has_login
        && text
            .rsplit_once('@')
            .is_some_and(|(start, _)| start.splitn(3, '/').last().is_some_and(|login| login.contains(['/', '?', '#'])))
    {
        let advice = "in a password write / as %2F, ? as %3F and # as %23, and in a path write @ as %40";
        return Err(Error::usage(format!("{}: the URL is ambiguous; {advice}", display(name))));
    }
    Ok(())
}
