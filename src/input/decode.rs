//! Compression and text encodings, recognised by their first bytes and never by a name.

use std::io::{self, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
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

    /// Each of these goes on through concatenated members, as the command-line tools do.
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

/// Whether the stored bytes are not the text itself.
pub fn is_encoded(head: &[u8]) -> bool {
    is_compressed(head) || utf_16(head).is_some() || ends_lines_with_cr(head)
}

/// The bytes with all compression removed, and the first of them. A fault in the data is left
/// for the reader to meet, after whatever came before it.
pub fn unpacked(mut reader: Reader) -> (Vec<u8>, Reader) {
    for _ in 0..=ARCHIVE_DEPTH_MAX {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        let rest: Reader = match reader.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head) {
            Ok(_) => reader,
            Err(error) => Box::new(Failed(Some(error))),
        };
        let whole = Box::new(Cursor::new(head.clone()).chain(rest));
        match Compression::of(&head) {
            Some(compression) => {
                reader = compression.reader(whole).unwrap_or_else(|error| Box::new(Failed(Some(error))))
            }
            None => return (head, whole),
        }
    }
    let error = io::Error::other(format!("compressed more than the limit of {ARCHIVE_DEPTH_MAX} times"));
    (Vec::new(), Box::new(Failed(Some(error))))
}

/// The text of a file, in UTF-8 if it was UTF-16.
pub fn text(stored: Reader) -> Reader {
    let (head, reader) = unpacked(stored);
    if super::archive::Kind::of(&head).is_some() {
        // Only a listed remote object gets here: it was not fetched to see what it is.
        return Box::new(Failed(Some(io::Error::other(
            "it is an archive with no archive's name; name its URL by itself",
        ))));
    }
    match utf_16(&head) {
        Some(encoding) => {
            Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(reader))
        }
        None if ends_lines_with_cr(&head) => Box::new(CarriageReturns(reader)),
        None => reader,
    }
}

/// As the old Mac OS did, and some copies from a terminal do.
fn ends_lines_with_cr(head: &[u8]) -> bool {
    !head.contains(&b'\n') && head.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'))
}

struct CarriageReturns(Reader);

impl Read for CarriageReturns {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        buffer[..count].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(count)
    }
}

/// What to say of text that has UTF-16 in it, although it does not start so.
pub fn undecoded_part(text: &[u8]) -> Option<String> {
    let starts_utf_16 = |nul: usize| nul > 0 && text[nul - 1].is_ascii() && utf_16(&text[nul - 1..]).is_some();
    let note = "part of it is UTF-16, as `>>` in PowerShell appends, and is not decoded; split it there";
    memchr::memchr_iter(0, text).any(starts_utf_16).then(|| note.to_owned())
}

/// By the byte-order mark, or by ASCII with a NUL in every other place.
fn utf_16(head: &[u8]) -> Option<&'static Encoding> {
    let alternates = |ascii_at: usize| {
        let is_ascii = |pair: &[u8; 2]| pair[ascii_at].is_ascii() && pair[ascii_at] != 0 && pair[1 - ascii_at] == 0;
        head.get(..32).is_some_and(|start| start.as_chunks().0.iter().all(is_ascii))
    };
    if head.starts_with(&[0xff, 0xfe]) || alternates(0) {
        Some(UTF_16LE)
    } else {
        (head.starts_with(&[0xfe, 0xff]) || alternates(1)).then_some(UTF_16BE)
    }
}

/// A reader that has only an error to give.
struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
