//! The library's error type.

use std::fmt;
use std::io;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed, in words for the user: the message names the file or the place in the
/// SQL, and the cause.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Failed,
    /// The command line is wrong.
    Usage,
    /// The reader of the output went away, which is no fault.
    ClosedPipe,
    Interrupted,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Failed }
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: Kind::Usage }
    }

    pub(crate) fn interrupted() -> Self {
        Self { message: "interrupted".into(), kind: Kind::Interrupted }
    }

    /// A failure to read or write `name`.
    pub(crate) fn io(name: impl fmt::Display, error: &io::Error) -> Self {
        let kind = if error.kind() == io::ErrorKind::BrokenPipe { Kind::ClosedPipe } else { Kind::Failed };
        Self { message: format!("{name}: {}", describe(error)), kind }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// For a task that panicked or was cancelled.
pub(crate) fn lost(task: tokio::task::JoinError) -> Error {
    Error::new(task.to_string())
}

/// An I/O error without its `(os error 2)`.
pub(crate) fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error ").next().unwrap_or(&text).to_owned()
}

/// Names the file in an I/O result.
pub(crate) trait Context<T> {
    fn about(self, name: impl fmt::Display) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn about(self, name: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::io(name, &error))
    }
}
