//! `etcd_events`: etcd's reports of slow operations, elections and alarms.

use super::column::{Column, Get, Put, Shape, column};
use super::record_table::RecordTable;
use crate::klog::event::etcd::{self, EtcdEvent};
use crate::klog::time::Micros;
use crate::read::Entry;

pub struct EtcdEvents;

pub struct EventRow<'a> {
    event: EtcdEvent,
    logged: Option<Micros>,
    message: &'a str,
    each_attr: &'a dyn Fn(Put<'_>),
}

impl Shape for EtcdEvents {
    type Row<'a> = EventRow<'a>;
}

impl RecordTable for EtcdEvents {
    const NAME: &'static str = "etcd_events";
    const DESCRIPTION: &'static str = "One row per slow operation, leader change, compaction or alarm in etcd's log";
    const MARKERS: &'static [&'static str] = etcd::MARKERS;
    const IS_FOREIGN: bool = true;
    const HINT_IF_EMPTY: Option<&'static str> = Some("these come from etcd's own log, which must be among the inputs");

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        vec![
            column("kind", "What etcd reported",
                Get::<Self>::Text(|row| Some(row.event.kind)))
                .one_of(&["slow_apply", "slow_fsync", "trace", "late_heartbeat", "leader_change", "compaction",
                    "slow_request", "read_index_wait", "defragmentation", "alarm"]),
            column("start_ts", "The start that the record gives, or else `ts` less the duration",
                Get::<Self>::Time(|row| row.event.start.or_else(|| Some(row.logged? - row.event.duration.unwrap_or_default().micros())))),
            column("duration_ms", "How long it took; for a heartbeat, how late it was",
                Get::<Self>::Millis(|row| row.event.duration)),
            column("key", "The first key named: `/registry` and then the `key` of the API server's storage span",
                Get::<Self>::Text(|row| row.event.key.as_deref())),
            column("attrs", "The record's pairs",
                Get::<Self>::Map(|row, put| (row.each_attr)(put))),
            column("message", "The record's message",
                Get::<Self>::Text(|row| Some(row.message))),
        ]
    }

    fn rows(entry: &Entry<'_>, mut emit: impl FnMut(&EventRow<'_>)) {
        if let Some(event) = EtcdEvent::of(&entry.record) {
            emit(&EventRow {
                event,
                logged: entry.ts,
                message: entry.record.body(),
                each_attr: &|put| entry.record.each_attr(|key, value| put(key, &value.text())),
            });
        }
    }
}
