//! `allocations`: the cluster IPs that Services were given.

use super::column::{Column, Get, Shape, column};
use super::record_table::RecordTable;
use crate::klog::event::allocation::{self, Allocation};
use crate::read::Entry;

pub struct Allocations;

impl Shape for Allocations {
    type Row<'a> = Allocation<'a>;
}

impl RecordTable for Allocations {
    const NAME: &'static str = "allocations";
    const DESCRIPTION: &'static str =
        "One row per cluster IP given to a Service. Releases are not logged, so an IP can recur";
    const MARKERS: &'static [&'static str] = allocation::MARKERS;
    const HINT_IF_EMPTY: Option<&'static str> =
        Some("the API server logs them only from Kubernetes 1.23, when a Service is created");

    fn columns() -> Vec<Column<Self>> {
        vec![
            column("namespace", "The Service's namespace", Get::<Self>::Text(|row| row.namespace)),
            column("service", "The Service's name", Get::<Self>::Text(|row| row.service)),
            column("family", "`IPv4` or `IPv6`", Get::<Self>::Text(|row| Some(row.family))),
            column("ip", "The address", Get::<Self>::Text(|row| Some(row.ip))),
        ]
    }

    fn rows(entry: &Entry<'_>, mut emit: impl FnMut(&Allocation<'_>)) {
        allocation::each(&entry.record, |allocation| emit(&allocation));
    }
}
