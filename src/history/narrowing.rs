//! Reads the logs once, and holds the records that name some objects. The queries of a history then read no log.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;

use crate::engine::Engine;
use crate::error::Result;
use crate::read::{Settings, Sieve};
use crate::scan::{Catalog, Dataset, Merge, Ready, Want, Wants, Window};
use crate::tables::{Spelling, Table};

/// If the records take more than this, each query reads the logs itself.
const HELD_BYTES_MAX: usize = 256 << 20;

#[rustfmt::skip]
const COLUMNS: [&str; 30] = [
    "record_id", "file", "run", "stream", "component", "line", "ts", "start_ts", "username", "impersonated_user", "agent",
    "client_ip", "verb", "api_verb", "api_group", "resource", "subresource", "namespace", "object_name", "query", "status",
    "stage", "mutating_webhook", "is_dry_run", "request_object", "response_object", "format", "severity", "raw", "template",
];

/// The rows of each want, unless they have grown too large.
struct Held {
    rows: Option<Vec<Vec<RecordBatch>>>,
    bytes: usize,
}

/// An engine with no time window, whose tables may lack the rows that have none of `names`.
pub async fn narrowed(engine: &Engine, names: &BTreeSet<String>) -> Result<Engine> {
    let snapshot = engine.dataset.snapshot().await?;
    let catalog = Catalog { window: Window::default(), kept: None, ..engine.catalog().clone() };
    let narrowed = engine.on(Dataset::of_snapshot(Arc::new(catalog.clone()), Arc::clone(&snapshot)));
    if !snapshot.exports.is_empty() || catalog.uses_workers() {
        return Ok(narrowed);
    }
    let has_name = |spelling: Spelling, other: &str| {
        let each = names.iter().map(|name| spelling.prefilter(name).unwrap_or_default());
        Sieve::any(each.chain([Sieve::containing_any(&[other])]))
    };
    let shows_object = ["field_changes", "events"].into_iter().flat_map(|table| Table::known(table).input_scans());
    let shows_object = shows_object.filter_map(|((table, _), sieve)| (table == Table::audit_events()).then_some(sieve));
    let of_collection = "\"deletecollection\"";
    let shows_object = Sieve::any(shows_object.chain([Sieve::containing_any(&[of_collection])]));
    let named_line = Sieve::any(names.iter().map(|name| Spelling::Verbatim.prefilter(name).unwrap_or_default()));
    let wants = [
        (Table::audit_events(), Sieve::all([has_name(Spelling::Encoded, of_collection), shows_object])),
        (Table::requests(), has_name(Spelling::QuotedUri, "DELETE")),
        (Table::lines(), Sieve::all([Sieve::NoAuditEvent, named_line])),
    ]
    .map(|(table, sieve)| Want::new(table, table.select(COLUMNS).1, sieve));

    // Only the real values show which secrets have changed, so the story is masked when it is whole.
    let settings = Settings { masks_secrets: false, ..catalog.settings };
    let original = Dataset::of_snapshot(Arc::new(Catalog { settings, ..catalog }), snapshot);
    let (mut held, all) = (Held { rows: Some(vec![Vec::new(); wants.len()]), bytes: 0 }, wants.to_vec());
    original
        .fold(&engine.context.state(), Wants { all, first_kept: 0 }, |want, rows| Ok((want, rows)), &mut held)
        .await?;
    for (want, rows) in wants.into_iter().zip(held.rows.into_iter().flatten()) {
        narrowed.dataset.add_shortcut(Ready {
            columns: want.projection,
            is_original: true,
            ..Ready::new(want.table, rows)
        });
    }
    Ok(narrowed)
}

impl Merge<(usize, RecordBatch)> for Held {
    async fn merge(&mut self, (want, batch): (usize, RecordBatch)) -> Result<()> {
        self.bytes += batch.get_array_memory_size();
        self.rows.take_if(|_| self.bytes > HELD_BYTES_MAX);
        if let Some(rows) = &mut self.rows {
            rows[want].push(batch);
        }
        Ok(())
    }
}
