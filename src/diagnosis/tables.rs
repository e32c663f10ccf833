//! The shared tables, to which the logs are reduced before any check runs.
//!
//! Each but `messages` is a file in `queries/diagnosis`, which describes it.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::{concat_batches, filter_record_batch};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::MemTable;
use datafusion::error::DataFusionError;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use super::check::Check;
use super::columns::{Columns, arrow_failed};
use super::messages::{self, Messages};
use super::phases::Phases;
use crate::engine::{Engine, Statement};
use crate::error::Result;
use crate::scan::LogScan;
use crate::tables::Table;

macro_rules! definitions {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../queries/diagnosis/", $name, ".sql")))),*] };
}

/// These read the ordinary tables, in one pass over the logs that they share with `messages`.
const FROM_LOGS: [(&str, &str); 4] = definitions!["streams", "calls", "slow_traces", "trace_stalls"];
/// These read the shared tables before them.
const DERIVED: [(&str, &str); 8] =
    definitions!["starts", "phases", "clues", "slow_lists", "slow_writes", "stalls", "even_writes", "periods"];
const WITH_PHASE: [&str; 5] = ["calls", "clues", "slow_lists", "stalls", "even_writes"];
/// These are dropped before the checks run, since other tables have all their rows.
const INTERMEDIATE: [&str; 3] = ["messages", "slow_traces", "trace_stalls"];

pub struct SharedTables<'a> {
    engine: &'a Engine,
    tables: HashMap<&'static str, RecordBatch>,
}

impl<'a> SharedTables<'a> {
    /// Reads the logs, and registers the shared tables in the engine's context.
    pub async fn build(engine: &'a Engine, checks: &[Check]) -> Result<Self> {
        let from_logs = parse(&FROM_LOGS)?;
        let derived = parse(&DERIVED)?;
        let texts = texts_of(checks, &derived);
        let statements = from_logs.iter().map(Check::statement).collect::<Result<Vec<_>>>()?;
        expect_messages(engine, checks).await?;
        engine.preload(&statements).await?;

        let mut shared = Self { engine, tables: HashMap::new() };
        // Each of these two keeps one core busy. The report's own queries need the episodes again.
        let ((), messages) = futures::try_join!(engine.keep(Table::episodes()), read_messages(engine, &texts))?;
        shared.register("messages", messages)?;
        for ((name, _), statement) in FROM_LOGS.iter().zip(&statements) {
            shared.register(name, shared.query(statement).await?)?;
        }
        // The tables are small from here on, and one partition is quicker to plan.
        engine.context.state_ref().write().config_mut().options_mut().execution.target_partitions = 1;
        for ((name, _), definition) in DERIVED.iter().zip(&derived) {
            shared.register(
                name,
                shared.query(&definition.statement()?).await.map_err(|error| definition.error(error))?,
            )?;
        }
        let phases = Phases::new(shared.get("phases"))?;
        for name in WITH_PHASE {
            shared.register(name, phases.append_to(shared.get(name))?)?;
        }
        for name in INTERMEDIATE {
            shared.tables.remove(name);
            engine.context.deregister_table(name).map_err(failed)?;
        }
        Ok(shared)
    }

    pub fn get(&self, name: &str) -> &RecordBatch {
        &self.tables[name]
    }

    /// Runs a check. A built-in one is not even planned if the tables that it starts from are empty.
    pub async fn run(&mut self, check: &Check) -> Result<Option<RecordBatch>> {
        let matches = self.matches(check)?;
        let has_rows = |name: &String| self.tables.get(name.as_str()).is_none_or(|table| table.num_rows() > 0);
        if check.is_built_in && matches.num_rows() == 0 && !check.also_from.iter().any(has_rows) {
            return Ok(None);
        }
        self.register("matches", matches)?;
        self.query(&check.statement()?).await.map(Some).map_err(|error| check.error(error))
    }

    /// The rows of `clues` that contain one of the check's texts.
    fn matches(&self, check: &Check) -> Result<RecordBatch> {
        let clues = self.get("clues");
        let finders: Vec<_> = check.texts.iter().map(memchr::memmem::Finder::new).collect();
        let texts = Columns(clues).text("text")?;
        // Equal texts mostly share their bytes, so each view is searched only once.
        let mut known = foldhash::HashMap::default();
        let search = |row| finders.iter().any(|finder| finder.find(texts.value(row).as_bytes()).is_some());
        let is_match = |row| Some(*known.entry(texts.views()[row]).or_insert_with(|| search(row)));
        filter_record_batch(clues, &(0..clues.num_rows()).map(is_match).collect::<BooleanArray>()).map_err(arrow_failed)
    }

    async fn query(&self, statement: &Statement) -> Result<RecordBatch> {
        let rows = self.engine.execute(statement).await?;
        let schema = rows.schema();
        let batches: Vec<_> = rows.try_collect().await.map_err(|error| statement.explain(&error))?;
        concat_batches(&schema, &batches).map_err(arrow_failed)
    }

    fn register(&mut self, name: &'static str, rows: RecordBatch) -> Result<()> {
        let table = MemTable::try_new(rows.schema(), vec![vec![rows.clone()]]).map_err(failed)?;
        self.engine.context.deregister_table(name).map_err(failed)?;
        self.engine.context.register_table(name, Arc::new(table)).map_err(failed)?;
        self.tables.insert(name, rows);
        Ok(())
    }
}

fn parse(definitions: &[(&str, &str)]) -> Result<Vec<Check>> {
    definitions.iter().map(|(name, sql)| Check::parse(name, sql)).collect()
}

fn texts_of<'a>(checks: &'a [Check], derived: &'a [Check]) -> Vec<&'a str> {
    checks.iter().chain(derived).flat_map(|check| &check.texts).map(String::as_str).collect()
}

/// Has the next pass over the logs keep the records that these checks look for.
pub async fn expect_messages(engine: &Engine, checks: &[Check]) -> Result<()> {
    let scan = messages::plan_scan(engine, &texts_of(checks, &parse(&DERIVED)?)).await.map_err(failed)?;
    let expect = |node: &Arc<dyn datafusion::physical_plan::ExecutionPlan>| {
        engine.dataset.expect(LogScan::of(node.as_ref()).map(|scan| scan.want.clone()));
        Ok(TreeNodeRecursion::Continue)
    };
    scan.apply(expect).map(drop).map_err(failed)
}

async fn read_messages(engine: &Engine, texts: &[&str]) -> Result<RecordBatch> {
    let scan = messages::plan_scan(engine, texts).await.map_err(failed)?;
    let mut batches = execute_stream(scan, engine.context.task_ctx()).map_err(failed)?;
    let mut messages = Messages::new(texts);
    while let Some(batch) = batches.try_next().await.map_err(failed)? {
        messages.add(&batch)?;
    }
    messages.finish()
}

/// Recovers klogq's own error, such as an unreadable file, from inside DataFusion's.
fn failed(error: DataFusionError) -> crate::error::Error {
    match error.find_root() {
        DataFusionError::External(inner) if let Some(own) = inner.downcast_ref::<crate::error::Error>() => own.clone(),
        other => crate::error::Error::new(other.to_string()),
    }
}
