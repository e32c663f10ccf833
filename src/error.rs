//! The library's error type.

use std::borrow::Cow;
use std::fmt;
use std::io;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message for the user that names the file or the place in the SQL, and the cause.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    kind: ErrorKind,
}

/// The classes of [`Error`] that a program may want to handle differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or an argument is invalid.
    Usage,
    /// The SQL, the name of a saved query or a parameter is wrong.
    Query,
    /// A file, a directory or a URL could not be read or written.
    Io,
    /// A query needed more memory than its limit allows.
    OutOfMemory,
    /// The program that was reading the output has closed it.
    ClosedPipe,
    /// The user pressed Ctrl-C.
    Interrupted,
    /// Any other failure.
    Other,
}

impl Error {
    /// Returns the class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { message: without_logins(&message.into()).into_owned(), kind }
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Other, message)
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Usage, message)
    }

    pub(crate) fn query(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Query, message)
    }

    /// A failure to read or write `name`.
    pub(crate) fn io(name: impl fmt::Display, error: &io::Error) -> Self {
        let kind = if error.kind() == io::ErrorKind::BrokenPipe { ErrorKind::ClosedPipe } else { ErrorKind::Io };
        Self::of_kind(kind, format!("{name}: {}", describe(error)))
    }

    /// Says in which file or query the error is.
    pub(crate) fn within(self, name: &str) -> Self {
        if self.kind == ErrorKind::Query || self.kind == ErrorKind::Other {
            Self::of_kind(self.kind, format!("{name}: {}", self.message))
        } else {
            self
        }
    }

    /// Gives the error this kind, unless it already has a more exact one than `Other`.
    pub(crate) fn or_kind(self, kind: ErrorKind) -> Self {
        if self.kind == ErrorKind::Other { Self { kind, ..self } } else { self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Hides the user, the password and the signature of every URL in `text`.
///
/// A URL parser is of no use here. A password may hold a `/`, `?` or `#`, where a parser would end the host.
pub(crate) fn without_logins(text: &str) -> Cow<'_, str> {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let with_port = r"(?<port>(?:localhost|\[[0-9A-Fa-f:.]+\]|[0-9A-Za-z-]*\.[0-9A-Za-z.-]*):[0-9]+/)";
        let pattern = format!(r"://(?:{with_port}|[^ \n/:]*:[^ \n]*@)|(?<key>[?&]sig=)[^ \n&:]+");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    if !text.contains("://") {
        return text.into();
    }
    LOGIN.replace_all(text, |found: &Captures<'_>| match (found.name("port"), found.name("key")) {
        (Some(_), _) => found[0].to_owned(),
        (_, Some(key)) => format!("{}***", key.as_str()),
        _ => "://***@".to_owned(),
    })
}

/// The error for a task that panicked or was cancelled.
pub(crate) fn task_failed(task: tokio::task::JoinError) -> Error {
    Error::new(task.to_string())
}

/// The message of an I/O error, without the trailing `(os error 2)`.
pub(crate) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error ").next().unwrap_or(&text).to_owned()
}

/// Adds the name of the file to an I/O error.
pub(crate) trait Context<T> {
    fn about(self, name: impl fmt::Display) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn about(self, name: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::io(name, &error))
    }
}
