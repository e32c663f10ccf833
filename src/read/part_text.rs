//! Opens one file of a log as lines of text, taking its records out of their envelope if it has one.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use super::sort::Sorter;
use crate::envelope::{Envelope, Line};
use crate::error::describe;
use crate::input::{FailedReader, Opened, Part, SAMPLE_BYTES, is_fatal};
use crate::monitor::{Level, Monitor};

type Reader = Box<dyn Read + Send>;

pub struct PartText {
    /// The start of the text. For an envelope, that of the records inside it.
    pub sample: Vec<u8>,
    /// All of the text. For an envelope, the lines that [`Line`] parses.
    pub body: Opened,
    pub envelope: Option<&'static str>,
    /// Damage that was found while the envelope was read.
    pub damage: Option<String>,
}

impl PartText {
    pub fn open(part: &Part, monitor: &Arc<Monitor>) -> io::Result<Self> {
        let (mut sample, mut body) = match part.open(monitor)? {
            Opened::Plain(region) => {
                let mut sample = vec![0; SAMPLE_BYTES.min(region.len() as usize)];
                region.read_exact_at(&mut sample, 0)?;
                (sample, Opened::Plain(region))
            }
            Opened::Decoded(reader) => peek(reader).map(|(sample, reader)| (sample, Opened::Decoded(reader)))?,
        };
        if ends_lines_with_cr(&sample) {
            replace_cr(&mut sample);
            body = Opened::Decoded(Box::new(CrReplacer(body.into_reader(monitor))));
        }
        match Envelope::detect(&sample, &part.name) {
            Some(envelope) => Self::of_envelope(envelope, body.into_reader(monitor), part, monitor),
            None => Ok(Self { sample, body, envelope: None, damage: None }),
        }
    }

    /// The first record in time may be the last in the file, so this reads the whole file.
    fn of_envelope(envelope: Envelope, reader: Reader, part: &Part, monitor: &Monitor) -> io::Result<Self> {
        let mut sorter = Sorter::new(envelope.is_reversed());
        let (problems, outcome) = envelope.read(reader, &mut |entry| sorter.push(entry));
        let damage = match outcome {
            Ok(()) => problems.damage,
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => Some(format!("damaged ({}); the rest was not read", describe(&error))),
        };
        if let Some(warning) = problems.warning {
            monitor.notify(Level::Warning, format!("{}: {warning}", part.name));
        }
        let (lines, reader) = peek(Box::new(sorter.finish()?))?;
        let texts: Vec<_> = lines.split(|&byte| byte == b'\n').map(|line| Line::parse(line).text).collect();
        Ok(Self { sample: texts.join(&b'\n'), body: Opened::Decoded(reader), envelope: Some(envelope.name), damage })
    }
}

/// Reads the sample, and returns it with a reader that starts from the beginning again. That
/// reader meets any damage in the sample at the same place.
fn peek(mut reader: Reader) -> io::Result<(Vec<u8>, Reader)> {
    let mut sample = Vec::new();
    let rest = match reader.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample) {
        Ok(_) => reader,
        Err(error) if is_fatal(&error) => return Err(error),
        Err(error) => Box::new(FailedReader::new(error)),
    };
    Ok((sample.clone(), Box::new(Cursor::new(sample).chain(rest))))
}

/// Some copies from a terminal end their lines with a carriage return alone.
fn ends_lines_with_cr(sample: &[u8]) -> bool {
    !sample.contains(&b'\n') && sample.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'))
}

fn replace_cr(text: &mut [u8]) {
    text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
}

struct CrReplacer(Reader);

impl Read for CrReplacer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        replace_cr(&mut buffer[..count]);
        Ok(count)
    }
}
