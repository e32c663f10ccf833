//! `lines`: every record.

use super::column::{Column, Get, Shape, column};
use super::record_table::RecordTable;
use super::spelling::Spelling;
use crate::klog::format::Format;
use crate::klog::header::Severity;
use crate::klog::template;
use crate::read::Entry;

pub struct Lines;

impl Shape for Lines {
    type Row<'a> = Entry<'a>;
}

impl RecordTable for Lines {
    const NAME: &'static str = "lines";
    const DESCRIPTION: &'static str = "One row per record. Text that is not understood is a row too";
    const MARKERS: &'static [&'static str] = &[];
    const READS_AUDIT_EVENTS: bool = true;
    const BYTES_PER_ROW: usize = 150;

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        vec![
            column("severity", "How serious the record is. Kubernetes' JSON format writes warnings as `INFO`",
                Get::<Self>::Word(|entry| Some(entry.record.severity()? as usize))).ranging_over(Severity::NAMES),
            column("pid", "The process id in a klog header",
                Get::<Self>::Integer(|entry| entry.record.pid())),
            column("source_file", "The source file that logged it",
                Get::<Self>::Text(|entry| entry.record.source_file())).spelt(Spelling::Quoted),
            column("source_line", "The line in that source file",
                Get::<Self>::Integer(|entry| entry.record.source_line())),
            column("message", "A structured record's message, unquoted; an audit event's URI; otherwise all the text after the header",
                Get::<Self>::Decoded(|entry| Some(entry.record.message()))).spelt(Spelling::Quoted),
            column("error", "The value of `err`, or of `error` in other formats than klog",
                Get::<Self>::Decoded(|entry| entry.record.error())).spelt(Spelling::Quoted),
            column("attrs", "The key and value pairs, unquoted; a JSON value stays JSON text",
                Get::<Self>::Map(|entry, put| entry.record.each_attr(|key, value| put(key, &value.text())))),
            column("raw", "The record as written, with its header, and without its wrapper and final line end",
                Get::<Self>::Text(|entry| Some(entry.record.raw))).spelt(Spelling::Verbatim),
            column("line_count", "The physical lines that it takes",
                Get::<Self>::Integer(|entry| Some(entry.frame.line_count.into()))),
            column("format", "The record's format. `json` includes zap's console format, `capnslog` is etcd's text up to 3.4, `golog` is Go's own log and crashes, `event` is a Kubernetes Event, and `text` was not understood",
                Get::<Self>::Word(|entry| Some(entry.record.format() as usize))).one_of(Format::NAMES),
            column("template", "The first line of the message, with numbers, addresses, paths and quoted text masked as `<*>`",
                Get::<Self>::Written(|entry, out| template::write(&entry.record, out))),
        ]
    }

    #[inline]
    fn rows(entry: &Entry<'_>, mut emit: impl FnMut(&Entry<'_>)) {
        emit(entry);
    }
}
