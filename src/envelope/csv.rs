//! Entries in the rows of a CSV file, as portals download them and spreadsheets save them again.

use std::borrow::Cow;
use std::io::{self, Read};

use ::csv::{ByteRecord, ReaderBuilder};

use super::decoder::Envelope;
use super::entry::sample_lines;
use super::providers::{self, GENERIC};
use super::sink::Sink;
use crate::klog::json::Object;
use crate::klog::midline::find_record;
use crate::klog::pairs::Value;
use crate::limits::RECORD_BYTES_MAX;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many lines, such as a title or Excel's `sep=;`, may precede the header.
const TITLE_LINES_MAX: usize = 10;
const HEADER_BYTES_MAX: usize = 16 << 10;

/// Where the row of column names is.
#[derive(Clone, Copy, Debug)]
struct Header {
    offset: usize,
    lines_before: i64,
    delimiter: u8,
}

/// It is an envelope if one of the first lines names a provider's columns.
pub fn detect(sample: &[u8], _: &str) -> Option<Envelope> {
    let is_text = |(_, line): &(usize, &[u8])| line.len() < HEADER_BYTES_MAX && find_record(line).is_none();
    sample_lines(sample, TITLE_LINES_MAX + 1).take_while(is_text).find_map(|(offset, line)| {
        let line = str::from_utf8(line).ok().filter(|line| !line.starts_with(['{', '[', ' ']))?;
        let delimiter =
            DELIMITERS.into_iter().rev().max_by_key(|&delimiter| line.matches(char::from(delimiter)).count())?;
        let names = line.split(char::from(delimiter)).map(|name| (Cow::from(column_name(name).0), Value::Bare("")));
        let columns: Object<'_> = names.collect();
        // The generic column names are ordinary words, so a record must follow as well.
        let has_record = || sample_lines(&sample[offset..], 20).any(|(_, row)| holds_record(row));
        let generic = || (line.len() < 400 && GENERIC.matches(&columns) && has_record()).then_some(&GENERIC);
        let provider = providers::named_by_keys(&columns).or_else(generic)?;
        let lines_before = memchr::memchr_iter(b'\n', &sample[..offset]).count() as i64;
        let header = Header { offset, lines_before, delimiter };
        Some(Envelope::new(provider.name, move |reader, sink| read(reader, header, sink)))
    })
}

fn holds_record(row: &[u8]) -> bool {
    find_record(String::from_utf8_lossy(row).replace("\"\"", "\"").as_bytes()).is_some()
}

/// Splits `TimeGenerated [UTC]` into the name, and whether it says that times are in another zone.
fn column_name(cell: &str) -> (&str, bool) {
    let cell = cell.trim_matches(|character: char| character.is_whitespace() || matches!(character, '"' | '\u{feff}'));
    cell.split_once(" [").map_or((cell, false), |(name, zone)| (name, !zone.eq_ignore_ascii_case("UTC]")))
}

fn read(mut reader: impl Read, header: Header, sink: &mut Sink<'_>) -> io::Result<()> {
    io::copy(&mut reader.by_ref().take(header.offset as u64), &mut io::sink())?;
    let mut builder = ReaderBuilder::new();
    let mut rows = builder.delimiter(header.delimiter).has_headers(false).flexible(true).from_reader(reader.take(0));
    let mut row = ByteRecord::new();
    let mut header_row = None;
    let mut names = Vec::new();
    loop {
        // A quote that is never closed must not pull the rest of the file into one cell.
        rows.get_mut().set_limit(RECORD_BYTES_MAX as u64);
        if !rows.read_byte_record(&mut row).map_err(into_io_error)? {
            return Ok(());
        }
        let line = header.lines_before + row.position().map_or(1, |position| position.line() as i64);
        if rows.get_ref().limit() == 0 {
            sink.damage(line, &format!("a row is longer than the limit of {} MiB", RECORD_BYTES_MAX >> 20));
        }
        let cells: Vec<_> = row.iter().map(String::from_utf8_lossy).collect();
        if header_row.is_none() {
            names = cells.iter().map(|cell| column_name(cell).0.to_owned()).collect();
            sink.dates.is_local = cells.iter().any(|cell| column_name(cell).1);
            sink.provider = Some(providers::named_by_keys(&fields_of(&names, &cells)).unwrap_or(&GENERIC));
            header_row = Some(row.clone());
        } else if header_row.as_ref() != Some(&row) && cells.iter().any(|cell| !cell.trim().is_empty()) {
            read_row(line, &names, &cells, sink)?;
        }
    }
}

fn read_row(line: i64, names: &[String], cells: &[Cow<'_, str>], sink: &mut Sink<'_>) -> io::Result<()> {
    // A separator at the end of the header or of a row adds an empty cell, which does no harm.
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let has_extra = cells.iter().skip(names.len()).any(|cell| !cell.trim().is_empty());
    let has_record = sink.fields(line, &fields_of(names, cells))?;
    if has_extra || cells.len() < named {
        sink.damage(line, &format!("the row has {} cells, but the header has {named}", cells.len()));
    }
    if has_record { Ok(()) } else { sink.text(line, cells.join(",")) }
}

fn fields_of<'a>(names: &'a [String], cells: &'a [Cow<'_, str>]) -> Object<'a> {
    names.iter().zip(cells).map(|(name, cell)| (Cow::from(name), Value::Bare(cell))).collect()
}

/// Keeps the reader's own error, so that the caller can tell whether it is fatal.
fn into_io_error(error: ::csv::Error) -> io::Error {
    match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
