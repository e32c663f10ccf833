//! What the first and the last records of a file show, which is enough to set it beside other files.

use crate::klog::frame::{Frame, Head};
use crate::klog::identity::Identity;
use crate::klog::midline;
use crate::klog::record::Record;
use crate::klog::text::number;
use crate::klog::time::Yearless;
use crate::wrapper::demux::{Demux, Position};
use crate::wrapper::framing::Framing;

/// How many records are kept from each end. Records that were logged at once may change places in a copy.
const RECORDS: usize = 3;
/// How much text is looked at, until it has that many records.
const WINDOWS_BYTES: [usize; 3] = [1 << 10, 8 << 10, usize::MAX];
/// How much text shows whether the lines name their writers.
const NEAR_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, Default)]
pub struct Ends {
    /// The first records that have a time of their own.
    pub first: Vec<Identity>,
    /// The last such records, if the sample was the whole file.
    pub last: Option<Vec<Identity>>,
    /// Whether its lines name the pod or the unit that wrote them.
    pub names_writers: bool,
    /// The machine that its journal is from.
    pub host: Option<String>,
    /// The address that an API server took for its own as it started.
    pub address: Option<String>,
    /// The minor release that it names as it starts, which is 28 for v1.28.13.
    pub release: Option<i64>,
    /// If it shows a cluster being created, the time of that. An API server does so when it finds etcd empty.
    pub birth: Option<Option<Yearless>>,
}

impl Ends {
    pub fn of(framing: Framing, sample: &[u8], is_whole: bool) -> Self {
        const BIRTH: &[u8] = b"created PriorityClass system-node-critical";
        const ADDRESS: &[u8] = b"external host was not specified, using ";
        const RELEASE: &[u8] = b"] Version: v1.";
        let near = &sample[..if framing.is_mixed { sample.len().min(NEAR_BYTES) } else { 0 }];
        let mut demux = Demux::new(framing);
        demux.read(&near[..memchr::memrchr(b'\n', near).unwrap_or(near.len())], Position::default(), true);
        let journal = demux.labels().iter().filter(|label| label.is_from_journal());
        let mut hosts = journal.filter_map(|label| Some(label.name.split_once('/')?.0));
        let first_of = |bytes: usize| {
            let text = &sample[..sample.len().min(bytes)];
            let mut all = identities(framing, text, false, is_whole && text.len() == sample.len());
            all.truncate(RECORDS);
            all
        };
        let time_before = |at: usize| {
            let (start, header) = midline::headers(&sample[at.saturating_sub(300)..at]).next_back()?;
            header.time(&String::from_utf8_lossy(&sample[at.saturating_sub(300) + start..at]))
        };
        let word_after = |text: &[u8], ends: &[u8]| {
            sample[memchr::memmem::find(sample, text)? + text.len()..].split(|byte| ends.contains(byte)).next()
        };
        Self {
            first: in_smallest_window(sample, first_of),
            last: is_whole.then(|| Self::last_in(framing, sample, true)),
            names_writers: !demux.labels().is_empty(),
            host: hosts.next().filter(|first| hosts.all(|host| host == *first)).map(str::to_owned),
            address: word_after(ADDRESS, b" \r\n\"\\").map(|word| String::from_utf8_lossy(word).into()),
            release: word_after(RELEASE, b".").and_then(number),
            birth: memchr::memmem::find(sample, BIRTH).map(time_before),
        }
    }

    /// The last records of a file that ends with `tail`, which may be all of it.
    pub fn last_in(framing: Framing, tail: &[u8], is_whole: bool) -> Vec<Identity> {
        let last_of = |bytes: usize| {
            let text = &tail[tail.len().saturating_sub(bytes)..];
            let mut all = identities(framing, text, !is_whole || text.len() < tail.len(), true);
            all.split_off(all.len().saturating_sub(RECORDS))
        };
        in_smallest_window(tail, last_of)
    }
}

/// `find` is given the size of a window on `text`.
fn in_smallest_window(text: &[u8], find: impl Fn(usize) -> Vec<Identity>) -> Vec<Identity> {
    let enough = |bytes| Some(find(bytes)).filter(|found| found.len() == RECORDS || bytes >= text.len());
    WINDOWS_BYTES.into_iter().find_map(enough).unwrap_or_default()
}

/// The identities of the records in a piece of a file that have a time of their own.
pub fn identities(framing: Framing, text: &[u8], starts_inside: bool, ends_file: bool) -> Vec<Identity> {
    let start = memchr::memchr(b'\n', text).filter(|_| starts_inside && !framing.is_flattened).unwrap_or(0);
    let records = Demux::new(framing).with_stamps(false).read(&text[start..], Position::default(), true);
    // The last record of a piece may be cut, and each of klog's files has a preamble of its own.
    let whole = &records.frames[..records.frames.len().saturating_sub(usize::from(!ends_file))];
    let identity = |frame: &Frame| {
        let record = Record::new(&records.text[frame.start as usize..frame.end as usize], frame.head);
        Identity::of(&record, None).filter(|_| frame.head != Head::Preamble)
    };
    whole.iter().filter_map(identity).collect()
}
