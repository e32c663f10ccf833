//! Streaming one object, and resuming where a broken connection stopped.
//!
//! object_store resumes a download too, but only if the server sent an ETag, and only within the
//! retry budget of the first request, which ends after a minute. A large log takes longer than
//! that to read. It also does not notice a server that falls silent. This covers those cases.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use chrono::{DateTime, Utc};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use object_store::{GetOptions, GetRange, ObjectStore};
use tokio::time::timeout;

use super::Object;
use super::store::CHANGED;
use crate::input::location::fatal;

/// How many pieces of the body, of some tens of kilobytes, may wait for the scan.
const PIECES_AHEAD: usize = 16;
const SILENCE_MAX: Duration = Duration::from_secs(90);
/// How many times in a row a download is resumed without receiving any bytes.
const RESUMPTIONS_MAX: u32 = 4;

pub struct ObjectReader {
    pieces: mpsc::Receiver<io::Result<Bytes>>,
    piece: Bytes,
    left: u64,
}

impl ObjectReader {
    pub(super) fn start(object: Object, store: Arc<dyn ObjectStore>, bytes: u64) -> Self {
        let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
        crate::network::runtime().spawn(Download { object, store, bytes, offset: 0, modified: None, sender }.run());
        Self { pieces, piece: Bytes::new(), left: bytes }
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() && self.left > 0 {
            self.piece =
                futures::executor::block_on(self.pieces.next()).ok_or_else(|| fatal("the download ended early"))??;
            self.left = self.left.saturating_sub(self.piece.len() as u64);
        }
        let count = self.piece.len().min(buffer.len());
        self.piece.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

struct Download {
    object: Object,
    store: Arc<dyn ObjectStore>,
    bytes: u64,
    offset: u64,
    /// The `Last-Modified` of the first reply, if it had one.
    modified: Option<DateTime<Utc>>,
    sender: mpsc::Sender<io::Result<Bytes>>,
}

impl Download {
    async fn run(mut self) {
        let mut failures = 0;
        while self.offset < self.bytes && !self.sender.is_closed() {
            let before = self.offset;
            let error = match self.request().await {
                Ok(None) => continue,
                Ok(Some(broken)) => {
                    failures = if self.offset > before { 0 } else { failures + 1 };
                    if failures <= RESUMPTIONS_MAX {
                        continue;
                    }
                    broken
                }
                Err(error) => error,
            };
            // Sending fails only if the scan has been dropped, and then the error is of no use.
            let _ = self.sender.send(Err(error)).await;
            return;
        }
    }

    /// Requests the rest of the object. If the body breaks off, it returns that error as `Some`, since
    /// another request may succeed.
    async fn request(&mut self) -> io::Result<Option<io::Error>> {
        let silent = || fatal(format!("the server sent nothing for {} s", SILENCE_MAX.as_secs()));
        let options =
            GetOptions { range: (self.offset > 0).then_some(GetRange::Offset(self.offset)), ..self.object.pinned() };
        let response =
            timeout(SILENCE_MAX, self.store.get_opts(&self.object.path()?, options)).await.map_err(|_| silent())?;
        let response = response.map_err(|error| self.object.bucket.explain(&error))?;
        let tags = response.meta.e_tag.as_ref().zip(self.object.e_tag.as_ref());
        if response.meta.size != self.bytes
            || tags.is_some_and(|(now, then)| now.trim_matches('"') != then.trim_matches('"'))
        {
            return Err(fatal(CHANGED));
        }
        let modified = Some(response.meta.last_modified).filter(|time| time.timestamp() > 0);
        match (self.offset, tags, self.modified) {
            (0, ..) => self.modified = modified,
            (_, None, None) => {
                return Err(fatal("the download broke, and the server gives no version to resume it on"));
            }
            (_, None, first) if first != modified => return Err(fatal(CHANGED)),
            _ => {}
        }
        let mut body = response.into_stream();
        loop {
            match timeout(SILENCE_MAX, body.next()).await {
                Ok(Some(Ok(piece))) => {
                    self.offset += piece.len() as u64;
                    if self.sender.send(Ok(piece)).await.is_err() {
                        return Ok(None);
                    }
                }
                Ok(Some(Err(error))) => return Ok(Some(self.object.bucket.explain(&error))),
                Ok(None) => return Ok((self.offset < self.bytes).then(|| fatal("the download ended early"))),
                Err(_) => return Ok(Some(silent())),
            }
        }
    }
}
