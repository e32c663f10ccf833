//! Removes compression and converts text to UTF-8. Both are recognised by a file's first bytes,
//! and never by its name.

use std::io::{self, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::location::HEAD_BYTES;
use crate::limits::ARCHIVE_DEPTH_MAX;

type Reader = Box<dyn Read + Send>;

const BUFFER_BYTES: usize = 128 << 10;
/// What `zstd --long=31` needs.
const ZSTD_WINDOW_LOG_MAX: u32 = 31;

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // pzstd starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Each of these decoders continues through concatenated members, as the command-line tools do.
    fn reader(self, stored: Reader) -> io::Result<Reader> {
        let stored = BufReader::with_capacity(BUFFER_BYTES, stored);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(stored)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG_MAX)?;
                Box::new(decoder)
            }
        })
    }
}

pub fn is_compressed(head: &[u8]) -> bool {
    Compression::of(head).is_some()
}

/// Whether the stored bytes must be decoded to give UTF-8 text.
pub fn is_encoded(head: &[u8]) -> bool {
    is_compressed(head) || Encoding::for_bom(head).is_some_and(|(encoding, _)| encoding != UTF_8)
}

/// The size that a zstd frame declares for its content. The other formats state none at their start.
pub fn declared_size(head: &[u8]) -> Option<u64> {
    zstd::zstd_safe::get_frame_content_size(head).ok()?
}

/// The most that `bytes` of compressed data with this start can unpack to.
pub fn unpacked_size_max(head: &[u8], bytes: u64) -> u64 {
    const DEFLATE_RATIO_MAX: u64 = 1032;
    let mut inner = Vec::new();
    // The head is only the start of the data, so decoding it ends in an error.
    let _ = flate2::bufread::GzDecoder::new(head).take(8).read_to_end(&mut inner);
    let is_one_gzip_layer = inner.len() == 8 && !is_compressed(&inner);
    if is_one_gzip_layer { bytes.saturating_mul(DEFLATE_RATIO_MAX) } else { u64::MAX }
}

/// Removes all layers of compression. Returns the first bytes, and a reader of all the bytes. If
/// the data is damaged, the reader returns what precedes the damage and then the error.
pub fn unpacked(mut reader: Reader) -> (Vec<u8>, Reader) {
    for _ in 0..=ARCHIVE_DEPTH_MAX {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        let rest: Reader = match reader.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head) {
            Ok(_) => reader,
            Err(error) => Box::new(FailedReader::new(error)),
        };
        let whole = Box::new(Cursor::new(head.clone()).chain(rest));
        match Compression::of(&head) {
            Some(compression) => {
                reader = compression.reader(whole).unwrap_or_else(|error| Box::new(FailedReader::new(error)))
            }
            None => return (head, whole),
        }
    }
    let error = io::Error::other(format!("compressed more than the limit of {ARCHIVE_DEPTH_MAX} times"));
    (Vec::new(), Box::new(FailedReader::new(error)))
}

/// The text of a file. If a byte-order mark says that it is UTF-16, it is converted to UTF-8.
pub fn text(stored: Reader) -> Reader {
    let (head, reader) = unpacked(stored);
    if super::archive::Kind::of(&head).is_some() {
        // Only a listed remote object gets here, since it was not fetched to see what it is.
        let message = "it is an archive, but its name does not say so; give its URL as an input of its own";
        return Box::new(FailedReader::new(io::Error::other(message)));
    }
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader))
}

/// A reader that returns one error, and then nothing.
pub struct FailedReader(Option<io::Error>);

impl FailedReader {
    pub fn new(error: io::Error) -> Self {
        Self(Some(error))
    }
}

impl Read for FailedReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
