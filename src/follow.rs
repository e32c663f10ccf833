//! Running statements again and again on logs that grow.
//!
//! Each round has an engine whose dataset is a snapshot of the [`Live`] inputs. A statement that
//! only filters and projects sees just the new rows. Any other sees all the rows in the window, of
//! which it reads only the new ones, since the session has kept the rest.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::engine::Engine;
use crate::error::{Error, Result, task_failed};
use crate::input::{Extent, Live, POLL, Snapshot};
use crate::scan::{Catalog, Dataset, Kept, NewRows, Progress, Window};
use crate::session::Session;

pub struct Follower {
    engine: Engine,
    live: Live,
    kept: Arc<Kept>,
    window: Window,
    /// What had arrived by the last round, and when that began.
    last: Option<(Extent, Instant)>,
    /// Whether the kept rows of the last round show when a record leaves the window.
    has_kept_all: bool,
    progress: Arc<Mutex<Progress>>,
}

impl Follower {
    /// Starts to follow the inputs of `session`, except for the file at `output`, which must not be one yet.
    /// `engine` is one of the session's. Its kept rows are dropped at the start and at the end.
    pub async fn start(session: &Session, engine: Engine, output: &Path) -> Result<Self> {
        let catalog = Arc::clone(&engine.dataset.catalog);
        let kept = session
            .catalog()
            .kept
            .clone()
            .ok_or_else(|| Error::usage("workers do not follow logs; leave out --workers"))?;
        let window = catalog.window.slid_to(chrono::Utc::now().timestamp_micros());
        let output = output.to_owned();
        let start = move || {
            catalog.check_has_inputs()?;
            Live::start(&catalog.inputs.lock(), window.since, &output, Arc::clone(&catalog.monitor))
        };
        let live = tokio::task::spawn_blocking(start).await.map_err(task_failed)??;
        kept.clear();
        Ok(Self { engine, live, kept, window, last: None, has_kept_all: false, progress: Arc::default() })
    }

    /// An engine that sees the logs as they are now.
    pub fn engine(&self) -> Engine {
        self.engine_of(Arc::new(self.live.snapshot(false)))
    }

    fn engine_of(&self, snapshot: Arc<Snapshot>) -> Engine {
        let catalog =
            Catalog { window: self.window, kept: Some(Arc::clone(&self.kept)), ..self.engine.catalog().clone() };
        self.engine.on(Dataset::of_snapshot(Arc::new(catalog), snapshot))
    }

    /// Whether the last round saw the end of every input.
    pub fn has_ended(&self) -> bool {
        self.last.is_some_and(|(extent, _)| extent.has_ended)
    }

    /// Waits a moment. If records have arrived, returns an engine whose tables have only their rows.
    pub async fn new_rows(&mut self) -> Result<Option<Engine>> {
        if let Some((_, began)) = self.last {
            tokio::time::sleep_until(began + POLL).await;
        }
        let extent = self.live.extent()?;
        if self.last.replace((extent, Instant::now())).is_some_and(|(last, _)| last == extent) {
            return Ok(None);
        }
        let snapshot = Arc::new(self.live.snapshot(!extent.has_ended));
        let engine = self.engine_of(Arc::clone(&snapshot));
        let (catalog, progress) = (Arc::clone(&engine.dataset.catalog), Arc::clone(&self.progress));
        engine.dataset.add_shortcut(NewRows { snapshot, catalog, progress, is_last: extent.has_ended });
        Ok(Some(engine))
    }

    /// Waits until `every` has passed since the last round began, and runs `work` on all the rows in
    /// the window. Returns `None` if they are the same as then, unless `is_restless`.
    pub async fn round<T>(
        &mut self,
        every: Duration,
        is_restless: bool,
        work: impl AsyncFnOnce(&Engine) -> Result<T>,
    ) -> Result<Option<T>> {
        while let Some(left) = self.last.and_then(|(_, began)| every.checked_sub(began.elapsed()))
            && !self.live.extent()?.has_ended
        {
            sleep(left.min(2 * POLL)).await;
        }
        let extent = Extent { recent_bytes: 0, ..self.live.extent()? };
        let has_grown = self.last.replace((extent, Instant::now())).is_none_or(|(last, _)| last != extent);
        let window = self.window.slid_to(chrono::Utc::now().timestamp_micros());
        let has_slid = window != self.window && (self.kept.slide(self.window, window)? || !self.has_kept_all);
        self.window = window;
        if !(has_grown || has_slid || is_restless) {
            return Ok(None);
        }
        let (snapshot, began) = (Arc::new(self.live.snapshot(false)), self.kept.now());
        let outcome = work(&self.engine_of(Arc::clone(&snapshot))).await?;
        let (kept, settings) = (Arc::clone(&self.kept), self.engine.catalog().settings);
        let end = move || kept.end_round(began, &snapshot, window.since, settings);
        self.has_kept_all = tokio::task::spawn_blocking(end).await.map_err(task_failed)??;
        Ok(Some(outcome))
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.kept.clear();
    }
}
