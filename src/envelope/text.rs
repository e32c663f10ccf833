//! Entries that a log store's command prints as text, each after its time.
//!
//! ```text
//! 2031-03-09T14:02:07Z {job="kube-apiserver"}   TEXT                          logcli query
//! 2031-03-09T14:02:07.004000+00:00 kube-apiserver-0a1b...e8f9 TEXT            aws logs tail
//! 2031-03-09T14:02:07.004Z TEXT                                               CloudWatch's export to S3
//! ```
//!
//! These differ from wrappers in that their order cannot be relied on. The further lines of an
//! entry have no prefix.

use std::io::{self, BufRead, BufReader, Read};

use super::decoder::Envelope;
use super::entry::{Entry, is_log_line, sample_lines};
use super::order::is_reversed;
use super::providers::stream_of_labels;
use super::sink::Sink;
use crate::klog::pairs::Value;
use crate::klog::quote::split_quoted;
use crate::klog::time::{Dated, Micros};
use crate::layout::{eks, split_name};
use crate::limits::RECORD_BYTES_MAX;

#[derive(Debug)]
struct Format {
    /// The name in `files.wrapper`.
    name: &'static str,
    /// Splits what follows the time into the stream and the text.
    split: fn(&str) -> Option<(String, &str)>,
}

static LOGCLI: Format = Format { name: "loki", split: split_labels };
static LOGS_TAIL: Format = Format { name: "cloudwatch", split: split_eks_stream };
static S3_EXPORT: Format = Format { name: "cloudwatch", split: |text| Some((String::new(), text)) };

impl Format {
    fn parse<'a>(&self, line: &'a str) -> Option<(Micros, String, &'a str)> {
        let (dated, length) = Dated::parse(line.as_bytes())?;
        let (stream, text) = (self.split)(line[length..].strip_prefix(' ')?)?;
        Some((dated.utc()?, stream, text))
    }
}

/// The first entry decides, and may follow a few lines of the command's own messages. Only the path shows
/// CloudWatch's export to S3, whose lines look like those of `kubectl logs --timestamps`.
pub fn detect(sample: &[u8], path: &str) -> Option<Envelope> {
    let is_export = eks::is_exported_object(split_name(path).1);
    let lines = sample_lines(sample, 5).map(|(_, line)| String::from_utf8_lossy(line));
    // logcli's own messages are in the format of Go's log, which starts with `2031/03/09`.
    let format =
        lines.take_while(|line| !is_log_line(line) || line.as_bytes().get(4) == Some(&b'/')).find_map(|line| {
            [&LOGCLI, &LOGS_TAIL]
                .into_iter()
                .chain(is_export.then_some(&S3_EXPORT))
                .find(|format| format.parse(&line).is_some())
        })?;
    Some(Envelope::new(format.name, |reader, sink| read(reader, Some(format), sink)))
}

/// An ordinary log whose lines run from the newest to the oldest.
pub fn detect_reversed(sample: &[u8], _: &str) -> Option<Envelope> {
    let mut envelope =
        is_reversed(sample).then(|| Envelope::new("reversed", |reader, sink| read(reader, None, sink)))?;
    envelope.is_reversed = true;
    Some(envelope)
}

/// With no format, each line is an entry of its own.
fn read(reader: impl Read, format: Option<&Format>, sink: &mut Sink<'_>) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(128 << 10, reader);
    let mut bytes = Vec::new();
    let mut open: Option<Entry> = None;
    let mut line = 1;
    loop {
        bytes.clear();
        let outcome = reader.by_ref().take(RECORD_BYTES_MAX as u64).read_until(b'\n', &mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        match (format.and_then(|format| format.parse(text)), &mut open) {
            (Some((time, stream, text)), _) => {
                let entry = Entry { line, time: Some(time), stream, text: text.to_owned(), id: None };
                open.replace(entry).map_or(Ok(()), |done| sink.entry(done))?;
            }
            (None, Some(entry)) if entry.text.len() + text.len() <= RECORD_BYTES_MAX => entry.text.push_str(text),
            (None, _) if text.is_empty() => {}
            (None, _) => {
                open.take().map_or(Ok(()), |done| sink.entry(done))?;
                sink.text(line, text.to_owned())?;
            }
        }
        line += i64::from(bytes.ends_with(b"\n"));
        if bytes.is_empty() || outcome.is_err() {
            open.map_or(Ok(()), |done| sink.entry(done))?;
            return outcome.map(drop);
        }
    }
}

/// Splits `{job="a", pod="b"}   TEXT`. The labels are padded to one width, and the text is trimmed.
fn split_labels(text: &str) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix('{')?;
    let mut labels = Vec::new();
    while !rest.starts_with('}') {
        let (key, value) = rest.split_once('=').filter(|(key, _)| !key.contains(['"', ' ']))?;
        let (value, after) = split_quoted(value)?;
        labels.push((key, Value::Quoted(value).text()));
        rest = after.trim_start_matches([',', ' ']);
    }
    Some((stream_of_labels(labels.into_iter()), rest[1..].trim_start_matches(' ')))
}

/// Splits `STREAM TEXT`.
fn split_eks_stream(text: &str) -> Option<(String, &str)> {
    let (stream, text) = text.split_at(text.find([' ', '\r', '\n']).unwrap_or(text.len()));
    eks::program_of(stream).map(|_| (stream.to_owned(), text.strip_prefix(' ').unwrap_or(text)))
}
