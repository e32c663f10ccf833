//! A block of whole records, as the tables see it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::input::{Log, Part};
use crate::klog::clock::{Stamp, YearSource};
use crate::klog::frame::{Frame, Head};
use crate::klog::record::Record;
use crate::klog::time::Micros;
use crate::limits::JSON_DEPTH_MAX;
use crate::secrets::{self, Context};
use crate::wrapper::lanes::Records;

/// One process's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stream {
    pub name: String,
    pub run: Arc<str>,
    pub component: Option<String>,
    pub node: Option<String>,
    pub wrapper: Option<String>,
    /// Whether the warnings of failed webhook calls were filtered out of its file.
    pub lacks_webhook_warnings: bool,
}

#[derive(Debug)]
pub struct Block<'a> {
    pub log: &'a Log,
    pub text: Cow<'a, str>,
    pub frames: Vec<Frame>,
    /// One for each frame, or none if the lines had no wrapper.
    pub stamps: Vec<Option<Stamp>>,
    /// One for each frame, or none if times were not asked for.
    pub times: Vec<Option<Micros>>,
    pub streams: Arc<Vec<Stream>>,
    /// Where the year came from, for each stream that needed one in this block.
    pub year_sources: BTreeMap<u32, YearSource>,
    pub is_flattened: bool,
    /// The file that this block starts, if it is the first of one.
    pub starts: Option<&'a Part>,
    /// Why a file was skipped or only partly read.
    pub notes: Vec<(&'a Part, String)>,
    /// The notices of damage that were given as it was read.
    pub damage: Vec<String>,
    pub is_last: bool,
    /// Whether its records may change if the log grows. See [`Bookmark`](super::Bookmark).
    pub is_provisional: bool,
    /// The first limit that a record passed while its rows were built.
    pub excess: RefCell<Option<(i64, String)>>,
}

/// A record together with its position and its time.
#[derive(Debug)]
pub struct Entry<'a> {
    pub record: Record<'a>,
    pub frame: &'a Frame,
    pub ts: Option<Micros>,
    streams: &'a [Stream],
    excess: &'a RefCell<Option<(i64, String)>>,
}

impl<'a> Block<'a> {
    pub fn empty(log: &'a Log, streams: Arc<Vec<Stream>>) -> Self {
        Self {
            log,
            text: Cow::Borrowed(""),
            frames: Vec::new(),
            stamps: Vec::new(),
            times: Vec::new(),
            streams,
            year_sources: BTreeMap::new(),
            is_flattened: false,
            starts: None,
            notes: Vec::new(),
            damage: Vec::new(),
            is_last: false,
            is_provisional: false,
            excess: RefCell::default(),
        }
    }

    pub fn set_records(&mut self, records: Records) {
        self.text = Cow::Owned(records.text);
        self.frames = records.frames;
        self.stamps = records.stamps;
    }

    /// Removes the records whose ids pass `is_dropped`.
    pub fn drop_records(&mut self, is_dropped: impl Fn(i64) -> bool) {
        let are_kept = || self.frames.iter().map(|frame| !is_dropped(frame.id));
        let (mut for_stamps, mut for_times) = (are_kept(), are_kept());
        self.stamps.retain(|_| for_stamps.next() == Some(true));
        self.times.retain(|_| for_times.next() == Some(true));
        self.frames.retain(|frame| !is_dropped(frame.id));
    }

    /// Masks the secret values in the records at `indexes`, and calls `count` with each record's id and how many it had.
    pub fn mask_secrets(&mut self, indexes: &[usize], mut count: impl FnMut(i64, usize)) {
        let mut masked = BTreeMap::new();
        for index in self.with_clues(indexes) {
            let frame = &self.frames[index];
            if let Some((record, secrets)) = secrets::mask(self.record(frame).raw, Context::None) {
                count(frame.id, secrets);
                masked.insert(index, record);
            }
        }
        if masked.is_empty() {
            return;
        }
        let mut text = String::with_capacity(self.text.len());
        for (index, frame) in self.frames.iter_mut().enumerate() {
            let record =
                masked.get(&index).map_or(&self.text[frame.start as usize..frame.end as usize], String::as_str);
            // A header holds positions in its record.
            if matches!(frame.head, Head::Klog(_)) && masked.contains_key(&index) {
                frame.head = Head::of(record.as_bytes()).unwrap_or(Head::Text);
            }
            (frame.start, frame.end) = (text.len() as u32, (text.len() + record.len()) as u32);
            text.extend([record, "\n"]);
        }
        self.text = Cow::Owned(text);
    }

    /// Those of `indexes` whose records have a sign of a secret. Records that follow each other in the text share one search.
    fn with_clues(&self, indexes: &[usize]) -> BTreeSet<usize> {
        let frame = |index: &usize| &self.frames[*index];
        let in_run = |run: &[usize]| {
            let (start, end) = (frame(&run[0]).start as usize, frame(&run[run.len() - 1]).end as usize);
            let owner = |at: usize| run[run.partition_point(|index| frame(index).start as usize <= start + at) - 1];
            Vec::from_iter(secrets::clues(&self.text[start..end]).map(owner))
        };
        indexes.chunk_by(|left, right| frame(left).end + 1 == frame(right).start).flat_map(in_run).collect()
    }

    #[inline]
    pub fn record(&self, frame: &Frame) -> Record<'_> {
        Record::new(&self.text[frame.start as usize..frame.end as usize], frame.head)
    }

    #[inline]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        let frame = &self.frames[index];
        Entry {
            record: self.record(frame),
            frame,
            ts: self.times.get(index).copied().flatten(),
            streams: &self.streams,
            excess: &self.excess,
        }
    }
}

impl Entry<'_> {
    pub fn stream(&self) -> &Stream {
        &self.streams[self.frame.stream as usize]
    }

    /// Reports it if building this record's rows met JSON that nests deeper than the limit.
    #[inline]
    pub fn check_depth(&self) {
        if self.record.was_too_deep() {
            self.exceeds("levels of JSON", JSON_DEPTH_MAX);
        }
    }

    /// Reports that this record has more of something than its rows can show.
    pub fn exceeds(&self, what: &str, limit: usize) {
        self.excess.borrow_mut().get_or_insert_with(|| {
            (self.frame.id, format!("a record has more than the limit of {limit} {what}; `raw` has the rest"))
        });
    }
}
