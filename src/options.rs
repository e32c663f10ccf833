//! The settings of a session.

use std::path::PathBuf;

use chrono::{DateTime, Utc};

use crate::cluster::Workers;
use crate::error::{Error, Result};
use crate::input::RunBy;
use crate::klog::clock::Zone;
use crate::klog::undated::Undated;
use crate::read::Settings;
use crate::scan::{CheckChoice, Window};

/// How a [`Session`](crate::Session) reads its inputs. The defaults suit most logs.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) settings: Settings,
    pub(crate) window: Window,
    /// `--since` and `--until` where they have no date. They become a part of `window` once the logs have given it.
    pub(crate) undated: [Option<Undated>; 2],
    /// Whether the logs will be followed.
    pub(crate) is_live: bool,
    pub(crate) run_by: Option<RunBy>,
    pub(crate) memory_limit: Option<usize>,
    pub(crate) instance_credentials: bool,
    pub(crate) workers: Option<Workers>,
    pub(crate) checks: CheckChoice,
    pub(crate) queries: Vec<PathBuf>,
    pub(crate) keeps_secrets: bool,
    /// Whether only one question will be asked, so that keeping its rows would be of no use.
    pub(crate) is_one_shot: bool,
}

impl Options {
    /// Sets the year of each stream's first record, overriding what the log says.
    #[must_use]
    pub fn year(mut self, year: u16) -> Self {
        self.settings.overrides.year = Some(year.into());
        self
    }

    /// Sets the zone in which the logs were written: a name such as `Asia/Kolkata`, or `+05:30`.
    ///
    /// # Errors
    ///
    /// If `zone` is neither.
    pub fn time_zone(mut self, zone: &str) -> Result<Self> {
        self.settings.overrides.zone = Some(Zone::try_from(zone.to_owned()).map_err(Error::usage)?);
        Ok(self)
    }

    /// Leaves out the records from before this time.
    #[must_use]
    pub fn since(mut self, time: DateTime<Utc>) -> Self {
        self.window.since = Some(time.timestamp_micros());
        self
    }

    /// Leaves out the records from this time on.
    #[must_use]
    pub fn until(mut self, time: DateTime<Utc>) -> Self {
        self.window.until = Some(time.timestamp_micros());
        self
    }

    /// Adds the SQL files in a directory to the checks that the diagnosis runs.
    #[must_use]
    pub fn checks(mut self, directory: impl Into<PathBuf>) -> Self {
        let directory = directory.into();
        self.checks.directories.push(std::path::absolute(&directory).unwrap_or(directory));
        self
    }

    /// Leaves the check with this id out of the diagnosis. `all` leaves out every check for a cause.
    #[must_use]
    pub fn skip_check(mut self, id: impl Into<String>) -> Self {
        self.checks.skipped.push(id.into());
        self
    }

    /// Adds a directory to the [`Library`](crate::Library) of the session, after any that were added before.
    #[must_use]
    pub fn queries(mut self, directory: impl Into<PathBuf>) -> Self {
        self.queries.push(directory.into());
        self
    }

    /// Leaves secret values, such as the data of Secrets and issued tokens, in exports and reports.
    /// They are masked otherwise. A query always shows what the logs hold.
    #[must_use]
    pub fn keep_secrets(mut self) -> Self {
        self.keeps_secrets = true;
        self
    }

    /// Sets the bytes that sorts, joins and groups may hold before they spill to disk or fail.
    /// The columns that are kept for later calls use what those leave free.
    #[must_use]
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.memory_limit = Some(bytes);
        self
    }
}
