//! Tells whether a log is still as an earlier snapshot found it, or has only grown since.

use super::location::fingerprint;
use super::{Location, Log, Part, Region};

/// A digest covers this many pieces of a file, evenly spread from its first byte to its last.
const DIGEST_PIECES: u64 = 16;
const DIGEST_PIECE_BYTES: u64 = 4 << 10;

impl Log {
    /// Whether nothing about it has changed since `earlier`, apart from its neighbours.
    pub fn is_same(&self, earlier: &Self) -> bool {
        self.may_continue(earlier)
            && self.following == earlier.following
            && self.last_part().is_same(earlier.last_part())
    }

    /// Whether the logs that may show its year and zone are as they were.
    pub fn has_same_neighbours(&self, earlier: &Self) -> bool {
        let [own, others] = [self, earlier].map(|log| log.neighbours.as_ref().map_or(&[][..], |known| &known.logs));
        own.len() == others.len() && own.iter().zip(others).all(|(own, other)| own.is_same(other))
    }

    /// Whether it differs from `earlier` at most in the content of its last file, which is no shorter.
    /// Only [`Region::digest`] can then tell whether that file was added to or rewritten.
    pub fn may_continue(&self, earlier: &Self) -> bool {
        let Self { parts, stream, run, dump_is_run, container, is_named, skipped, neighbours: _, following } = earlier;
        let rotated = &self.parts[..self.parts.len() - 1];
        (&self.stream, &self.run, &self.container, &self.skipped) == (stream, run, container, skipped)
            && (self.dump_is_run, self.is_named, self.parts.len()) == (*dump_is_run, *is_named, parts.len())
            && self.following.is_some() == following.is_some()
            && rotated.iter().zip(parts).all(|(own, other)| own.is_same(other))
            && self.last_part().has_place_of(earlier.last_part())
            && self.last_part().bytes >= earlier.last_part().bytes
    }

    pub fn last_part(&self) -> &Part {
        &self.parts[self.parts.len() - 1]
    }
}

impl Part {
    /// Whether it is the same file, and its records get the same names and ids.
    fn has_place_of(&self, other: &Self) -> bool {
        (&self.name, self.number, self.identity, &self.damage, &self.repeats)
            == (&other.name, other.number, other.identity, &other.damage, &other.repeats)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        let has_same_content = match (&self.location, &other.location) {
            (Location::File { fingerprint, .. }, Location::File { fingerprint: other, .. }) => fingerprint == other,
            (Location::Remote(own), Location::Remote(other)) => own.is_same(other),
            (Location::Member(own), Location::Member(other)) => own.is_same(other),
            (Location::Spooled(own), Location::Spooled(other)) => own.is_same(other),
            (Location::Nowhere, Location::Nowhere) => true,
            _ => false,
        };
        has_same_content
            && self.has_place_of(other)
            && (self.bytes, self.modified, self.changed) == (other.bytes, other.modified, other.changed)
    }
}

impl Region {
    /// A hash of samples of the first `length` bytes, which is of all of them up to 64 KiB.
    /// Text that only grows needs none.
    pub fn digest(&self, length: u64) -> Option<u64> {
        if let Some(address) = self.address_if_it_only_grows() {
            return Some(address);
        }
        let piece_bytes = DIGEST_PIECE_BYTES.min(length.div_ceil(DIGEST_PIECES));
        let mut samples = vec![0; (DIGEST_PIECES * piece_bytes) as usize];
        for (index, piece) in (0..).zip(samples.chunks_mut(piece_bytes.max(1) as usize)) {
            self.read_exact_at(piece, (length - piece_bytes) * index / (DIGEST_PIECES - 1)).ok()?;
        }
        Some(fingerprint(&samples))
    }
}
