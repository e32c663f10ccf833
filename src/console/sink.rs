//! Where output goes: standard output, a pager, or a file that appears only when it is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempPath;

use crate::error::{Context, Result};
use crate::output::style::Paint;

pub struct Sink {
    name: String,
    writer: BufWriter<Box<dyn Write + Send>>,
    is_terminal: bool,
    then: Then,
}

/// What is left to do once everything has been written.
enum Then {
    Nothing,
    Rename(Draft),
    Await(Child),
}

/// A file that is written under a temporary name. If it is dropped, any earlier file stays as it was.
#[derive(Debug)]
pub struct Draft {
    name: String,
    temporary: TempPath,
    target: PathBuf,
}

impl Draft {
    pub fn publish(self) -> Result<()> {
        self.temporary.persist(self.target).map_err(|error| error.error).about(&self.name)
    }
}

impl Sink {
    fn new(name: impl ToString, writer: impl Write + Send + 'static, then: Then) -> Self {
        Self {
            name: name.to_string(),
            writer: BufWriter::with_capacity(64 << 10, Box::new(writer)),
            is_terminal: false,
            then,
        }
    }

    /// Writes to a copy of the descriptor, because Rust's own handle flushes every line and ignores
    /// a closed standard output.
    pub fn stdout() -> Result<Self> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().about("standard output")?);
        let is_terminal = file.is_terminal();
        let mut sink = Self::new("standard output", file, Then::Nothing);
        sink.is_terminal = is_terminal;
        Ok(sink)
    }

    /// `$PAGER`, or `less`.
    pub fn pager() -> Result<Self> {
        let command =
            std::env::var("PAGER").ok().filter(|pager| !pager.is_empty()).unwrap_or_else(|| "less -RSFX".to_owned());
        let mut child = Command::new("sh").args(["-c", &command]).stdin(Stdio::piped()).spawn().about(&command)?;
        let input = child.stdin.take().expect("its input is piped");
        Ok(Self::new(command, input, Then::Await(child)))
    }

    pub fn file(path: &Path) -> Result<Self> {
        let name = path.display();
        let existing = fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) || path.starts_with("/dev") {
            return Self::append(path);
        }
        // If the path is a symbolic link, the file that it points to is replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).about(&name)?;
        let directory = target.parent().unwrap_or(Path::new("."));
        fs::metadata(directory).about(&name)?;
        let permissions = existing.map_or_else(|| Permissions::from_mode(0o666), |metadata| metadata.permissions());
        let temporary = tempfile::Builder::new().prefix(".klogq-").permissions(permissions).tempfile_in(directory);
        let (file, temporary) = temporary.map_err(|error| io::Error::from(error.kind())).about(&name)?.into_parts();
        Ok(Self::new(&name, file, Then::Rename(Draft { name: name.to_string(), temporary, target })))
    }

    /// Writes on at the end of `draft`.
    pub fn resume(draft: Draft) -> Result<Self> {
        let file = File::options().append(true).open(&draft.temporary).about(&draft.name)?;
        Ok(Self::new(draft.name.clone(), file, Then::Rename(draft)))
    }

    pub fn append(path: &Path) -> Result<Self> {
        Ok(Self::new(path.display(), File::options().append(true).open(path).about(path.display())?, Then::Nothing))
    }

    /// Whether it might appear on the screen, even by way of a pipe, and so collide with a progress bar.
    pub fn is_seen(&self) -> bool {
        !matches!(self.then, Then::Rename(..))
    }

    /// Whether a terminal will show it, directly or through a pager.
    pub fn reaches_terminal(&self) -> bool {
        self.is_terminal || matches!(self.then, Then::Await(_))
    }

    pub fn paint(&self) -> Paint {
        if self.is_terminal { Paint::of(&io::stdout()) } else { Paint::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The width to fit, if a terminal shows it as it comes.
    pub fn width(&self) -> Option<usize> {
        let width = || terminal_size::terminal_size_of(io::stdout()).map_or(80, |(width, _)| width.0.into());
        self.is_terminal.then(width)
    }

    pub fn writer(&mut self) -> &mut (dyn Write + Send) {
        &mut self.writer
    }

    /// Writes all of `text`, and finishes.
    pub fn put(mut self, text: &str) -> Result<()> {
        self.writer.write_all(text.as_bytes()).about(&self.name)?;
        self.finish()
    }

    /// Puts a file in place. If the sink is dropped instead, any earlier file stays as it was.
    pub fn finish(self) -> Result<()> {
        self.pause()?.map_or(Ok(()), Draft::publish)
    }

    /// Like [`Self::finish`], but it returns a file without putting it in place.
    pub fn pause(mut self) -> Result<Option<Draft>> {
        self.writer.flush().about(&self.name)?;
        match std::mem::replace(&mut self.then, Then::Nothing) {
            Then::Rename(draft) => Ok(Some(draft)),
            other => {
                self.then = other;
                Ok(None)
            }
        }
    }
}

impl Drop for Sink {
    /// Waits for a pager, which has the terminal until the user quits it.
    fn drop(&mut self) {
        if let Then::Await(child) = &mut self.then {
            self.writer = BufWriter::new(Box::new(io::sink()));
            let _ = child.wait();
        }
    }
}
