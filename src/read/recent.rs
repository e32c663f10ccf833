//! Remembers the latest records of one log, to notice when it delivers one again.
//!
//! Nearly every record is later than all before it, and so is new without any search. A record that is
//! slightly out of order is compared with its few neighbours. Only a jump back in time needs a hash table.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::input::Log;
use crate::klog::time::{MILLISECOND, Micros};
use crate::limits::{RECENT_FOLLOWED_RECORDS_MAX, RECENT_RECORDS_MAX, STREAMS_MAX};

/// How many neighbours are compared before the table is used.
const NEIGHBOURS_MAX: usize = 32;
/// Threads of one process log out of order by less than this.
const JITTER_MAX: Micros = 100 * MILLISECOND;

#[derive(Clone, Debug)]
pub struct Recent {
    /// The key of each record, with the latest time that the log had reached by then.
    records: VecDeque<(u64, Micros)>,
    records_max: usize,
    /// The keys of the oldest records. It is brought up to date only when it is needed.
    table: HashSet<u64>,
    /// For each stream, the time of its last record, and whether that had been sent before.
    streams: HashMap<u64, (Micros, bool)>,
}

impl Recent {
    pub fn for_log(log: &Log) -> Self {
        let records_max = if log.following.is_some() { RECENT_FOLLOWED_RECORDS_MAX } else { RECENT_RECORDS_MAX };
        Self { records: VecDeque::new(), records_max, table: HashSet::default(), streams: HashMap::default() }
    }

    pub fn held_bytes(&self) -> usize {
        self.records.len() * size_of::<(u64, Micros)>() + self.table.capacity() * size_of::<u64>()
    }

    /// Whether a record with this key has come before. Records with one key must have one time.
    #[inline]
    pub fn has_seen(&mut self, key: u64, time: Micros) -> bool {
        let latest = self.records.back().map_or(Micros::MIN, |(_, latest)| *latest);
        if time <= latest && self.has(key, time) {
            return true;
        }
        if self.records.len() == self.records_max
            && let Some((oldest, _)) = self.records.pop_front()
            && !self.table.is_empty()
        {
            self.table.remove(&oldest);
        }
        self.records.push_back((key, latest.max(time)));
        false
    }

    /// The same for a record that is known only by its text and time, which a process may really log twice. It would do so
    /// at once, so the record is a repeat only if its stream has jumped in time to get to it, or is amid such repeats.
    pub fn is_sent_again(&mut self, stream: u64, key: u64, time: Micros) -> bool {
        let follows_jump = |&(last, was_repeat): &(Micros, bool)| was_repeat || (time - last).abs() > JITTER_MAX;
        let is_repeat =
            self.has_seen(key ^ stream.rotate_left(1), time) && self.streams.get(&stream).is_some_and(follows_jump);
        if self.streams.len() > STREAMS_MAX {
            self.streams.clear();
        }
        self.streams.insert(stream, (time, is_repeat));
        is_repeat
    }

    fn has(&mut self, key: u64, time: Micros) -> bool {
        let mut neighbours = self.records.iter().rev().take_while(|(_, latest)| *latest >= time);
        if neighbours.clone().nth(NEIGHBOURS_MAX).is_none() {
            return neighbours.any(|(other, _)| *other == key);
        }
        self.table.extend(self.records.range(self.table.len()..).map(|(key, _)| *key));
        self.table.contains(&key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_known_at_any_distance_up_to_the_limit() {
        let mut recent = Recent { records_max: 100, ..Recent::for_log(&Log::default()) };
        for number in 0..1000_i64 {
            assert!(!recent.has_seen(number as u64, number));
            let earlier = number - number % 100;
            assert!(recent.has_seen(earlier as u64, earlier));
        }
        assert!(recent.has_seen(900, 900) && !recent.has_seen(899, 899));
        assert!(recent.records.len() == 100 && recent.table.len() <= 100);
    }
}
