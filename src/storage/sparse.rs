//! Reads a file with holes from a pax archive, which the tar crate gives only as it is stored.
//!
//! bsdtar and `tar --format=posix --sparse` store such a file under a made-up name, without its holes. A map
//! gives the offset and length of each piece. It is among the pax records or, from version 1.0, before the pieces.

use std::io::{self, Read};

/// A map with more numbers than this is not believed.
const NUMBERS_MAX: u64 = 1 << 22;
const BLOCK_BYTES: u64 = 512;

#[derive(Debug, Default)]
pub struct Sparse {
    pub name: Option<String>,
    /// The size with the holes.
    pub bytes: u64,
    /// The offset and the length of each piece, in turn.
    map: Vec<u64>,
}

impl Sparse {
    /// Returns `None` for an ordinary member. Otherwise `entry` is left at its first piece.
    pub fn of(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<Option<Self>> {
        let (mut sparse, mut has_map_in_data) = (None::<Self>, false);
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let Some(key) = record.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let (sparse, value) = (sparse.get_or_insert_default(), String::from_utf8_lossy(record.value_bytes()));
            match key {
                b"name" => sparse.name = Some(value.into_owned()),
                b"size" | b"realsize" => sparse.bytes = number(&value)?,
                b"map" | b"offset" | b"numbytes" => {
                    sparse.map.extend(value.split(',').map(number).collect::<io::Result<Vec<_>>>()?);
                }
                _ => has_map_in_data |= key == b"major" && value == "1",
            }
        }
        if let Some(sparse) = sparse.as_mut().filter(|_| has_map_in_data) {
            sparse.map = read_map(entry)?;
        }
        Ok(sparse)
    }

    /// The whole file, given a reader of its pieces.
    pub fn with_holes(self, pieces: impl Read) -> impl Read {
        WithHoles { sparse: self, pieces, next: 0, position: 0 }
    }
}

fn number(text: &str) -> io::Result<u64> {
    text.parse().map_err(|_| io::Error::other("the map of a sparse member is damaged"))
}

/// Reads the number of pieces and then the map, one number on each line, and the padding after them.
fn read_map(data: &mut impl Read) -> io::Result<Vec<u64>> {
    let (mut numbers, mut unfinished) = (Vec::new(), String::new());
    let is_whole = |numbers: &[u64]| {
        numbers.first().is_some_and(|&count| numbers.len() as u64 / 2 >= count && numbers.len() % 2 == 1)
    };
    while !is_whole(&numbers) {
        let mut block = [0; BLOCK_BYTES as usize];
        data.read_exact(&mut block)?;
        unfinished += &String::from_utf8_lossy(&block);
        let (lines, rest) =
            unfinished.rsplit_once('\n').filter(|_| (numbers.len() as u64) < NUMBERS_MAX).unwrap_or_default();
        numbers.extend(lines.split('\n').map(number).collect::<io::Result<Vec<_>>>()?);
        unfinished = rest.to_owned();
    }
    Ok(numbers.split_off(1))
}

struct WithHoles<R> {
    sparse: Sparse,
    pieces: R,
    /// The place in the map of the first piece that has not been read to its end.
    next: usize,
    position: u64,
}

impl<R: Read> Read for WithHoles<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (start, end) = loop {
            match self.sparse.map.get(self.next..self.next + 2) {
                Some(&[start, length]) if start.saturating_add(length) <= self.position => self.next += 2,
                Some(&[start, length]) => break (start, start.saturating_add(length)),
                _ => break (self.sparse.bytes.max(self.position), self.position),
            }
        };
        let is_in_hole = self.position < start;
        let room = (if is_in_hole { start } else { end } - self.position).min(buffer.len() as u64) as usize;
        let count =
            if is_in_hole { io::repeat(0).read(&mut buffer[..room]) } else { self.pieces.read(&mut buffer[..room]) }?;
        self.position += count as u64;
        Ok(count)
    }
}
