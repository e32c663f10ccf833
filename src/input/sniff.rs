//! Decides whether a file that was found in a directory or an archive is a log.

use std::io::Read;
use std::sync::Arc;

use super::location::fatal;
use super::{FailedReader, Part};
use crate::envelope::Envelope;
use crate::error::describe;
use crate::wrapper::layout::Layout;

/// How much of the start of a log decides its layout.
pub const SAMPLE_BYTES: usize = 256 << 10;
/// Short enough for [`Layout::sniff`] to look at every line.
const WINDOW_BYTES: u64 = 16 << 10;
/// Windows overlap by this much, so that every header is whole in one of them.
const OVERLAP_BYTES: usize = 512;

impl Part {
    /// Whether it holds a record, given its sample and the layout of that.
    pub fn holds_a_record(&self, sample: &[u8], layout: &Layout) -> bool {
        layout.is_log
            || self.is_failed_start(sample)
            || sample.len() == SAMPLE_BYTES && is_text(sample) && self.has_late_record(layout.is_manifest)
    }

    /// Like [`Self::holds_a_record`], for a file that is not open yet.
    pub(super) fn is_log(&self) -> bool {
        let sample = self.sample();
        Envelope::detect(&sample, &self.name).is_some() || self.holds_a_record(&sample, &Layout::sniff(&sample))
    }

    /// The start of its text, or as much of that as can be read.
    pub fn sample(&self) -> Vec<u8> {
        let mut sample = Vec::new();
        let _ = self.text().take(SAMPLE_BYTES as u64).read_to_end(&mut sample);
        sample
    }

    /// Its text, outside any scan. If the file cannot be opened, reading gives that error.
    pub(super) fn text(&self) -> Box<dyn Read + Send> {
        let monitor = Arc::default();
        match self.open(&monitor) {
            Ok(opened) => opened.into_reader(&monitor),
            Err(error) => Box::new(FailedReader::new(fatal(describe(&error)))),
        }
    }

    /// A server with a bad flag exits before it logs a record, and leaves only its usage error.
    fn is_failed_start(&self, sample: &[u8]) -> bool {
        let mut lines = sample.trim_ascii_end().rsplit(|&byte| byte == b'\n');
        let is_about_a_flag = |line: &[u8]| line.starts_with(b"Flag --") || line.starts_with(b"Error: unknown flag");
        lines.clone().any(is_about_a_flag)
            || self.name.ends_with(".log") && lines.next().is_some_and(|last| last.starts_with(b"Error: "))
    }

    /// A dump of a cluster starts with megabytes of JSON, and only then turns into a log.
    fn has_late_record(&self, is_manifest: bool) -> bool {
        let mut text = self.text();
        let mut window = Vec::new();
        while text.by_ref().take(WINDOW_BYTES).read_to_end(&mut window).is_ok_and(|length| length > 0) {
            if Layout::sniff_in(&window, is_manifest).is_log {
                return true;
            }
            window.drain(..window.len().saturating_sub(OVERLAP_BYTES));
        }
        false
    }
}

/// Whether a sample is UTF-8, allowing for a last character that was cut.
fn is_text(sample: &[u8]) -> bool {
    str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none())
}
