//! The log of one container as far as it has been fetched, through all its restarts.
//!
//! A fetch can only start at a whole second. So each starts a little before the last one ended, and
//! leaves out the lines that it has seen. If none of them comes again, lines may have been missed.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;

use chrono::{DateTime, SecondsFormat};

use super::kubectl::{Failure, Kubectl, has_preferences};
use super::pods::Container;
use crate::input::log::Log;
use crate::klog::time::{Dated, MINUTE, Micros, SECOND};
use crate::monitor::{Level, Monitor};
use crate::storage::{Growing, fingerprint};

/// These undo any defaults of the user's that would cut a log or change its lines.
const WHOLE_LOG: [&str; 4] = ["--tail=-1", "--limit-bytes=0", "--since=0s", "--prefix=false"];
/// Every component logs something within this time of its start.
const FIRST_LINE_DELAY_MAX: Micros = 2 * MINUTE;

/// What the kubelet answers for an instance whose log it has removed.
const REMOVED: [&str; 3] =
    ["previous terminated container", "unable to retrieve container logs", "failed to try resolving symlinks"];

#[derive(Debug)]
pub struct Transcript {
    log: Log,
    pub growing: Arc<Growing>,
    /// The id of the instance that the last line came from.
    instance: Option<String>,
    /// The stamps and hashes of the lines from [`Self::overlap_start`] on.
    recent: VecDeque<(Micros, u64)>,
    latest: Option<Micros>,
    /// Why the last fetch failed.
    pub failure: Option<String>,
    /// Why lines may be missing for good.
    pub gap: Option<String>,
}

pub struct Fetch<'a> {
    pub since: Option<Micros>,
    /// Whether to wait for more until the container or the connection ends.
    pub follows: bool,
    pub is_stopped: &'a (dyn Fn() -> bool + Sync),
    pub monitor: &'a Monitor,
}

/// One run of `kubectl logs`.
struct Reception<'a> {
    /// The id of the instance that is asked for. It is empty if that is not known.
    id: &'a str,
    is_previous: bool,
    /// Lines before this stamp have all been seen.
    start: Option<Micros>,
    /// How many times each line from `start` on has been seen.
    seen: HashMap<u64, usize>,
    /// Whether the first line had been seen, once there has been one.
    overlaps: Option<bool>,
    /// Whether to stop if the first line has not been seen.
    needs_overlap: bool,
    first_stamp: Option<Micros>,
    unfinished_line: Vec<u8>,
    /// The last line that has no stamp, and so is the kubelet's own.
    complaint: Option<Failure>,
}

impl Reception<'_> {
    fn has_stopped(&self) -> bool {
        self.needs_overlap && self.overlaps == Some(false)
    }
}

impl Transcript {
    pub(super) fn new(log: Log) -> Self {
        let growing = Growing::starting_with(None, chrono::Utc::now().timestamp_micros());
        Self { log, growing, instance: None, recent: VecDeque::new(), latest: None, failure: None, gap: None }
    }

    pub fn name(&self) -> &str {
        &self.log.stream
    }

    pub fn log(&self) -> Log {
        let mut log = self.log.clone();
        log.parts[0].grow(|file| self.growing.fill(file));
        log.parts[0].file.damage = self.failure.clone().or_else(|| self.gap.clone());
        log
    }

    /// Adds what `container` has logged since the last fetch: first in its previous instance, and then in its current one.
    pub fn fetch(&mut self, kubectl: &Kubectl, container: &Container, fetch: &Fetch<'_>) {
        let has_started = container.current.is_some() || container.previous.is_some() || self.instance.is_some();
        self.failure = match self.try_fetch(kubectl, container, fetch) {
            Ok(()) => (!has_started).then(|| "not read: its container has not started".to_owned()),
            Err(failure) => Some(format!("not read to its end: {failure}")),
        };
    }

    fn try_fetch(&mut self, kubectl: &Kubectl, container: &Container, fetch: &Fetch<'_>) -> Result<(), Failure> {
        let known = self.instance.clone().filter(|id| !id.is_empty());
        let mut current = container.current.as_deref();
        let mut previous = container.previous.as_deref();
        if let Some(id) = current.filter(|id| known.as_deref() == Some(id)) {
            let mut reception = Reception { needs_overlap: true, ..self.reception(id, false) };
            let outcome = self.receive_all(kubectl, container, &mut reception, fetch);
            if !reception.has_stopped() {
                return outcome;
            }
            // The status may be from before a restart, as it is when the API server itself has just come back.
            (previous, current) = (Some(id), Some(""));
        }
        let mut unread = None;
        let mut is_joined = false;
        let latest = self.latest;
        if let Some(id) = previous {
            let mut reception = self.reception(id, true);
            match self.receive_all(kubectl, container, &mut reception, fetch) {
                Ok(()) => is_joined = reception.overlaps == Some(true),
                Err(failure) if failure.says_any(&REMOVED) => {
                    if self.instance.is_none() {
                        let problem = "the log of its previous container has been removed";
                        fetch.monitor.notify(Level::Warning, format!("{}: {problem}", self.name()));
                    }
                }
                // Going on to the current instance would put the rest of this one out of reach.
                Err(failure @ Failure::Silent) => return Err(failure),
                Err(failure) if self.instance.is_some() => return Err(failure),
                Err(failure) => unread = Some(format!("its previous container was not read: {failure}")),
            }
        }
        if let Some(time) = latest.and_then(DateTime::from_timestamp_micros).filter(|_| known.is_some() && !is_joined) {
            let cause = "the kubelet no longer has the place at which klogq stopped";
            self.note_gap(format!("{cause}, so records after {} UTC may be missing", time.format("%T")), fetch);
        }
        if let Some(id) = current {
            let mut reception = self.reception(id, false);
            self.receive_all(kubectl, container, &mut reception, fetch)?;
            let started = container.started.filter(|&started| known.is_none() && fetch.since <= Some(started));
            if let Some((started, first)) = started.zip(reception.first_stamp)
                && first - started > FIRST_LINE_DELAY_MAX
                && let Some(first) = DateTime::from_timestamp_micros(first)
            {
                let problem =
                    format!("the kubelet has rotated this log, and gives it only from {} UTC", first.format("%F %T"));
                fetch.monitor.notify(
                    Level::Warning,
                    format!("{}: {problem}. The rest is in /var/log/pods on its node", self.name()),
                );
            }
        }
        unread.into_iter().for_each(|gap| self.note_gap(gap, fetch));
        Ok(())
    }

    fn note_gap(&mut self, gap: String, fetch: &Fetch<'_>) {
        // A fetch that follows may not return for days.
        if fetch.follows {
            fetch.monitor.notify(Level::Damage, format!("{}: {gap}", self.name()));
        } else {
            self.gap = Some(gap);
        }
    }

    fn overlap_start(&self) -> Option<Micros> {
        self.latest.map(|latest| latest - latest.rem_euclid(SECOND) - SECOND)
    }

    fn reception<'a>(&self, id: &'a str, is_previous: bool) -> Reception<'a> {
        let mut seen = HashMap::new();
        self.recent.iter().for_each(|(_, hash)| *seen.entry(*hash).or_default() += 1);
        let start = self.overlap_start();
        Reception {
            id,
            is_previous,
            start,
            seen,
            overlaps: None,
            needs_overlap: false,
            first_stamp: None,
            unfinished_line: Vec::new(),
            complaint: None,
        }
    }

    fn receive_all(
        &mut self,
        kubectl: &Kubectl,
        container: &Container,
        reception: &mut Reception<'_>,
        fetch: &Fetch<'_>,
    ) -> Result<(), Failure> {
        let follows = fetch.follows && !reception.is_previous;
        let since = reception.start.or(fetch.since).and_then(DateTime::from_timestamp_micros);
        let options = [
            Some(format!("--namespace={}", container.namespace)),
            Some(format!("--container={}", container.name)),
            since.map(|since| format!("--since-time={}", since.to_rfc3339_opts(SecondsFormat::Secs, true))),
            reception.is_previous.then(|| "--previous".to_owned()),
            follows.then(|| "--follow".to_owned()),
        ];
        let options =
            WHOLE_LOG.into_iter().filter(|_| has_preferences()).chain(options.iter().flatten().map(String::as_str));
        let arguments: Vec<_> =
            ["logs", "--timestamps"].into_iter().chain(options).chain(["--", &container.pod]).collect();
        match kubectl.run(&arguments, fetch.is_stopped, |bytes| self.receive(bytes, reception)) {
            // A kubelet older than 1.29 falls silent when it rotates the log, so a quiet connection is made anew.
            Err(Failure::Silent) if follows && (reception.first_stamp.is_some() || reception.start.is_none()) => {}
            outcome => outcome?,
        }
        // Half a line at the end of a connection will come again, whole, with the next one.
        if !reception.unfinished_line.is_empty() && (!follows || Dated::parse(&reception.unfinished_line).is_none()) {
            self.receive(b"\n", reception)?;
        }
        reception.complaint.take().map_or(Ok(()), Err)
    }

    fn receive(&mut self, bytes: &[u8], reception: &mut Reception<'_>) -> io::Result<()> {
        let Some(newline) = memchr::memrchr(b'\n', bytes) else {
            reception.unfinished_line.extend_from_slice(bytes);
            return Ok(());
        };
        let mut lines = std::mem::replace(&mut reception.unfinished_line, bytes[newline + 1..].to_vec());
        lines.extend_from_slice(&bytes[..=newline]);
        let mut new = Vec::with_capacity(lines.len());
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            let Some(stamp) = Dated::parse(line).and_then(|(dated, _)| dated.utc()) else {
                reception.complaint = Failure::said(line).or(reception.complaint.take());
                continue;
            };
            reception.first_stamp.get_or_insert(stamp);
            let hash = fingerprint(line);
            let seen = reception.seen.get_mut(&hash).filter(|count| **count > 0).map(|count| *count -= 1);
            if seen.is_none() && reception.start.is_some_and(|start| stamp < start) {
                continue;
            }
            reception.overlaps.get_or_insert(seen.is_some());
            if reception.has_stopped() {
                return Err(io::Error::other("the log does not go on from where it was left"));
            }
            if seen.is_none() {
                new.extend_from_slice(line);
                self.latest = self.latest.max(Some(stamp));
                self.recent.push_back((stamp, hash));
            }
        }
        let start = self.overlap_start();
        while self.recent.pop_front_if(|(stamp, _)| Some(*stamp) < start).is_some() {}
        if new.is_empty() {
            return Ok(());
        }
        self.instance = Some(reception.id.to_owned());
        self.growing.append(&new, self.latest.unwrap_or_default())
    }
}
