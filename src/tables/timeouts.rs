//! `timeouts`: requests that timed out or were aborted.

use super::column::{Column, Get, Shape, column};
use super::record_table::RecordTable;
use crate::klog::event::timeout::{self, Timeout};
use crate::read::Entry;

pub struct Timeouts;

impl Shape for Timeouts {
    type Row<'a> = Timeout;
}

impl RecordTable for Timeouts {
    const NAME: &'static str = "timeouts";
    const DESCRIPTION: &'static str = "One row per request that timed out or was aborted; logged from 1.22";
    const MARKERS: &'static [&'static str] = timeout::MARKERS;

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        vec![
            column("verb", "As in `requests`, but the query is not logged, so a watch reads as `LIST`",
                Get::<Self>::Decoded(|row| row.verb())).one_of(crate::klog::api::VERBS),
            column("url", "The path",
                Get::<Self>::Text(|row| row.url.as_deref())),
            column("overrun_ms", "How long the handler ran on after the timeout, which is not the request's latency",
                Get::<Self>::Millis(|row| row.overrun)),
        ]
    }

    fn rows(entry: &Entry<'_>, emit: impl FnMut(&Timeout)) {
        Timeout::of(&entry.record).iter().for_each(emit);
    }
}
