//! The rows of a CSV file as people save it: with any usual delimiter, and perhaps a title above the header.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord, Trim};

use crate::error::{Context, Error, Result};
use crate::storage::decode;

/// Of two delimiters that fit equally well, the earlier is taken.
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const SAMPLE_BYTES: u64 = 1 << 20;
const SAMPLE_ROWS: usize = 200;

pub struct Rows {
    name: String,
    reader: Reader<Box<dyn Read + Send>>,
    pub delimiter: u8,
    pub header: Vec<String>,
    /// The line of the header, if any text above it was left out.
    pub line_below_title: Option<u64>,
}

fn reader<R: Read>(text: R, delimiter: u8, trim: Trim) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).trim(trim).from_reader(text)
}

fn filled(row: &ByteRecord) -> usize {
    row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

/// How a sample reads with one delimiter.
struct Reading {
    delimiter: u8,
    /// The first rows, up to and with the header.
    top: Vec<ByteRecord>,
    /// The rows that have as many cells as the header, and those that do not.
    even: usize,
    uneven: usize,
}

impl Reading {
    /// The header is the first row of the usual width, unless that has one cell filled and so is a title.
    fn of(sample: &[u8], delimiter: u8) -> Option<Self> {
        let mut rows: Vec<_> =
            reader(sample, delimiter, Trim::None).into_byte_records().take(SAMPLE_ROWS).flatten().collect();
        let mut widths = BTreeMap::<_, usize>::new();
        rows.iter().filter(|row| filled(row) > 0).for_each(|row| *widths.entry(row.len()).or_default() += 1);
        let (&width, &even) = widths.iter().max_by_key(|(_, rows)| **rows)?;
        let is_header = |row: &ByteRecord| row.len() == width && filled(row) > usize::from(width > 2);
        rows.truncate(rows.iter().position(is_header)? + 1);
        Some(Self { delimiter, top: rows, even, uneven: widths.values().sum::<usize>() - even })
    }

    fn width(&self) -> usize {
        self.top.last().map_or(0, ByteRecord::len)
    }

    fn titles(&self) -> impl Iterator<Item = &ByteRecord> {
        self.top.iter().rev().skip(1).filter(|row| filled(row) > 0 && !row[0].starts_with(b"sep="))
    }

    /// Greater is better. A file that is even from its first row on beats one that needs a title.
    fn fit(&self) -> (bool, bool, bool, usize, usize) {
        let is_even = self.uneven == 0 || self.top.iter().any(|row| row[0].starts_with(b"sep="));
        (self.width() > 1 && is_even, is_even && self.delimiter == b',', self.width() > 1, self.even, self.width())
    }
}

impl Rows {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut text = decode::text(Box::new(File::open(path).about(&name)?));
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample).about(&name)?;
        let readings = DELIMITERS.into_iter().rev().filter_map(|delimiter| Reading::of(&sample, delimiter));
        let Some(reading) = readings.max_by_key(Reading::fit) else {
            return Err(Error::new(format!(
                "{name}: it has no header; a CSV file starts with the names of its columns"
            )));
        };
        let header = &reading.top[reading.top.len() - 1];
        // Someone who types a space after each delimiter does so in the header too.
        let is_spaced = header.len() > 1 && header.iter().skip(1).all(|cell| cell.starts_with(b" "));
        let text: Box<dyn Read + Send> = Box::new(Cursor::new(sample).chain(text));
        let mut rows = Self {
            name,
            reader: reader(text, reading.delimiter, if is_spaced { Trim::All } else { Trim::None }),
            delimiter: reading.delimiter,
            header: Vec::new(),
            line_below_title: reading.titles().next().and(header.position()).map(csv::Position::line),
        };
        let mut row = StringRecord::new();
        for _ in &reading.top {
            rows.read_any(&mut row)?;
        }
        rows.header = row.iter().map(|name| name.trim().to_owned()).collect();
        Ok(rows)
    }

    /// Calls `visit` with each row below the header. The empty rows that spreadsheets leave at the end are dropped.
    pub fn each(mut self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        let (mut row, mut held) = (StringRecord::new(), 0);
        let empty = StringRecord::from(vec![""; self.header.len()]);
        while self.read_any(&mut row)? {
            let is_blank = filled(row.as_byte_record()) == 0;
            if is_blank && (row.len() > 1 || self.header.len() > 1) {
                held += usize::from(row.len() == self.header.len());
                continue;
            }
            if row.len() != self.header.len() {
                let (line, delimiter) = (row.position().map_or(0, csv::Position::line), char::from(self.delimiter));
                return Err(Error::new(format!(
                    "{}:{line}: the header has {} cells and this row has {}; put a value that holds a {delimiter:?} in double quotes",
                    self.name,
                    self.header.len(),
                    row.len()
                )));
            }
            std::iter::repeat_n(&empty, std::mem::take(&mut held)).chain([&row]).try_for_each(&mut visit)?;
        }
        Ok(())
    }

    fn read_any(&mut self, row: &mut StringRecord) -> Result<bool> {
        self.reader.read_record(row).map_err(|error| match error.kind() {
            csv::ErrorKind::Utf8 { pos: Some(position), .. } => Error::new(format!(
                "{}:{}: the text is not UTF-8; save the file as CSV UTF-8",
                self.name,
                position.line()
            )),
            _ => Error::new(format!("{}: {error}", self.name)),
        })
    }
}
