//! What all the tables of a session share: the inputs, and their snapshot for this statement.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Kept;
use crate::error::{Error, Result, lost};
use crate::input::{Inputs, Snapshot};
use crate::klog::clock::Overrides;
use crate::klog::time::Micros;
use crate::monitor::{Level, Monitor};
use crate::read::{Settings, Sieve};

/// `--since` and `--until`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub since: Option<Micros>,
    pub until: Option<Micros>,
}

impl Window {
    pub fn sieve(self) -> Sieve {
        match (self.since, self.until) {
            (None, None) => Sieve::Everything,
            (since, until) => Sieve::Between(since.unwrap_or(Micros::MIN), until.unwrap_or(Micros::MAX)),
        }
    }
}

#[derive(Debug)]
pub struct Catalog {
    inputs: Mutex<Inputs>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    /// Rows that stand in for a scan of the logs, by table.
    kept: Mutex<HashMap<&'static str, Arc<Kept>>>,
    pub settings: Settings,
    pub window: Window,
    /// Whether scans are shared out among workers.
    pub is_spread: bool,
    pub monitor: Arc<Monitor>,
}

impl Catalog {
    pub fn new(inputs: Inputs, settings: Settings, window: Window, is_spread: bool) -> Self {
        Self {
            inputs: Mutex::new(inputs),
            snapshot: Mutex::default(),
            kept: Mutex::default(),
            settings,
            window,
            is_spread,
            monitor: Arc::default(),
        }
    }

    pub fn add_input(&self, name: &Path) -> Result<()> {
        self.inputs.lock().add(name)
    }

    pub fn instance_credentials(&self) -> bool {
        self.inputs.lock().instance_credentials
    }

    /// The options that a command needs to give the same answers as this session.
    pub fn option_words(&self) -> Vec<String> {
        let time = |moment| {
            chrono::DateTime::from_timestamp_micros(moment)
                .unwrap_or_default()
                .to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
        };
        let options = [
            self.settings.overrides.year.map(|year| format!("--year={year}")),
            self.settings.overrides.zone.map(|zone| format!("--tz={}", String::from(zone))),
            self.window.since.map(|since| format!("--since={}", time(since))),
            self.window.until.map(|until| format!("--until={}", time(until))),
            self.inputs.lock().run_by.map(|run_by| format!("--run-by={run_by:?}").to_lowercase()),
        ];
        options.into_iter().flatten().collect()
    }

    pub fn input_names(&self) -> Vec<PathBuf> {
        self.inputs.lock().names().to_vec()
    }

    /// Lets the next scan see the files as they are by then.
    pub fn refresh(&self) {
        *self.snapshot.lock() = None;
        self.kept.lock().clear();
    }

    /// The same for every scan until [`Self::refresh`], so that both sides of a join agree.
    pub async fn snapshot(self: &Arc<Self>) -> Result<Arc<Snapshot>> {
        if let Some(snapshot) = &*self.snapshot.lock() {
            return Ok(Arc::clone(snapshot));
        }
        let catalog = Arc::clone(self);
        let find = move || {
            let mut inputs = catalog.inputs.lock();
            if inputs.names().is_empty() {
                return Err(Error::usage(
                    "there is no input: name a file, a directory or a URL (in the shell: .open PATH), or pipe a log in",
                ));
            }
            let known = catalog.snapshot.lock().clone();
            let snapshot = known.map_or_else(|| inputs.snapshot(&catalog.monitor).map(Arc::new), Ok)?;
            let has_options = catalog.settings.overrides != Overrides::default() || inputs.run_by.is_some();
            if let Some((export, _)) = snapshot.exports.first().filter(|_| has_options) {
                let problem = "--year, --tz and --run-by do not change an export; give them when exporting";
                let message = format!("{}: {problem}", export.name);
                catalog.monitor.notify(Level::Warning, message);
            }
            Ok(Arc::clone(catalog.snapshot.lock().insert(snapshot)))
        };
        tokio::task::spawn_blocking(find).await.map_err(lost)?
    }

    pub fn kept(&self, table: &str) -> Option<Arc<Kept>> {
        self.kept.lock().get(table).cloned()
    }

    pub fn set_kept(&self, kept: HashMap<&'static str, Arc<Kept>>) {
        *self.kept.lock() = kept;
    }
}
