//! Removes compression and converts text to UTF-8. Both are recognised by a file's first bytes,
//! and never by its name.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::failure::FailedReader;
use super::region::HEAD_BYTES;
use crate::limits::ARCHIVE_DEPTH_MAX;

pub type Reader = Box<dyn Read + Send>;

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

    fn decoder(self, stored: BufReader<Reader>) -> io::Result<Decoder> {
        Ok(match self {
            Self::Gzip => Decoder::Gzip(flate2::bufread::GzDecoder::new(stored)),
            Self::Xz => Decoder::Xz(liblzma::bufread::XzDecoder::new(stored)),
            Self::Bzip2 => Decoder::Bzip2(bzip2::bufread::BzDecoder::new(stored)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(stored)?.single_frame();
                decoder.window_log_max(ZSTD_WINDOW_LOG_MAX)?;
                Decoder::Zstd(decoder)
            }
        })
    }
}

/// Decodes one member of a compressed file, and leaves what follows it unread.
enum Decoder {
    Gzip(flate2::bufread::GzDecoder<BufReader<Reader>>),
    Zstd(zstd::Decoder<'static, BufReader<Reader>>),
    Xz(liblzma::bufread::XzDecoder<BufReader<Reader>>),
    Bzip2(bzip2::bufread::BzDecoder<BufReader<Reader>>),
}

impl Decoder {
    fn reader(&mut self) -> &mut dyn Read {
        match self {
            Self::Gzip(decoder) => decoder,
            Self::Zstd(decoder) => decoder,
            Self::Xz(decoder) => decoder,
            Self::Bzip2(decoder) => decoder,
        }
    }

    fn rest(self) -> BufReader<Reader> {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Zstd(decoder) => decoder.finish(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
        }
    }
}

/// Reads members that were joined with `cat`, and passes over zeros after each. macOS' tar pads what
/// it writes with them, and the crates' own readers of several members take that for damage.
struct Members {
    compression: Compression,
    /// `None` after the last member.
    decoder: Option<Decoder>,
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let count = decoder.reader().read(buffer)?;
            let Some(ended) = self.decoder.take_if(|_| count == 0 && !buffer.is_empty()) else { return Ok(count) };
            let mut rest = ended.rest();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                rest.consume(zeros);
            }
            if !rest.buffer().is_empty() {
                self.decoder = Some(self.compression.decoder(rest)?);
            }
        }
        Ok(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Archive {
    Tar,
    Zip,
}

impl Archive {
    /// Recognises an archive from its first bytes after decompression.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            _ => matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")).then_some(Self::Tar),
        }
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
        let (head, whole) = peek(reader, HEAD_BYTES);
        let Some(compression) = Compression::of(&head) else { return (head, whole) };
        reader = match compression.decoder(BufReader::with_capacity(BUFFER_BYTES, whole)) {
            Ok(decoder) => Box::new(Members { compression, decoder: Some(decoder) }),
            Err(error) => Box::new(FailedReader::new(error)),
        };
    }
    let error = io::Error::other(format!("compressed more than the limit of {ARCHIVE_DEPTH_MAX} times"));
    (Vec::new(), Box::new(FailedReader::new(error)))
}

/// The text of a file. If a byte-order mark says that it is UTF-16, it is converted to UTF-8.
pub fn text(stored: Reader) -> Reader {
    let (head, reader) = unpacked(stored);
    if Archive::of(&head).is_some() {
        // Only a listed remote object gets here, since it was not fetched to see what it is.
        let message = "it is an archive, but its name does not say so; give its URL as an input of its own";
        return Box::new(FailedReader::new(io::Error::other(message)));
    }
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader))
}

/// Returns the first `count` bytes, and a reader that starts from the beginning again. If reading them
/// fails, that reader meets the error at the same place.
fn peek(mut reader: Reader, count: usize) -> (Vec<u8>, Reader) {
    let mut head = Vec::with_capacity(count);
    if let Err(error) = reader.by_ref().take(count as u64).read_to_end(&mut head) {
        reader = Box::new(FailedReader::new(error));
    }
    (head.clone(), Box::new(Cursor::new(head).chain(reader)))
}
