//! One event of a log service, and the tests on text that all the containers share.

use crate::klog::frame::Head;
use crate::klog::time::Micros;

/// What a log service stored as one event: usually one line of a log.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The physical line of the file on which it starts.
    pub line: i64,
    pub time: Option<Micros>,
    /// Empty if the envelope names no stream.
    pub stream: String,
    pub text: String,
    /// The service's own id for it, if it gives one.
    pub id: Option<String>,
}

/// The first lines of a sample that are not blank, each with its offset.
pub fn sample_lines(sample: &[u8], count: usize) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = sample.len() - sample.strip_prefix(BOM).unwrap_or(sample).len();
    let text = &sample[..sample.trim_ascii_end().len()];
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    let lines = ends.map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        (start, &text[start..end])
    });
    lines.filter(|(_, line)| !line.trim_ascii().is_empty()).take(count)
}

pub const BOM: &[u8] = "\u{feff}".as_bytes();

/// Whether `text` starts a record or is a line of a trace.
pub fn is_log_line(text: &str) -> bool {
    text.starts_with("Trace[") || Head::of(text.as_bytes()).is_some_and(Head::is_logger)
}

impl Entry {
    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        2 * size_of::<Self>() + self.stream.len() + self.text.len()
    }
}
