//! The entries of one envelope in the order in which they were logged, each once.
//!
//! The first entry in time may be the last in the file, so the whole file is read before any is given.

use std::io::{self, Read};

use super::recent::Recent;
use super::sort::{Item, Sorter};
use crate::envelope::order::{TraceJoiner, ties_are_reversed};
use crate::envelope::{Entry, Envelope, Problems};
use crate::error::describe;
use crate::klog::identity::key_of;
use crate::klog::time::Micros;
use crate::storage::is_fatal;

/// How many entries show in which direction those with equal times are listed.
const SAMPLE_ENTRIES: usize = 4000;
const SAMPLE_BYTES_MAX: usize = 16 << 20;

pub struct Entries {
    /// The name of the envelope.
    pub name: &'static str,
    pub problems: Problems,
    /// Whether any entry was left out because it had been delivered before.
    pub had_repeats: bool,
    sorted: Box<dyn Iterator<Item = io::Result<Placed>> + Send>,
    joiner: TraceJoiner,
}

/// An entry with its time and its place in the file, which is negated if ties are listed newest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Placed(Micros, i64, Entry);

impl Entries {
    /// `recent` has the entries of the log's earlier files, since a batch may be sent again in the next.
    pub fn read(envelope: &Envelope, text: impl Read, recent: &mut Recent) -> io::Result<Self> {
        let mut placer = Placer::new(envelope.is_reversed);
        let mut had_repeats = false;
        let (mut problems, outcome) = envelope.read(text, &mut |entry| {
            let is_repeat = was_delivered(&entry, recent);
            had_repeats |= is_repeat;
            if is_repeat { Ok(()) } else { placer.push(Entry { id: None, ..entry }) }
        });
        match outcome {
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => problems.damage = Some(format!("damaged ({}); the rest was not read", describe(&error))),
            Ok(()) => {}
        }
        placer.place_waiting()?;
        let sorted = Box::new(placer.sorter.finish()?);
        Ok(Self { name: envelope.name, problems, had_repeats, sorted, joiner: TraceJoiner::default() })
    }

    /// The next entries, which have at least `bytes` of text unless they are the last.
    pub fn take(&mut self, bytes: usize) -> io::Result<Vec<Entry>> {
        let (mut entries, mut taken, mut has_ended) = (Vec::new(), 0, false);
        while taken < bytes {
            match self.joiner.pop(has_ended) {
                Some(group) => entries.extend(group.inspect(|entry| taken += entry.text.len() + 1)),
                None if has_ended => break,
                None => match self.sorted.next().transpose()? {
                    Some(Placed(.., entry)) => self.joiner.push(entry),
                    None => has_ended = true,
                },
            }
        }
        Ok(entries)
    }
}

fn was_delivered(entry: &Entry, recent: &mut Recent) -> bool {
    let Some(time) = entry.time else { return false };
    let (stream, key) = (key_of(&entry.stream), key_of((&entry.text, time)));
    let has_known_id = entry.id.as_ref().is_some_and(|id| recent.has_seen(key_of((id, stream, key)), time));
    recent.is_sent_again(stream, key, time) || has_known_id
}

/// Gives each entry its place in the order.
struct Placer {
    sorter: Sorter<Placed>,
    /// The first entries wait here until they have shown the direction of ties.
    waiting: Vec<Entry>,
    waiting_bytes: usize,
    ties_are_reversed: Option<bool>,
    last: (Micros, i64),
}

impl Placer {
    fn new(is_reversed: bool) -> Self {
        let ties_are_reversed = is_reversed.then_some(true);
        Self { sorter: Sorter::new(), waiting: Vec::new(), waiting_bytes: 0, ties_are_reversed, last: (Micros::MIN, 0) }
    }

    fn push(&mut self, entry: Entry) -> io::Result<()> {
        self.waiting_bytes += entry.bytes();
        self.waiting.push(entry);
        if self.waiting.len() < SAMPLE_ENTRIES && self.waiting_bytes < SAMPLE_BYTES_MAX {
            Ok(())
        } else {
            self.place_waiting()
        }
    }

    /// An entry with no time stays next to the one before it.
    fn place_waiting(&mut self) -> io::Result<()> {
        let is_reversed = *self.ties_are_reversed.get_or_insert_with(|| ties_are_reversed(self.waiting.iter()));
        for entry in self.waiting.drain(..) {
            self.last = (entry.time.unwrap_or(self.last.0), self.last.1 + if is_reversed { -1 } else { 1 });
            self.sorter.push(Placed(self.last.0, self.last.1, entry))?;
        }
        Ok(())
    }
}

impl Item for Placed {
    fn bytes(&self) -> usize {
        self.2.bytes()
    }

    fn write(&self, out: &mut Vec<u8>) {
        let Self(time, place, Entry { line, stream, text, .. }) = self;
        [*time, *place, self.2.time.is_some().into(), *line, stream.len() as i64, text.len() as i64].write(out);
        out.extend_from_slice(stream.as_bytes());
        out.extend_from_slice(text.as_bytes());
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let [time, place, has_time, line, stream_bytes, text_bytes] = Item::read(from)?;
        let mut read_text = |length: i64| {
            let mut bytes = vec![0; length as usize];
            from.read_exact(&mut bytes)?;
            String::from_utf8(bytes).map_err(io::Error::other)
        };
        let (stream, text) = (read_text(stream_bytes)?, read_text(text_bytes)?);
        Ok(Self(time, place, Entry { line, time: (has_time != 0).then_some(time), stream, text, id: None }))
    }
}
