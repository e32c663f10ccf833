//! The entry point of the library.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::Utc;
use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt, future, stream};
use parking_lot::Mutex;

use crate::cluster::Cluster;
use crate::diagnosis;
use crate::engine::{self, Engine, Resources};
use crate::error::{Error, ErrorKind, Result};
use crate::explain::{self, Question};
use crate::export;
use crate::history::{History, Subject};
use crate::input::{Inputs, kubernetes};
use crate::klog::undated::Times;
use crate::monitor::{Level, Monitor, Notice};
use crate::options::Options;
use crate::query::{Library, Query};
use crate::read::Settings;
use crate::report::Report;
use crate::scan::{Catalog, Dataset, Kept, LatestDataset};
use crate::tables::Table;

/// Logs as SQL tables.
///
/// Each call sees the files as they are when it starts, and calls may run at the same time.
/// The columns that a call parses are kept for later ones, within [`Options::memory_limit`].
pub struct Session {
    engine: Engine,
    latest: LatestDataset,
    library: Arc<Library>,
    keeps_secrets: bool,
}

impl Session {
    /// Opens files, directories, globs, archives, exports, URLs, `k8s://` or `-`. Nothing is read yet,
    /// unless the options have a time whose date the logs must give.
    ///
    /// # Errors
    ///
    /// If a path does not exist, or the options contradict each other.
    pub async fn open(inputs: impl IntoIterator<Item = impl AsRef<Path>>, options: Options) -> Result<Self> {
        let inputs: Vec<_> = inputs.into_iter().map(|input| input.as_ref().to_owned()).collect();
        Self::open_with(&inputs, options, Arc::default()).await
    }

    /// Like [`Self::open`], for a caller who watches `monitor` meanwhile.
    pub(crate) async fn open_with(inputs: &[PathBuf], options: Options, monitor: Arc<Monitor>) -> Result<Self> {
        let Options {
            settings,
            mut window,
            undated,
            is_live,
            run_by,
            memory_limit,
            instance_credentials,
            workers,
            checks,
            queries,
            keeps_secrets,
            is_one_shot,
        } = options;
        let library = Arc::new(Library::open(queries)?);
        let mut times = Times::default();
        times.add(undated);
        // Logs that are still being written reach today.
        if is_live || inputs.iter().any(|input| kubernetes::is_cluster(input)) {
            let today = std::mem::take(&mut times).place(&[], Utc::now().timestamp_micros());
            window = window.with_undated(undated, &today.map_err(Error::usage)?);
        }
        let mut named = Inputs::new(run_by, instance_credentials, window.since);
        inputs.iter().try_for_each(|input| named.add(input)).map_err(|error| error.or_kind(ErrorKind::Io))?;
        let worker_count = workers.as_ref().map_or(0, |workers| workers.addresses.len());
        let cluster = workers.map(|workers| Cluster::new(workers, &monitor)).transpose()?;
        named.lister = cluster.as_ref().map(Cluster::as_lister);
        let mut resources = Resources::new(memory_limit, cluster)?;
        let inputs = Arc::new(Mutex::new(named));
        let mut catalog = Catalog { inputs, settings, window, workers: worker_count, monitor, kept: None, checks };
        if !times.is_empty() {
            let engine = Engine::new(resources.clone(), Dataset::new(Arc::new(catalog.clone()))).await?;
            let moments = engine.place_times(&times).await;
            catalog.window = window.with_undated(undated, &moments.map_err(|error| error.or_kind(ErrorKind::Usage))?);
        }
        if catalog.window.since.zip(catalog.window.until).is_some_and(|(since, until)| since > until) {
            return Err(Error::usage("--since is later than --until"));
        }
        if !is_one_shot && worker_count == 0 {
            let kept = Kept::new(Arc::clone(&resources.environment.memory_pool), catalog.window);
            resources.environment = kept.share(&resources.environment)?;
            catalog.kept = Some(kept);
        }
        let dataset = Dataset::new(Arc::new(catalog));

        let mut engine = Engine::new(resources.clone(), Arc::clone(&dataset)).await?;
        engine.saved = Some(library.clone());
        let latest = LatestDataset::new(dataset);
        diagnosis::register(&engine.context, &resources, &latest)?;
        Ok(Self { engine, latest, library, keeps_secrets })
    }

    /// Returns the saved queries, which `FROM saved('name')` reads too.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Runs SQL, and streams the rows of its last statement.
    ///
    /// # Errors
    ///
    /// If the SQL is wrong or an input cannot be found. Errors in reading come from the stream.
    pub async fn sql(&self, sql: &str) -> Result<SendableRecordBatchStream> {
        self.run(&Query::new(sql)?).await
    }

    /// Runs a saved query, or SQL with parameters, and streams the rows of its last statement.
    ///
    /// # Errors
    ///
    /// As for [`Self::sql`], and if a parameter has no value.
    pub async fn run(&self, query: &Query) -> Result<SendableRecordBatchStream> {
        let engine = self.begin();
        let mut statements = query.statements()?;
        let last = statements.pop().ok_or_else(|| Error::query("there is no SQL statement to run"))?;
        for statement in statements {
            engine.carry_out(&statement).await?;
        }
        let rows = engine.execute(&last).await?;
        let schema = rows.schema();
        let warning = stream::once(async move { Ok(engine.warn_of_empty_window().await.map(|()| None)?) });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, rows.chain(warning.try_filter_map(future::ok)))))
    }

    /// Diagnoses the inputs, and returns a verdict and ranked findings for each run.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, or one of the user's own checks is invalid.
    pub async fn report(&self) -> Result<Report> {
        Report::of(&self.begin_for_others(), &[]).await
    }

    /// Says what is different about a stretch of time, or about some requests. Each row is a pattern, best first.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, the condition is wrong, or the logs have no requests to compare.
    pub async fn explain(&self, question: &Question) -> Result<RecordBatch> {
        explain::answer(&self.begin(), question).await
    }

    /// Tells the story of one object: its writes with their diffs, its Events and the log lines that name it, with those
    /// of the objects that it owns. Secret values are masked, unless [`Options::keep_secrets`] is set.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, or the logs have nothing of the object, or have it in several namespaces.
    pub async fn history(&self, subject: &Subject) -> Result<RecordBatch> {
        let history = History::of(&self.begin_for_others(), subject).await?;
        history.remarks.iter().for_each(|remark| self.catalog().monitor.advise(Level::Hint, remark.clone()));
        history.rows()
    }

    /// Writes each table to `directory/TABLE.parquet`: all of them, or on failure none. Secret values
    /// are masked, unless [`Options::keep_secrets`] is set.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, the directory cannot be written, or it holds a file of a
    /// table's name that klogq did not write.
    pub async fn export(&self, directory: impl AsRef<Path>) -> Result<()> {
        self.export_tables(directory, &[]).await
    }

    /// Like [`Self::export`], but writes only the tables of these names, unless there are none.
    ///
    /// # Errors
    ///
    /// As for [`Self::export`], if a name is not that of a table, and if an earlier export in the
    /// directory has a table that is not named.
    pub async fn export_tables(&self, directory: impl AsRef<Path>, tables: &[String]) -> Result<()> {
        export::write(&self.begin_for_others(), directory.as_ref(), tables).await.map(drop)
    }

    /// Lets later SQL read `table` as `name`, in place of any table that was added under that name.
    ///
    /// # Errors
    ///
    /// If the name is that of one of klogq's own tables, other than `events`, `changes` and `field_changes`.
    pub fn add_table(&self, name: &str, table: Arc<dyn TableProvider>) -> Result<()> {
        let name = TableReference::from(name);
        if Table::named(name.table()).is_some_and(|table| !table.yields_name) {
            return Err(Error::usage(format!("`{name}` is one of klogq's own tables; choose another name")));
        }
        let context = &self.engine.context;
        let added = context.deregister_table(name.clone()).and_then(|_| context.register_table(name, table));
        added.map(drop).map_err(|error| Error::from(error).or_kind(ErrorKind::Usage))
    }

    /// Adds the tables, klogq's functions and its remedies for DataFusion's wrong answers to a context
    /// of the caller's own. The remedies are planner rules and settings, and apply to all its queries.
    /// The few forms that only klogq's own parser can correct are refused there.
    ///
    /// Queries in that context see the files as they were at the first scan, or at the latest call
    /// of another method that reads them. Rows come in file order only if the context has one
    /// target partition.
    ///
    /// # Errors
    ///
    /// If the context has a table of the same name.
    pub async fn register(&self, context: &SessionContext) -> Result<()> {
        Engine::register(context, &self.latest).await?;
        diagnosis::register(context, &self.engine.resources, &self.latest)?;
        engine::add_remedies(context, Arc::clone(&self.catalog().monitor));
        Ok(())
    }

    /// Returns the notices since the last call, such as a guessed year or an input that was only
    /// partly read. Call it after the rows have been consumed.
    pub fn take_notices(&self) -> Vec<Notice> {
        self.catalog().monitor.take_notices()
    }

    /// Returns an engine with a new dataset, which will see the files as they are now.
    pub(crate) fn begin(&self) -> Engine {
        let dataset = Dataset::new(Arc::clone(&self.engine.dataset.catalog));
        self.latest.set(Arc::clone(&dataset));
        self.engine.begin(dataset)
    }

    /// Like [`Self::begin`], for an export, a report or a history. Those are passed on, so they have their secrets masked.
    pub(crate) fn begin_for_others(&self) -> Engine {
        let engine = self.begin();
        if self.keeps_secrets {
            return engine;
        }
        // The rows that questions have kept hold the secrets.
        let settings = Settings { masks_secrets: true, ..self.catalog().settings };
        let catalog = Catalog { settings, kept: None, ..self.catalog().clone() };
        engine.on(Dataset::new(Arc::new(catalog)))
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        self.engine.catalog()
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Session").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn bytes_read(sql: &str) -> u64 {
        let (monitor, log) = (Arc::<Monitor>::default(), "fixtures/recorded/v1.29-text-v0/apiserver.log");
        let options = Options { is_one_shot: true, ..Options::default() };
        let session = Session::open_with(&[log.into()], options, Arc::clone(&monitor)).await.unwrap();
        session.sql(sql).await.unwrap().try_collect::<Vec<_>>().await.unwrap();
        monitor.progress().0
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn one_diagnosis_gives_all_the_tables_of_a_statement() {
        let once = bytes_read("SELECT run FROM findings").await;
        assert!(once > 0);
        for sql in [
            "SELECT run FROM findings UNION ALL SELECT run FROM diagnosis.links",
            "SELECT run FROM diagnosis.links UNION ALL SELECT run FROM findings",
            "SELECT run FROM diagnosis.verdicts WHERE run IN (SELECT run FROM diagnosis.stalls)",
        ] {
            assert_eq!(bytes_read(sql).await, once, "{sql}");
        }
    }
}
