//! Reads a zip member whose size follows its data, as programs that write to a pipe produce it.
//!
//! The zip crate finds such a member only through the directory at the end of the archive, which a
//! cut download has lost. The deflate stream marks its own end, so the member can still be read.

use std::io::{self, BufReader, Read};

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;

use super::region::Region;

const MEMBER_SIGNATURE: &[u8] = b"PK\x03\x04";
const DESCRIPTOR_SIGNATURE: [u8; 4] = *b"PK\x07\x08";
const HAS_DESCRIPTOR: u16 = 1 << 3;
const DEFLATED: u16 = 8;

pub struct Member<'a> {
    pub name: String,
    pub modified: Option<zip::DateTime>,
    pub data: CrcReader<DeflateDecoder<&'a mut BufReader<Region>>>,
}

impl<'a> Member<'a> {
    /// Starts to read the next member, if it is of this kind. Otherwise nothing is consumed.
    pub fn start(archive: &'a mut BufReader<Region>) -> io::Result<Option<Self>> {
        let mut header = Vec::new();
        archive.by_ref().take(30).read_to_end(&mut header)?;
        let field = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
        let is_member = header.len() == 30 && header.starts_with(MEMBER_SIGNATURE);
        if !is_member || field(6) & HAS_DESCRIPTOR == 0 || field(8) != DEFLATED {
            return archive.seek_relative(-(header.len() as i64)).map(|()| None);
        }
        let mut name = vec![0; field(26).into()];
        archive.read_exact(&mut name)?;
        archive.seek_relative(field(28).into())?;
        Ok(Some(Self {
            name: String::from_utf8_lossy(&name).into_owned(),
            modified: zip::DateTime::try_from_msdos(field(12), field(10)).ok(),
            data: CrcReader::new(DeflateDecoder::new(archive)),
        }))
    }

    /// Checks the data, which must have been read to its end, and moves to the next member.
    pub fn finish(self) -> io::Result<()> {
        let checksum = self.data.crc().sum();
        let archive = self.data.into_inner().into_inner();
        let mut next_word = || {
            let mut word = [0; 4];
            archive.read_exact(&mut word).map(|()| word)
        };
        // The descriptor is an optional signature, the checksum, and two sizes of 4 or 8 bytes.
        let first = next_word()?;
        let stored = if first == DESCRIPTOR_SIGNATURE { next_word()? } else { first };
        if u32::from_le_bytes(stored) != checksum {
            return Err(io::Error::other("a member has a wrong checksum"));
        }
        let [.., after_short_sizes] = [next_word()?, next_word()?, next_word()?];
        archive.seek_relative(if after_short_sizes.starts_with(b"PK") { -4 } else { 4 })
    }
}
