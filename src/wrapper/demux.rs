//! From the bytes of a file to the records of its streams.
//!
//! Each line is unwrapped, joined with its other pieces, given to the lane of whoever wrote it,
//! and only then grouped into a record. In a mixed file the wrappers are learned as they appear.

use std::collections::HashMap;

pub use super::lanes::Framed;
use super::lanes::{Lanes, Origin};
use super::layout::{Layout, without_bom};
use super::section::Banner;
use super::stack::{Peeled, Stack};
use super::{Piece, cri};
use crate::klog::clock::Stamp;
use crate::klog::frame::Head;
use crate::klog::seam;
use crate::limits::{RECORD_BYTES_MAX, STREAMS_MAX};

/// The source under which the second pipe of a runtime has its lane. No real one has a newline.
const OTHER_PIPE: &[u8] = b"\n";

/// Where a stretch of a file starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The `record_id` of a record that starts there.
    pub id: i64,
    pub line: i64,
}

/// A stream of the file other than its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    /// Its wrappers, or `section`.
    pub wrapper: String,
}

#[derive(Debug)]
pub struct Demux {
    layout: Layout,
    /// The wrappers that lines are expected to have, and those seen inside them since the last
    /// record that had none. Only a mixed file keeps what it learns.
    stack: Stack,
    inner: Stack,
    lanes: Lanes,
    /// The stream and the lane of lines that name no source.
    section: (u32, usize),
    lanes_by_source: HashMap<(u32, Vec<u8>), usize>,
    /// The source of the last line that had one, its lane, and the width of its prefix.
    last_source: Option<(Vec<u8>, usize, usize)>,
    labels: Vec<Label>,
    /// The start of a line that the runtime cut, for standard output and standard error.
    pieces: [Option<Unfinished>; 2],
    /// Whether the first line from a runtime was on standard error. The other pipe has lanes of its own.
    first_is_stderr: Option<bool>,
    last_id: i64,
    position: u64,
    too_many_streams: bool,
    wants_stamps: bool,
}

#[derive(Debug)]
struct Unfinished {
    text: Vec<u8>,
    stamp: Option<Stamp>,
    piece: Piece,
    origin: Origin,
}

impl Demux {
    pub fn new(layout: Layout) -> Self {
        let mut lanes = Lanes::default();
        Self {
            layout,
            stack: layout.stack,
            inner: Stack::default(),
            section: (0, lanes.add(0)),
            lanes,
            lanes_by_source: HashMap::new(),
            last_source: None,
            labels: Vec::new(),
            pieces: [None, None],
            first_is_stderr: None,
            last_id: -1,
            position: 0,
            too_many_streams: false,
            wants_stamps: true,
        }
    }

    /// Lets it leave out stamps, for a scan that needs no time.
    pub fn with_stamps(self, wants_stamps: bool) -> Self {
        Self { wants_stamps, ..self }
    }

    /// Stream 0 is the file's own, and stream N has label N - 1.
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// The limits that the text has passed since the last call.
    pub fn take_excess(&mut self) -> Option<String> {
        if std::mem::take(&mut self.lanes.over_limit) {
            return Some(record_too_long());
        }
        let message = || format!("more than the limit of {STREAMS_MAX} streams; the rest are read as one");
        std::mem::take(&mut self.too_many_streams).then(message)
    }

    /// Reads the next stretch of the file, which ends where [`Layout::last_cut`] allows, and
    /// returns the records that are whole.
    pub fn read(&mut self, text: &[u8], place: Place, is_last: bool) -> Framed {
        let (mut start, mut line) = (0, place.line);
        self.lanes.reserve(text.len());
        let is_cri = !self.layout.is_mixed && self.stack.names().eq(["cri"]);
        // A crash leaves a hole of NULs, after which a record starts with no newline before it.
        for end in memchr::memchr2_iter(b'\n', 0, text).chain([text.len()]) {
            let is_newline = text.get(end) == Some(&b'\n');
            if is_newline || end > start {
                let origin =
                    Origin { id: place.id + start as i64, line, line_count: 1, position: self.position + start as u64 };
                let mut content = without_bom(&text[start..end]);
                while let [rest @ .., b'\r'] = content {
                    content = rest;
                }
                if !(is_cri && self.whole_cri_line(content, origin)) {
                    self.line(content, origin);
                }
            }
            (start, line) = (end + 1, line + i64::from(is_newline));
        }
        self.position += text.len() as u64;
        if is_last {
            let mut pieces: Vec<_> = self.pieces.iter_mut().filter_map(Option::take).collect();
            pieces.sort_by_key(|piece| piece.origin.id);
            for Unfinished { text, stamp, piece, origin } in pieces {
                self.place(&Peeled { text: text.into(), stamp, piece: Some(piece), ..Peeled::default() }, 0, origin);
            }
        }
        self.lanes.take((!is_last).then_some(self.position))
    }

    /// A shorter way for nearly every line of a node's logs. False if the line needs the long one.
    #[inline]
    fn whole_cri_line(&mut self, line: &[u8], origin: Origin) -> bool {
        let is_whole = |piece: &Piece| piece.is_last && self.pieces[usize::from(piece.is_stderr)].is_none();
        let Some((time, piece, text)) = cri::split(line).filter(|(_, piece, _)| is_whole(piece)) else { return false };
        let head = Head::of(text);
        if head.is_some_and(Head::is_logger) {
            self.inner = Stack::default();
        } else if !text.starts_with(b"Trace[") {
            return false;
        }
        let lane = self.lane_of_pipe(Some(piece));
        self.push(lane, text, head, self.wants_stamps.then(|| cri::stamp(time)).flatten(), origin);
        true
    }

    #[inline]
    fn line(&mut self, line: &[u8], mut origin: Origin) {
        let mut peeled = Peeled::new(line);
        if !self.unwrap(&mut peeled, self.stack, &mut origin) {
            return;
        }
        if Head::of(&peeled.text).is_some_and(Head::is_logger) {
            self.inner = Stack::default();
            if peeled.stack.is_empty() && self.stack.is_loose() && !self.layout.stack.is_loose() {
                self.stack = Stack::default();
            }
        } else if !self.look_deeper(&mut peeled, line, &mut origin) {
            return;
        }
        self.place(&peeled, line.len(), origin);
    }

    /// Takes `stack` off, and joins pieces. False if the line goes on in a later piece.
    #[inline]
    fn unwrap(&mut self, peeled: &mut Peeled<'_>, stack: Stack, origin: &mut Origin) -> bool {
        let had_piece = peeled.piece.is_some();
        let rest = peeled.peel(stack);
        let Some(piece) = peeled.piece.filter(|_| !had_piece) else { return true };
        let slot = &mut self.pieces[usize::from(piece.is_stderr)];
        if slot.is_some() || !piece.is_last {
            let start = || Unfinished {
                text: Vec::new(),
                stamp: peeled.stamp,
                piece,
                origin: Origin { line_count: 0, ..*origin },
            };
            let mut whole = slot.take().unwrap_or_else(start);
            whole.text.extend_from_slice(&peeled.text);
            whole.origin.line_count += 1;
            self.lanes.over_limit |= whole.text.len() > RECORD_BYTES_MAX;
            if !piece.is_last && whole.text.len() <= RECORD_BYTES_MAX {
                *slot = Some(whole);
                return false;
            }
            (peeled.text, peeled.stamp) = (whole.text.into(), whole.stamp);
            *origin = Origin { position: origin.position, ..whole.origin };
        }
        if !rest.is_empty() {
            peeled.peel(rest);
        }
        true
    }

    /// Tries wrappers that were not expected on a line that starts no record as it stands.
    fn look_deeper<'a>(&mut self, peeled: &mut Peeled<'a>, line: &'a [u8], origin: &mut Origin) -> bool {
        if peeled.text.starts_with(b"Trace[") || peeled.text.is_empty() {
            return true;
        }
        let lane = self.last_source.as_ref().filter(|_| peeled.source.is_some()).map_or(self.section.1, |last| last.1);
        let is_free = self.layout.is_mixed && !self.lanes.is_open(lane);
        let mut found = Stack::reveal(&peeled.text, is_free);
        if found.is_none() && self.layout.is_mixed && peeled.piece.is_none() && !peeled.stack.is_empty() {
            // What was taken off may have been the start of another wrapper.
            found = Stack::reveal(line, false);
            if found.is_some() {
                *peeled = Peeled::new(line);
            }
        }
        let Some(found) = found.or_else(|| is_free.then(|| Stack::guess(&peeled.text, true)).flatten()) else {
            return self.unwrap(peeled, self.inner, origin);
        };
        if self.layout.is_mixed {
            self.stack = peeled.stack.join(found);
        } else {
            self.inner = found;
        }
        self.unwrap(peeled, found, origin)
    }

    /// Hands an unwrapped line to its lane. `width` is the length that it had.
    fn place(&mut self, peeled: &Peeled<'_>, width: usize, origin: Origin) {
        let (mut text, stamp) = (&*peeled.text, peeled.stamp);
        match Banner::of(text).filter(|_| self.layout.is_mixed) {
            Some(Banner::Start(name)) => {
                self.enter_section(Some(name));
                self.stack = peeled.stack;
                return self.push(self.section.1, text, Some(Head::Text), stamp, origin);
            }
            Some(Banner::End(at)) => {
                self.push(self.section.1, &text[..at], Head::of(&text[..at]), stamp, origin);
                self.push(
                    self.section.1,
                    &text[at..],
                    Some(Head::Text),
                    stamp,
                    Origin { id: origin.id + at as i64, ..origin },
                );
                return self.enter_section(None);
            }
            None => {}
        }
        let lane = match (&peeled.source, &self.last_source) {
            (Some(source), _) if self.layout.is_mixed => {
                self.lane_of(source, peeled.stack, width.saturating_sub(text.len()))
            }
            // The journal indents the further lines of one entry, in place of a prefix.
            (None, Some((_, lane, indent)))
                if self.lanes.is_open(*lane) && text.first().is_none_or(u8::is_ascii_whitespace) =>
            {
                text = text
                    .split_at_checked(*indent)
                    .filter(|(spaces, _)| spaces.trim_ascii().is_empty())
                    .map_or(text, |(_, rest)| rest);
                *lane
            }
            _ => self.lane_of_pipe(peeled.piece),
        };
        if peeled.stack.is_empty() {
            return self.push_seamed(lane, text, origin);
        }
        // One entry of the journal's JSON can hold several lines.
        let mut origin = origin;
        for line in text.strip_suffix(b"\n").unwrap_or(text).split(|&byte| byte == b'\n') {
            let head = Head::of(line);
            self.push(
                lane,
                line,
                head,
                stamp,
                Origin { line_count: origin.line_count.max(head.is_some().into()), ..origin },
            );
            origin.line_count = 0;
        }
    }

    /// Pushes a line that may hold several records.
    fn push_seamed(&mut self, lane: usize, text: &[u8], origin: Origin) {
        let mut start = 0;
        for end in seam::seams(text, self.layout.is_flattened).into_iter().chain([text.len()]) {
            let mut piece = &text[start..end];
            piece = piece.strip_suffix("\u{feff}".as_bytes()).unwrap_or(piece);
            if self.layout.is_flattened {
                piece = piece.trim_ascii_end();
            }
            if start > 0 {
                self.lanes.close(lane);
            }
            self.push(lane, piece, Head::of(piece), None, Origin { id: origin.id + start as i64, ..origin });
            start = end;
        }
    }

    /// Ids must rise, also where a joined line is finished after one that started later.
    #[inline]
    fn push(&mut self, lane: usize, line: &[u8], head: Option<Head>, stamp: Option<Stamp>, origin: Origin) {
        let id = origin.id.max(self.last_id + 1);
        if !line.is_empty() {
            self.last_id = id;
        }
        self.lanes.push(lane, line, head, stamp, Origin { id, ..origin });
    }

    fn enter_section(&mut self, name: Option<String>) {
        self.lanes.close(self.section.1);
        if let Some((_, lane, _)) = self.last_source.take() {
            self.lanes.close(lane);
        }
        let stream = name.map_or(0, |name| self.stream_of(name, "section".into()));
        self.section = (stream, if stream == 0 { 0 } else { self.lane_in(stream, Vec::new(), |_| stream) });
    }

    /// A runtime copies standard output and standard error side by side, so a line of one can fall
    /// inside a record of the other.
    #[inline]
    fn lane_of_pipe(&mut self, piece: Option<Piece>) -> usize {
        let (stream, lane) = self.section;
        match piece {
            Some(Piece { is_stderr, .. }) if *self.first_is_stderr.get_or_insert(is_stderr) != is_stderr => {
                self.lane_in(stream, OTHER_PIPE.to_vec(), |_| stream)
            }
            _ => lane,
        }
    }

    fn lane_of(&mut self, source: &[u8], stack: Stack, indent: usize) -> usize {
        if let Some((_, lane, width)) = self.last_source.as_mut().filter(|(last, ..)| last == source) {
            *width = indent;
            return *lane;
        }
        // The units of a section are grouped apart, but the section is the stream.
        let section = self.section.0;
        let lane = self.lane_in(section, source.to_vec(), |this| match section {
            0 => this.stream_of(
                String::from_utf8_lossy(source.trim_ascii()).replace(' ', "/"),
                stack.names().collect::<Vec<_>>().join("+"),
            ),
            _ => section,
        });
        self.last_source = Some((source.to_vec(), lane, indent));
        lane
    }

    fn lane_in(&mut self, section: u32, source: Vec<u8>, stream: impl FnOnce(&mut Self) -> u32) -> usize {
        let key = (section, source);
        if let Some(&lane) = self.lanes_by_source.get(&key) {
            return lane;
        }
        if self.lanes.len() > STREAMS_MAX {
            self.too_many_streams = true;
            return 0;
        }
        let stream = stream(self);
        let lane = self.lanes.add(stream);
        self.lanes_by_source.insert(key, lane);
        lane
    }

    fn stream_of(&mut self, name: String, wrapper: String) -> u32 {
        if self.labels.len() == STREAMS_MAX {
            self.too_many_streams = true;
            return 0;
        }
        let index = self.labels.iter().position(|label| label.name == name).unwrap_or_else(|| {
            self.labels.push(Label { name, wrapper });
            self.labels.len() - 1
        });
        index as u32 + 1
    }
}

pub fn record_too_long() -> String {
    format!("a record is longer than the limit of {} MiB; the rest of it is in further rows", RECORD_BYTES_MAX >> 20)
}
