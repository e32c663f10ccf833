//! Unpacks tar and zip archives. All members are copied into one temporary file. A member's name is
//! only a label, and is never used as a path.

use std::io::{self, Read};

use super::decode::{self, Archive, Reader};
use super::failure::is_fatal;
use super::region::{HEAD_BYTES, Region};
use super::sparse::Sparse;
use super::spool::Spool;
use super::streamed_zip;
use crate::error::describe;
use crate::klog::time::{Micros, SECOND, Yearless};
use crate::limits::{ARCHIVE_DEPTH_MAX, ARCHIVE_MEMBERS_MAX, UNPACKED_BYTES_MAX};

/// A member, or the archive that is being unpacked.
#[derive(Debug, Default)]
pub struct Unpacked {
    pub name: String,
    /// A link has none, nor has a member that could not be read, or an archive that is being downloaded.
    pub content: Option<Region>,
    pub modified: Micros,
    pub damage: Option<String>,
}

impl Unpacked {
    fn damaged(name: String, damage: String) -> Self {
        Self { name, damage: Some(damage), ..Self::default() }
    }
}

/// The members in `stored`, sorted by name, or `None` if it is not an archive. Damage becomes a member that has
/// no bytes, so that every scan reports it. `measures` may be false if the archive has passed the limits before.
pub fn unpack(archive: &Unpacked, stored: Reader, measures: bool) -> io::Result<Option<Vec<Unpacked>>> {
    let Some((kind, reader)) = open(stored)? else { return Ok(None) };
    let mut unpacker = Unpacker::new(UNPACKED_BYTES_MAX)?;
    unpacker.archive(archive, kind, reader, 1)?;
    if measures {
        unpacker.limit_compressed_members()?;
    }
    unpacker.members.sort_by(|left, right| left.name.split('/').cmp(right.name.split('/')));
    // `tar --append` adds a file that has changed under the same name.
    for namesakes in unpacker.members.chunk_by_mut(|left, right| left.name == right.name) {
        namesakes.iter_mut().zip(1..).skip(1).for_each(|(member, number)| member.name += &format!(" ({number})"));
    }
    Ok(Some(unpacker.members))
}

pub fn is_archive(stored: Reader) -> io::Result<bool> {
    Ok(open(stored)?.is_some())
}

/// The kind of the archive and its bytes without any compression, if it is one.
fn open(stored: Reader) -> io::Result<Option<(Archive, Reader)>> {
    let (head, reader) = decode::unpacked(stored);
    if let Some(kind) = Archive::of(&head) {
        return Ok(Some((kind, reader)));
    }
    // A failure to fetch the first bytes must not pass for a file that is no archive.
    reader.take(HEAD_BYTES as u64).read_to_end(&mut Vec::new()).err().filter(is_fatal).map_or(Ok(None), Err)
}

struct Unpacker {
    spool: Spool,
    members: Vec<Unpacked>,
    bytes_max: u64,
}

impl Unpacker {
    fn new(bytes_max: u64) -> io::Result<Self> {
        Ok(Self { spool: Spool::new()?, members: Vec::new(), bytes_max })
    }

    fn archive(&mut self, archive: &Unpacked, kind: Archive, reader: Reader, depth: usize) -> io::Result<()> {
        let before = self.members.len();
        let outcome = match kind {
            _ if depth > ARCHIVE_DEPTH_MAX => {
                Err(io::Error::other(format!("nested deeper than the limit of {ARCHIVE_DEPTH_MAX} archives")))
            }
            Archive::Zip => self.zip(archive, reader, depth),
            Archive::Tar => self.tar(archive, reader, depth),
        };
        match outcome {
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => {
                let place = match self.members[before..].last() {
                    Some(last) => format!("at or after {}", last.name.rsplit('!').next().unwrap_or_default()),
                    None => "before its first member".to_owned(),
                };
                let damage = format!("stopped {place} ({}); the rest was not read", describe(&error));
                self.members.push(Unpacked::damaged(archive.name.clone(), damage));
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn tar(&mut self, archive: &Unpacked, reader: impl Read, depth: usize) -> io::Result<()> {
        let mut tar = tar::Archive::new(ZeroCounter { reader, zeros: 0 });
        // Like `tar --ignore-zeros`. Archives joined with `cat` are then read to their end, and so
        // is the checksum of any compression around them.
        tar.set_ignore_zeros(true);
        for entry in tar.entries()? {
            let mut entry = entry?;
            let kind = entry.header().entry_type();
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let seconds = entry.header().mtime().ok().and_then(|seconds| i64::try_from(seconds).ok());
            let modified = seconds.and_then(|seconds| seconds.checked_mul(SECOND));
            if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() {
                match Sparse::of(&mut entry)? {
                    Some(mut sparse) => {
                        let name = sparse.name.take().unwrap_or(name);
                        self.member(archive, &name, sparse.bytes, modified, sparse.with_holes(entry), depth)?;
                    }
                    None => self.member(archive, &name, entry.size(), modified, entry, depth)?,
                }
            } else if kind.is_symlink() || kind.is_hard_link() {
                self.check_limits()?;
                self.link(archive, &name);
            }
        }
        if tar.into_inner().zeros < 512 {
            return Err(io::Error::other("the archive has no end mark"));
        }
        Ok(())
    }

    fn zip(&mut self, archive: &Unpacked, reader: impl Read, depth: usize) -> io::Result<()> {
        let region = match archive.content.clone() {
            Some(region) if Archive::of(&region.head()?).is_some() => region,
            _ => match self.spool.append(reader.take(self.bytes_max)) {
                (_, Err(error)) if is_fatal(&error) => return Err(error),
                (region, _) => region,
            },
        };
        let mut zip = match zip::ZipArchive::new(io::BufReader::new(region.clone())) {
            Ok(zip) => zip,
            Err(_) => return self.salvage_zip(archive, region, depth),
        };
        for index in 0..zip.len() {
            self.check_limits()?;
            let name = zip.name_for_index(index).and_then(Result::ok).unwrap_or_default().into_owned();
            let outcome = zip.by_index(index).map_err(io::Error::from).and_then(|file| {
                match (file.is_dir(), file.is_symlink()) {
                    (true, _) => Ok(()),
                    (_, true) => {
                        self.link(archive, &name);
                        Ok(())
                    }
                    _ => self.member(archive, &name, file.size(), file.last_modified().and_then(zip_time), file, depth),
                }
            });
            // One bad member does not hide the others, since the directory says where they are.
            match outcome {
                Err(error) if is_fatal(&error) => return Err(error),
                Err(_) if self.members.last().is_some_and(|last| last.name == member_name(archive, &name)) => {}
                Err(error) => self.members.push(Unpacked::damaged(member_name(archive, &name), describe(&error))),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Reads a zip that has lost its directory, member by member from the front.
    fn salvage_zip(&mut self, archive: &Unpacked, region: Region, depth: usize) -> io::Result<()> {
        let mut reader = io::BufReader::new(region);
        loop {
            if let Some(mut file) = streamed_zip::Member::start(&mut reader)? {
                self.member(archive, &file.name, 0, file.modified.and_then(zip_time), &mut file.data, depth)?;
                file.finish()?;
                continue;
            }
            let Some(file) = zip::read::read_zipfile_from_stream(&mut reader)? else {
                return Err(io::Error::other("the zip's directory is missing"));
            };
            let name = String::from_utf8_lossy(file.name_raw()).into_owned();
            if !file.is_dir() {
                self.member(archive, &name, file.size(), file.last_modified().and_then(zip_time), file, depth)?;
            }
        }
    }

    /// Copies one member. `size` is what the archive declares, or 0 if it declares nothing.
    fn member(
        &mut self,
        archive: &Unpacked,
        name: &str,
        size: u64,
        modified: Option<Micros>,
        reader: impl Read,
        depth: usize,
    ) -> io::Result<()> {
        self.check_limits()?;
        if size > self.bytes_max - self.spool.len() {
            return Err(self.too_large());
        }
        let (region, mut outcome) = self.spool.append(reader.take(self.bytes_max - self.spool.len()));
        if outcome.is_ok() && (region.len() < size || size == 0 && self.spool.len() == self.bytes_max) {
            outcome = self.check_limits().and(Err(io::Error::other("it is cut short")));
        }
        // Reproducible archives carry a time of zero, which says nothing of the year.
        let modified = modified.filter(|&moment| Yearless::of(moment).is_some_and(|(year, _)| year > 2000));
        let damage = |error| format!("damaged after {} bytes ({})", region.len(), describe(error));
        let member = Unpacked {
            name: member_name(archive, name),
            content: Some(region.clone()),
            modified: modified.unwrap_or(archive.modified),
            damage: outcome.as_ref().err().map(damage),
        };
        match open(Box::new(region))? {
            Some((kind, reader)) => self.archive(&member, kind, reader, depth + 1)?,
            None => self.members.push(member),
        }
        outcome
    }

    fn link(&mut self, archive: &Unpacked, name: &str) {
        self.members.push(Unpacked { name: member_name(archive, name), ..Unpacked::default() });
    }

    fn check_limits(&self) -> io::Result<()> {
        if self.members.len() >= ARCHIVE_MEMBERS_MAX {
            Err(io::Error::other(format!("more than the limit of {ARCHIVE_MEMBERS_MAX} members")))
        } else if self.spool.len() >= self.bytes_max {
            Err(self.too_large())
        } else {
            Ok(())
        }
    }

    fn too_large(&self) -> io::Error {
        io::Error::other(format!("it unpacks to more than the limit of {} GiB", self.bytes_max >> 30))
    }

    /// Compressed members stay compressed until a scan, but what they unpack to counts towards the
    /// limit. They are measured only until the rest could not reach it, whatever they hold.
    fn limit_compressed_members(&mut self) -> io::Result<()> {
        let mut compressed = Vec::new();
        for (index, member) in self.members.iter().enumerate() {
            let Some(region) = &member.content else { continue };
            let head = region.head()?;
            if decode::is_compressed(&head) {
                let size_max = u128::from(decode::unpacked_size_max(&head, region.len()));
                compressed.push((index, region.clone(), size_max, decode::declared_size(&head).unwrap_or(0)));
            }
        }
        let mut room = self.bytes_max - self.spool.len();
        let mut unmeasured_max: u128 = compressed.iter().map(|(_, _, size_max, _)| size_max).sum();
        let mut declared: u128 = compressed.iter().map(|(.., size)| u128::from(*size)).sum();
        for (index, region, size_max, declared_size) in compressed {
            if unmeasured_max <= room.into() {
                break;
            }
            let size = if declared > room.into() { u64::MAX } else { unpacked_size(region, room) };
            unmeasured_max -= size_max;
            declared -= u128::from(declared_size);
            if size <= room {
                room -= size;
                continue;
            }
            if size != u64::MAX {
                room = 0;
            }
            let damage =
                format!("not read: with it the archive unpacks to more than the limit of {} GiB", self.bytes_max >> 30);
            self.members[index] = Unpacked::damaged(self.members[index].name.clone(), damage);
        }
        Ok(())
    }
}

/// The size of a compressed member's content, counted up to just past `bytes_max`.
fn unpacked_size(member: Region, bytes_max: u64) -> u64 {
    let mut content = decode::unpacked(Box::new(member)).1.take(bytes_max + 1);
    // Damage ends the content, and the scan reports it.
    let _ = io::copy(&mut io::BufReader::with_capacity(256 << 10, &mut content), &mut io::sink());
    bytes_max + 1 - content.limit()
}

fn member_name(archive: &Unpacked, name: &str) -> String {
    format!("{}!{}", archive.name, name.replace('\\', "/").trim_start_matches("./"))
}

/// A zip's time has no zone. The guess of a log's year allows a day of error for that.
fn zip_time(time: zip::DateTime) -> Option<Micros> {
    let of_day = (i64::from(time.hour()) * 60 + i64::from(time.minute())) * 60 * SECOND;
    Yearless::new(time.month().into(), time.day().into(), of_day)?.in_year(time.year().into())
}

/// Counts the zeros at the end of what was read. They show whether a tar archive is complete:
/// the tar crate does not notice one that was cut between two members.
struct ZeroCounter<R> {
    reader: R,
    zeros: usize,
}

impl<R: Read> Read for ZeroCounter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let zeros = buffer[..count].iter().rev().take_while(|&&byte| byte == 0).count();
        self.zeros = if zeros == count { self.zeros + zeros } else { zeros };
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size and damage of each member, with a limit of 1,000 bytes.
    fn unpack_small(members: &[Vec<u8>]) -> Vec<(u64, bool)> {
        let mut tar = tar::Builder::new(Vec::new());
        for (number, bytes) in members.iter().enumerate() {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            tar.append_data(&mut header, number.to_string(), &bytes[..]).unwrap();
        }
        let (mut unpacker, tar) = (Unpacker::new(1000).unwrap(), Box::new(io::Cursor::new(tar.into_inner().unwrap())));
        unpacker.archive(&Unpacked::default(), Archive::Tar, tar, 1).unwrap();
        unpacker.limit_compressed_members().unwrap();
        let names_limit = |damage: String| damage.contains("unpacks to more than the limit");
        let describe =
            |member: Unpacked| (member.content.map_or(0, |bytes| bytes.len()), member.damage.is_some_and(names_limit));
        unpacker.members.into_iter().map(describe).collect()
    }

    #[test]
    fn unpacking_stops_at_the_size_limit() {
        assert_eq!(unpack_small(&[vec![b'x'; 600], vec![b'y'; 600], vec![b'z'; 600]]), [(600, false), (0, true)]);
    }

    #[test]
    fn compressed_members_count_towards_the_size_limit() {
        let member = zstd::encode_all(&[b'x'; 600][..], 1).unwrap();
        assert_eq!(unpack_small(&[member.clone(), member.clone()]), [(member.len() as u64, false), (0, true)]);
    }
}
