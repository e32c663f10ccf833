//! Runs the user's `kubectl`, so that every way of logging in works. It gets arguments, never a shell line.

use std::io::{self, Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::error::describe;
use crate::storage::spool::InterruptiblePipe;

/// How long `kubectl` may go without writing anything.
const PATIENCE: Duration = Duration::from_secs(20);
const MESSAGE_BYTES_MAX: usize = 300;

#[derive(Debug)]
pub struct Kubectl {
    /// `None` if there is no context, as inside a pod.
    pub context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("kubectl is not on the PATH")]
    NotInstalled,
    #[error("there was no answer within {} seconds", PATIENCE.as_secs())]
    Silent,
    /// The last line that it wrote to standard error.
    #[error("kubectl says: {0}")]
    Said(String),
    #[error("{}", describe(.0))]
    Io(#[from] io::Error),
}

/// A `kubectl` that is ended when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Kubectl {
    pub fn output(&self, arguments: &[&str], is_stopped: &dyn Fn() -> bool) -> Result<Vec<u8>, Failure> {
        let mut output = Vec::new();
        self.run(arguments, is_stopped, |bytes| io::Write::write_all(&mut output, bytes))?;
        Ok(output)
    }

    /// Passes the output to `receive` as it comes. It fails if there is none for as long as [`PATIENCE`].
    pub fn run(
        &self,
        arguments: &[&str],
        is_stopped: &dyn Fn() -> bool,
        mut receive: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut errors = tempfile::tempfile()?;
        let (pipe, writer) = io::pipe()?;
        let context = self.context.iter().map(|context| format!("--context={context}"));
        let spawned = Command::new("kubectl")
            .args(context)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(writer)
            .stderr(errors.try_clone()?)
            .spawn();
        let mut running = Running(spawned.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::NotInstalled,
            _ => error.into(),
        })?);
        let heard = std::cell::Cell::new(Instant::now());
        let is_abandoned = || is_stopped() || heard.get().elapsed() > PATIENCE;
        let mut pipe = InterruptiblePipe { pipe, is_abandoned };
        let mut buffer = vec![0; 64 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => receive(&buffer[..count])?,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
            heard.set(Instant::now());
        }
        if is_abandoned() {
            return Err(Failure::Silent);
        }
        let status = running.0.wait()?;
        if status.success() {
            return Ok(());
        }
        let mut said = Vec::new();
        errors.rewind().and_then(|()| errors.read_to_end(&mut said))?;
        Err(Failure::said(&said)
            .unwrap_or_else(|| Failure::Io(io::Error::other(format!("kubectl ended with {status}")))))
    }
}

/// Whether the user has a kuberc, from which `kubectl` fills in any flag that it is not given. Switching
/// the file off is no remedy, since it also says which credential plugins may run.
pub fn has_preferences() -> bool {
    let usual = || Some(std::env::home_dir()?.join(".kube/kuberc"));
    std::env::var_os("KUBERC").map(Into::into).or_else(usual).is_some_and(|path| path.exists())
}

impl Failure {
    /// The last line of `text` that is not blank. The lines before it are of its retries.
    pub fn said(text: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(text);
        let line = text.trim().lines().last()?;
        Some(Self::Said(line[..line.floor_char_boundary(MESSAGE_BYTES_MAX)].trim_end_matches(['.', '?']).to_owned()))
    }

    pub fn says_any(&self, texts: &[&str]) -> bool {
        matches!(self, Self::Said(line) if texts.iter().any(|text| line.contains(text)))
    }

    pub fn is_forbidden(&self) -> bool {
        self.says_any(&["Forbidden", "forbidden"])
    }
}
