//! One statement's view of the inputs.
//!
//! A dataset fixes the files and their lengths when it is first used, so that both sides of a join
//! see the same bytes. It travels in the statement's DataFusion configuration and then in its
//! plan, so statements that run at the same time do not affect each other.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::Session;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::in_order::batches_in_order;
use super::jobs::OnWorkers;
use super::logs::Logs;
use super::memory::Collector;
use super::planner::Input;
use super::reading::Pass;
use super::source::Source;
use super::{Catalog, Exported, Want};
use crate::error::{Result, task_failed};
use crate::input::Snapshot;
use crate::tables::{Origin, Table};

#[derive(Debug)]
pub struct Dataset {
    pub catalog: Arc<Catalog>,
    snapshot: OnceCell<Arc<Snapshot>>,
    /// Sources that have rows of the logs already parsed, and are preferred to reading them again.
    shortcuts: Mutex<Vec<Arc<dyn Source>>>,
    /// The scans that the next [`Self::preload`] will serve.
    expected: Mutex<Vec<Want>>,
    /// The rows of `findings`, which are computed at most once for a dataset.
    pub findings: OnceCell<Vec<RecordBatch>>,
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
            expected: Mutex::default(),
            findings: OnceCell::new(),
        })
    }

    /// Makes a dataset of the same snapshot, to which shortcuts can be added without affecting this one.
    pub async fn fork(&self) -> Result<Arc<Self>> {
        Ok(Self::of_snapshot(Arc::clone(&self.catalog), self.snapshot().await?))
    }

    /// Makes a dataset that has the findings of this one, and at least the rows of these runs.
    #[cfg(feature = "cli")]
    pub async fn of_runs(&self, runs: &[&str]) -> Result<Arc<Self>> {
        let dataset = Self::of_snapshot(Arc::clone(&self.catalog), Arc::new(self.snapshot().await?.of_runs(runs)));
        if let Some(findings) = self.findings.get() {
            dataset.findings.get_or_init(|| std::future::ready(findings.clone())).await;
        }
        Ok(dataset)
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

    /// Lets `rows`, which are all that the logs have of `table`, answer in place of the logs.
    pub async fn keep(&self, table: &'static Table, rows: impl Stream<Item = Result<RecordBatch>>) -> Result<()> {
        let mut collector = Collector::new(&[Want::new(table, table.every_column(), self.catalog.window.sieve())]);
        rows.try_for_each(|batch| std::future::ready(collector.push(0, batch))).await?;
        self.add_shortcut(collector.finish()?);
        Ok(())
    }

    /// Adds scans to those that the next [`Self::preload`] will serve.
    pub fn expect(&self, scans: impl IntoIterator<Item = Want>) {
        self.expected.lock().extend(scans);
    }

    /// Reads the logs once, and keeps the rows for all the expected scans.
    ///
    /// The same pass can serve a caller who wants rows directly. The stream gives the batches of
    /// each of `direct` in file order, with its index. The kept rows are in place once it has ended.
    pub async fn preload(
        self: &Arc<Self>,
        direct: Vec<Want>,
    ) -> Result<BoxStream<'static, Result<(usize, RecordBatch)>>> {
        let expected = Want::merge(std::mem::take(&mut *self.expected.lock()));
        if direct.is_empty() && expected.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let direct_count = direct.len();
        let collector = Collector::new(&expected);
        let logs = self.snapshot().await?.logs.clone();
        let monitor = Arc::clone(&self.catalog.monitor);
        // An export wants every column of every table, which would push out the rows that questions need.
        let kept = self.catalog.kept.as_ref().filter(|_| direct.is_empty());
        let batches =
            batches_in_order(logs, Pass::new([direct, expected].concat(), self.catalog.settings, monitor, kept));
        let next = move |(mut batches, mut collector, dataset): (BoxStream<'static, _>, Collector, Arc<Self>)| async move {
            while let Some((index, batch)) = batches.try_next().await? {
                match usize::checked_sub(index, direct_count) {
                    Some(index) => collector.push(index, batch)?,
                    None => return Ok(Some(((index, batch), (batches, collector, dataset)))),
                }
            }
            dataset.add_shortcut(collector.finish()?);
            Ok(None)
        };
        Ok(stream::try_unfold((batches, collector, Arc::clone(self)), next).boxed())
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
            let (needs_prefix, window) = (snapshot.prefixes_exports, self.catalog.window);
            let needs_masking = self.catalog.settings.masks_secrets && !export.is_masked;
            let masks_for = needs_masking.then(|| Arc::clone(&self.catalog.monitor));
            let source =
                Exported { export: Arc::clone(export), first_file: *first_file, needs_prefix, window, masks_for };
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
