//! The tables, and how records become their Arrow batches.
//!
//! Each column is declared once, with its description and the function that computes it. The
//! schemas, `.schema`, the reference page and the metadata of an export all come from that.

mod allocations;
mod api_calls;
mod audit_events;
mod audited;
mod by_object;
mod changes;
mod column;
pub mod episodes;
mod etcd_events;
mod events;
mod field_changes;
mod files;
mod findings;
mod lines;
mod record_table;
mod requests;
mod spelling;
pub mod table;
mod timeouts;
mod traces;
mod webhook_failures;

use std::sync::LazyLock;

pub use self::column::{ColumnInfo, type_name};
pub use self::files::FILES_VIEW;
pub use self::spelling::{Spelling, status_prefilter};
use self::table::batch_of;
pub use self::table::{Origin, Table};

static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    vec![
        record_table::table::<lines::Lines>(),
        record_table::table::<traces::Traces>(),
        record_table::table::<traces::TraceSteps>(),
        record_table::table::<allocations::Allocations>(),
        files::table(),
        record_table::table::<requests::Requests>(),
        record_table::table::<audit_events::AuditEvents>(),
        record_table::table::<etcd_events::EtcdEvents>(),
        record_table::table::<webhook_failures::WebhookFailures>(),
        record_table::table::<timeouts::Timeouts>(),
        episodes::table(),
        episodes::traces_table(),
        api_calls::table(),
        changes::table(),
        field_changes::table(),
        events::table(),
        findings::table(),
    ]
});

impl Table {
    pub fn all() -> &'static [Self] {
        &TABLES
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TABLES.iter().find(|table| table.name == name)
    }

    pub fn lines() -> &'static Self {
        Self::known("lines")
    }

    pub fn traces() -> &'static Self {
        Self::known("traces")
    }

    pub fn requests() -> &'static Self {
        Self::known("requests")
    }

    pub fn audit_events() -> &'static Self {
        Self::known("audit_events")
    }

    pub fn episodes() -> &'static Self {
        Self::known("episodes")
    }

    pub fn findings() -> &'static Self {
        Self::known("findings")
    }

    /// The table of this name, which must exist.
    pub fn known(name: &str) -> &'static Self {
        Self::named(name).expect("the table is in the list")
    }
}
