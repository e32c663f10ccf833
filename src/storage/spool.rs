//! Temporary files, for pipes, archive members and other data that must be read more than once.
//!
//! The files have no name, so they are private to the process and are gone after any exit.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::failure::fatal;
use super::region::Region;
use crate::error::describe;
use crate::monitor::Monitor;

const COPY_BYTES: usize = 256 << 10;

/// One file to which copies are appended.
#[derive(Debug)]
pub struct Spool {
    file: Arc<File>,
    length: u64,
    buffer: Vec<u8>,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: Arc::new(tempfile::tempfile().map_err(no_room)?), length: 0, buffer: vec![0; COPY_BYTES] })
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    /// Copies `reader` to its end. Returns what was copied, even if reading then failed.
    pub fn append(&mut self, mut reader: impl Read) -> (Region, io::Result<()>) {
        let start = self.length;
        let outcome = loop {
            match reader.read(&mut self.buffer) {
                Ok(0) => break Ok(()),
                Ok(count) => match (&*self.file).write_all(&self.buffer[..count]) {
                    Ok(()) => self.length += count as u64,
                    Err(error) => break Err(no_room(error)),
                },
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => break Err(error),
            }
        };
        (Region::new(Arc::clone(&self.file), start, self.length - start), outcome)
    }
}

pub fn no_room(error: io::Error) -> io::Error {
    let directory = std::env::temp_dir();
    fatal(format!("cannot keep a copy in {}: {} (TMPDIR sets the place)", directory.display(), describe(&error)))
}

/// Copies a pipe until it ends, or until the user stops waiting.
pub fn pipe(pipe: File, monitor: &Monitor) -> io::Result<Region> {
    let mut spool = Spool::new()?;
    monitor.pipe_opened();
    let (region, outcome) = spool.append(InterruptiblePipe { pipe, is_abandoned: || monitor.is_pipe_abandoned() });
    monitor.pipe_ended();
    outcome.map(|()| region)
}

/// A pipe that ends early once it is abandoned, as by Ctrl-C. It polls, so that it never blocks for long.
pub struct InterruptiblePipe<P, F> {
    pub pipe: P,
    pub is_abandoned: F,
}

impl<P: Read + AsFd, F: Fn() -> bool> Read for InterruptiblePipe<P, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        while !(self.is_abandoned)() {
            if poll(&mut [PollFd::new(&self.pipe.as_fd(), PollFlags::IN)], Some(&TICK))? > 0 {
                match self.pipe.read(buffer) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    read => return read,
                }
            }
        }
        Ok(0)
    }
}
