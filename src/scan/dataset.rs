//! One statement's view of the inputs.
//!
//! A dataset fixes the files and their lengths when it is first used, so that both sides of a join
//! see the same bytes. It travels in the statement's DataFusion configuration and then in its
//! plan, so statements that run at the same time do not affect each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::jobs::OnWorkers;
use super::logs::Logs;
use super::planner::Input;
use super::source::Source;
use super::{Catalog, Exported, Kept, Ready};
use crate::error::{Result, task_failed};
use crate::input::Snapshot;
use crate::tables::{Origin, Table};

#[derive(Debug)]
pub struct Dataset {
    pub catalog: Arc<Catalog>,
    snapshot: OnceCell<Arc<Snapshot>>,
    /// Sources that have rows of the logs already parsed, and are preferred to reading them again.
    shortcuts: Mutex<Vec<Arc<dyn Source>>>,
    /// The tables of the diagnosis that have been computed, by their names.
    pub diagnosed: tokio::sync::Mutex<BTreeMap<String, Arc<dyn TableProvider>>>,
}

impl Dataset {
    /// Makes a dataset that will see the inputs as they are when it is first scanned.
    pub fn new(catalog: Arc<Catalog>) -> Arc<Self> {
        Self::of_snapshot(catalog, None)
    }

    pub fn of_snapshot(catalog: Arc<Catalog>, snapshot: impl Into<Option<Arc<Snapshot>>>) -> Arc<Self> {
        Arc::new(Self {
            catalog,
            snapshot: OnceCell::new_with(snapshot.into()),
            shortcuts: Mutex::default(),
            diagnosed: tokio::sync::Mutex::default(),
        })
    }

    /// Makes a dataset of the same snapshot, which has none of the shortcuts of this one, and keeps its rows in `kept`.
    pub async fn fork(&self, kept: Option<Arc<Kept>>) -> Result<Arc<Self>> {
        Ok(Self::of_snapshot(Arc::new(Catalog { kept, ..Catalog::clone(&self.catalog) }), self.snapshot().await?))
    }

    /// Makes a dataset of the same snapshot and with the same shortcuts, which keeps no rows.
    #[cfg(feature = "cli")]
    pub async fn keeping_nothing(&self) -> Result<Arc<Self>> {
        let fork = self.fork(None).await?;
        fork.shortcuts.lock().clone_from(&self.shortcuts.lock());
        Ok(fork)
    }

    /// Makes a dataset that has at least the rows of these runs.
    #[cfg(feature = "cli")]
    pub async fn of_runs(&self, runs: &[&str]) -> Result<Arc<Self>> {
        Ok(Self::of_snapshot(Arc::clone(&self.catalog), Arc::new(self.snapshot().await?.of_runs(runs))))
    }

    pub async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let find = || async {
            let catalog = Arc::clone(&self.catalog);
            tokio::task::spawn_blocking(move || catalog.snapshot().map(Arc::new)).await.map_err(task_failed)?
        };
        self.snapshot.get_or_try_init(find).await.cloned()
    }

    /// Whether any statement has asked for its inputs.
    pub fn was_read(&self) -> bool {
        self.snapshot.initialized()
    }

    /// Whether the only input is an export that has `table` stored.
    pub async fn has_stored(&self, table: &Table) -> Result<bool> {
        let snapshot = self.snapshot().await?;
        let is_stored = matches!(&snapshot.exports[..], [(export, _)] if export.tables.contains_key(table.name));
        Ok(is_stored && !snapshot.prefixes_exports)
    }

    /// Lets `source` answer in place of the logs, for any scan that its contents cover.
    pub fn add_shortcut(&self, source: impl Source + 'static) {
        self.shortcuts.lock().push(Arc::new(source));
    }

    /// Notes that the logs have no row of `table` within `--since` and `--until`.
    pub fn note_empty(&self, table: &'static Table) {
        self.add_shortcut(Ready { is_original: self.catalog.window.is_unbounded(), ..Ready::new(table, Vec::new()) });
    }

    /// Where the rows of `table` come from: each export, and all the logs together, in the order of their first files.
    pub(super) async fn inputs(&self, table: &'static Table, in_order: bool) -> Result<Vec<Input>> {
        let snapshot = self.snapshot().await?;
        let catalog = || Arc::clone(&self.catalog);
        let input = |name: &str, source| Input { name: name.to_owned(), source, shortcuts: Vec::new() };
        let on_workers = |snapshot| -> Arc<dyn Source> { Arc::new(OnWorkers { table, snapshot, catalog: catalog() }) };
        let mut inputs = Vec::new();
        if self.catalog.uses_workers() && !snapshot.exports.is_empty() {
            inputs.push((
                0,
                input("the exports", on_workers(Snapshot { logs: Vec::new(), ..Snapshot::clone(&snapshot) })),
            ));
        }
        for (export, first_file) in snapshot.exports.iter().filter(|_| !self.catalog.uses_workers()) {
            let needs_prefix = snapshot.prefixes_exports;
            let needs_masking = self.catalog.settings.masks_secrets && !export.is_masked;
            let masks_for = needs_masking.then(|| Arc::clone(&self.catalog.monitor));
            let source = Exported { export: Arc::clone(export), first_file: *first_file, needs_prefix, masks_for };
            inputs.push((*first_file, input(&export.name, Arc::new(source))));
        }
        if !snapshot.logs.is_empty() || inputs.is_empty() {
            let first_file = snapshot.logs.first().map_or(0, |log| log.parts[0].number);
            let logs = || Snapshot { exports: Vec::new(), ..Snapshot::clone(&snapshot) };
            // With fewer runs than workers, it is quicker to have them all parse, and to derive the table here.
            let is_derived_on_workers = matches!(table.origin, Origin::Derived(_))
                && !in_order
                && self.catalog.uses_workers()
                && logs().by_run().len() >= self.catalog.workers.max(2);
            let source = match is_derived_on_workers {
                true => on_workers(logs()),
                false => Arc::new(Logs { snapshot: Arc::clone(&snapshot), catalog: catalog() }),
            };
            inputs.push((first_file, Input { shortcuts: self.shortcuts.lock().clone(), ..input("the logs", source) }));
        }
        inputs.sort_by_key(|(first_file, _)| *first_file);
        Ok(inputs.into_iter().map(|(_, input)| input).collect())
    }
}

/// The dataset of a session's latest statement. It serves queries that are planned in a
/// DataFusion context of the caller's own, whose configuration carries no dataset.
#[derive(Clone, Debug)]
pub struct LatestDataset(Arc<Mutex<Arc<Dataset>>>);

impl LatestDataset {
    pub fn new(dataset: Arc<Dataset>) -> Self {
        Self(Arc::new(Mutex::new(dataset)))
    }

    pub fn set(&self, dataset: Arc<Dataset>) {
        *self.0.lock() = dataset;
    }

    /// The dataset that the statement being planned carries, or else the latest one.
    pub fn unless_in(&self, state: &dyn Session) -> Arc<Dataset> {
        state.config().get_extension().unwrap_or_else(|| Arc::clone(&self.0.lock()))
    }
}
