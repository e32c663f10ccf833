//! Which files could have the same records, and in which of them such a record counts.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::error::Result;
use crate::input::component::{self, Kind};
use crate::input::{Bundle, Format, Log, Part, threads_for, without_compression};
use crate::klog::identity::Basis;
use crate::platform::on_threads;

/// klog writes a record to the file of its severity and to the files of all lower severities.
const SEVERITIES: [&str; 4] = [".INFO", ".WARNING", ".ERROR", ".FATAL"];

pub struct File<'a> {
    pub log: &'a Log,
    pub part: &'a Part,
    pub format: &'a Format,
    /// Its name without its compression and without anything from klog's severity on.
    family: &'a str,
    /// It is above 0 for a file of klog's that has only the records of some severities.
    pub severity: usize,
}

/// The files that hold records, in order of preference: a record counts in the first that has it.
pub fn files_of(bundle: &Bundle) -> Result<Vec<File<'_>>> {
    let mut files = open(bundle.logs.iter().filter(|log| kind_by_name(log).is_none()))?;
    // Fetching an object is slow, so its name is believed if that leaves it without a rival.
    let mut by_kind: HashMap<_, Vec<_>> = HashMap::new();
    bundle
        .logs
        .iter()
        .filter_map(|log| Some((kind_by_name(log)?, log)))
        .for_each(|(kind, log)| by_kind.entry(kind).or_default().push(log));
    let has_rival = |log: &Log, alike: &[&Log]| {
        let others = alike.iter().copied().chain(files.iter().map(|file| file.log));
        others
            .into_iter()
            .any(|other| may_share_records(log, other) && (!std::ptr::eq(log, other) || log.parts.len() > 1))
    };
    let named: Vec<_> =
        by_kind.values().flat_map(|alike| alike.iter().copied().filter(|log| has_rival(log, alike))).collect();
    files.extend(open(named.into_iter())?);
    files.sort_by_key(|File { log, part, format, severity, .. }| {
        let arrival = log.following.map(|following| following.arrival);
        (arrival, format.envelope.is_some(), *severity, Reverse(log.text_bytes()), log.stream.len(), part.number)
    });
    Ok(files)
}

fn kind_by_name(log: &Log) -> Option<Kind> {
    let of_cloud = log.place.batch_start.map(|_| ("", false));
    let of_container = log.place.component.as_deref().map(|name| component::kind_by_name(name).unwrap_or_default());
    of_cloud.or(of_container).or_else(|| component::kind_by_name(&log.stream)).filter(|_| log.is_remote())
}

fn open<'a>(logs: impl Iterator<Item = &'a Log>) -> Result<Vec<File<'a>>> {
    let parts: Vec<_> = logs.flat_map(|log| log.parts.iter().map(move |part| (log, part))).collect();
    let formats = on_threads(&parts, threads_for(parts.iter().map(|(_, part)| *part)), |&(_, part)| part.format());
    let mut files = Vec::new();
    for ((log, part), format) in parts.into_iter().zip(formats) {
        let (name, format) = (without_compression(&part.file.name), format?);
        let marked =
            SEVERITIES.iter().enumerate().find_map(|(severity, mark)| Some((name.rsplit_once(mark)?.0, severity)));
        let (family, severity) = marked.unwrap_or((name, 0));
        files.extend(format.is_log.then_some(File { log, part, format, family, severity }));
    }
    Ok(files)
}

/// Whether their paths leave it possible. A cloud's batches of one log are read in turn, which finds their repeats.
fn may_share_records(left: &Log, right: &Log) -> bool {
    let [own, other] = [&left.place, &right.place];
    !(std::ptr::eq(left, right) && own.batch_start.is_some())
        && agree(own.writer.as_ref(), other.writer.as_ref())
        && agree(own.component.as_ref(), other.component.as_ref())
        && agree(own.node.as_ref(), other.node.as_ref())
}

fn agree<T: PartialEq>(left: Option<T>, right: Option<T>) -> bool {
    left.zip(right).is_none_or(|(left, right)| left == right)
}

impl File<'_> {
    pub fn name(&self) -> &str {
        &self.part.file.name
    }

    /// Whether it may hold the records of several programs, in an order that is not that of their own times.
    pub fn has_many_writers(&self) -> bool {
        self.format.envelope.is_some() || self.format.ends.names_writers || self.format.framing.is_dump
    }

    /// The program that wrote all of it, if that is known.
    pub fn program(&self) -> Option<&str> {
        self.log.place.component.as_deref().or(self.format.component).filter(|_| !self.has_many_writers())
    }

    fn is_audit_log(&self) -> Option<bool> {
        let first = self.format.ends.first.first().filter(|_| !self.has_many_writers());
        first.map(|first| first.basis == Basis::AuditId).filter(|&is_audit| is_audit || !self.format.has_audit_events)
    }

    /// syslog may add the domain to the name that the journal has.
    fn host(&self) -> Option<&str> {
        let host = self.format.ends.host.as_deref()?;
        Some(host.split_once('.').filter(|_| !host.starts_with(char::is_numeric)).map_or(host, |(short, _)| short))
    }

    /// Whether both are known to be from one process or one journal, so that any record which both have is one record.
    pub fn is_kin(&self, other: &Self) -> bool {
        let has_same_writer = self.log.place.writer.is_some() && self.log.place.writer == other.log.place.writer;
        self.family == other.family || has_same_writer || self.host().is_some() && self.host() == other.host()
    }

    pub fn may_repeat(&self, other: &Self) -> bool {
        // A container's log is not in the journal.
        let is_apart = |file: &Self, other: &Self| {
            file.host().is_some() && other.log.place.writer.is_some() && other.host().is_none()
        };
        let are_alike = || {
            agree(self.program(), other.program())
                && agree(self.is_audit_log(), other.is_audit_log())
                && !is_apart(self, other)
                && !is_apart(other, self)
        };
        self.part.number != other.part.number
            && may_share_records(self.log, other.log)
            && agree(self.host(), other.host())
            && (self.is_kin(other) || self.log.run == other.log.run && are_alike())
    }
}
