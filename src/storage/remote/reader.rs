//! Streaming one object, and resuming where a broken connection stopped.
//!
//! object_store resumes a download too, but only if the server sent an ETag, and only within the
//! retry budget of the first request, which ends after a minute. A large log takes longer than
//! that to read. It also does not notice a server that falls silent. This covers those cases.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use chrono::{DateTime, Utc};
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use object_store::{GetOptions, GetRange, ObjectStore};
use tokio::time::timeout;

use super::object::Object;
use super::replies::{ONLY_GROWS, SILENCE_MAX, UNDELIMITED_SIZE, UNKNOWN_SIZE};
use super::store::CHANGED;
use crate::storage::failure::fatal;

/// How many pieces of the body, of some tens of kilobytes, may wait for the scan.
const PIECES_AHEAD: usize = 16;
/// How many times in a row a download is resumed without receiving any bytes.
const RESUMPTIONS_MAX: u32 = 4;

pub struct ObjectReader {
    /// An empty piece marks the end.
    pieces: mpsc::Receiver<io::Result<Bytes>>,
    piece: Bytes,
    has_ended: bool,
}

impl Object {
    /// Starts to fetch the object, which was `bytes` long, in the background.
    pub fn reader(&self, bytes: u64) -> io::Result<ObjectReader> {
        let (object, store, (sender, pieces)) = (self.clone(), self.bucket.store()?, mpsc::channel(PIECES_AHEAD));
        crate::network::runtime().spawn(Download { object, store, bytes, offset: 0, modified: None, sender }.run());
        Ok(ObjectReader { pieces, piece: Bytes::new(), has_ended: false })
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() && !self.has_ended {
            self.piece =
                futures::executor::block_on(self.pieces.next()).ok_or_else(|| fatal("the download ended early"))??;
            self.has_ended = self.piece.is_empty();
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
        let end = self.download().await.map(|()| Bytes::new());
        // Sending fails only if the scan has been dropped, and then the outcome is of no use.
        let _ = self.sender.send(end).await;
    }

    async fn download(&mut self) -> io::Result<()> {
        let mut failures = 0;
        while self.offset < self.bytes && !self.sender.is_closed() {
            let before = self.offset;
            let Some(broken) = self.request().await? else { break };
            failures = if self.offset > before { 0 } else { failures + 1 };
            if failures > RESUMPTIONS_MAX {
                return Err(broken);
            }
        }
        Ok(())
    }

    /// Requests the rest of the object. If the body breaks off, it returns that error as `Some`, since
    /// another request may succeed.
    async fn request(&mut self) -> io::Result<Option<io::Error>> {
        let silent = || fatal(format!("the server sent nothing for {} s", SILENCE_MAX.as_secs()));
        let options =
            GetOptions { range: (self.offset > 0).then_some(GetRange::Offset(self.offset)), ..self.object.pinned() };
        let response = self.store.get_opts(&self.object.path()?, options).await;
        let response = response.map_err(|error| self.object.bucket.explain(&error))?;
        let (tag, size) = (response.meta.e_tag.as_deref(), response.meta.size);
        let is_sized = !matches!(size, UNKNOWN_SIZE | UNDELIMITED_SIZE);
        let may_be_shorter = size == UNKNOWN_SIZE;
        let only_grows = tag == Some(ONLY_GROWS);
        if !self.object.has_version(tag) || is_sized && (size < self.bytes || size > self.bytes && !only_grows) {
            return Err(fatal(CHANGED));
        }
        let modified = Some(response.meta.last_modified).filter(|time| time.timestamp() > 0);
        match (self.offset, tag.and(self.object.e_tag.as_ref()), self.modified) {
            (0, ..) => self.modified = modified,
            (_, None, None) => {
                return Err(fatal("the download broke, and the server gives no version to resume it on"));
            }
            (_, None, first) if first != modified => return Err(fatal(CHANGED)),
            _ => {}
        }
        let mut body = response.into_stream();
        let broken = loop {
            match timeout(SILENCE_MAX, body.next()).await {
                Ok(Some(Ok(mut piece))) => {
                    if only_grows {
                        piece.truncate(self.bytes.saturating_sub(self.offset).try_into().unwrap_or(usize::MAX));
                    }
                    self.offset += piece.len() as u64;
                    if !piece.is_empty() && self.sender.send(Ok(piece)).await.is_err() {
                        return Ok(None);
                    }
                }
                Ok(Some(Err(error))) => break self.object.bucket.explain(&error),
                Ok(None) if self.offset < self.bytes && !may_be_shorter => break fatal("the download ended early"),
                Ok(None) => return Ok(None),
                Err(_) => break silent(),
            }
        };
        // A reply of no stated size may have been unpacked on the way, so its offsets are not the object's.
        if is_sized { Ok(Some(broken)) } else { Err(broken) }
    }
}
