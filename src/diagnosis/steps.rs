//! The steps of the diagnosis in turn, for all the runs of one dataset.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::json::ReaderBuilder;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider};

use super::checks::{self, Check, Observation, Observed};
use super::columns::arrow_failed;
use super::facts::Facts;
use super::finding::Finding;
use super::findings::{self, Found, Judgement, Victim};
use super::links::{self, Link};
use super::reading::marks::Mark;
use super::reading::{self, Riders};
use super::sheet::Sheet;
use super::sources::{self, Period};
use super::streamed::Streamed;
use super::{accounts, methods, triggers};
use crate::engine::{self, Engine, Resources, Statement};
use crate::error::Result;
use crate::monitor::Level;
use crate::platform;
use crate::rows::all_typed;
use crate::scan::{Asked, Dataset, LatestDataset, Provider};
use crate::tables::Table;

pub const SCHEMA: &str = "diagnosis";
pub const FINDINGS: &str = "findings";
pub const VERDICTS: &str = "verdicts";
/// The tables that an export's stored findings cannot stand in for.
pub const FROM_CHECKS: [&str; 3] = ["observations", "links", "victims"];

/// `findings` and the tables of the schema, by their names.
pub type Tables = BTreeMap<String, Sheet>;

/// Every table of the schema, in the order of the steps, with no rows.
pub static EMPTY_SHEETS: LazyLock<Vec<(&str, Sheet)>> = LazyLock::new(|| {
    let mut sheets = Facts::of(BTreeMap::new(), &checks::finder(&[])).sheets;
    sheets.extend(from_checks(Vec::new(), Vec::new(), Vec::new()));
    sheets.push((VERDICTS, Sheet::of::<Judgement>(Vec::new())));
    sheets
});

fn from_checks(
    observations: Vec<Observed>,
    links: Vec<Link>,
    victims: Vec<Victim>,
) -> impl Iterator<Item = (&'static str, Sheet)> {
    FROM_CHECKS.into_iter().zip([Sheet::of_held::<Observation, _>(observations), Sheet::of(links), Sheet::of(victims)])
}

/// The texts that the built-in checks and the steps look for in messages.
#[cfg(feature = "cli")]
pub fn texts() -> Result<Vec<String>> {
    Ok(texts_of(&checks::load(&[], &[])?).into_iter().map(str::to_owned).collect())
}

fn texts_of(checks: &[Arc<Check>]) -> Vec<&str> {
    let mut texts: Vec<&str> = Mark::texts().collect();
    texts.extend(checks.iter().flat_map(|check| &check.texts).map(String::as_str));
    texts.sort_unstable();
    texts.dedup();
    texts
}

/// Whether the only input is an export with findings, which no other checks and no time window could change.
pub async fn has_stored_findings(dataset: &Dataset, has_usual_checks: bool) -> Result<bool> {
    Ok(has_usual_checks && dataset.catalog.window.is_unbounded() && dataset.has_stored(Table::findings()).await?)
}

/// Gives the tables that are asked for.
pub async fn diagnose(resources: Resources, dataset: Arc<Dataset>, asked: Asked, riders: Riders) -> Result<Tables> {
    let checks = checks::load(&asked.own_checks, &asked.skipped_checks)?;
    let asks_why = asked.tables.iter().any(|name| FROM_CHECKS.contains(&name.as_str()));
    let is_stored = has_stored_findings(&dataset, asked.own_checks.is_empty() && asked.skipped_checks.is_empty())
        .await?
        && !asks_why;
    // The engine has a context of its own, so the user's tables and settings do not reach the checks.
    let engine = &Engine::new(resources, dataset).await?;
    let snapshot = engine.dataset.snapshot().await?;
    let is_read = |table: &Table| !is_stored || snapshot.exports[0].0.tables.contains_key(table.name);
    let summaries = reading::read(engine, &texts_of(&checks), riders, is_read).await?;
    // The tables are small from here on, and one partition is quicker to plan.
    engine.context.state_ref().write().config_mut().options_mut().execution.target_partitions = 1;
    let logs = sources::by_run(engine, summaries).await?;
    // Each step frees much that is of the wrong size for the next to use again.
    platform::release_memory();
    let mut facts = Facts::of(logs, &checks::finder(&checks));
    platform::release_memory();
    let findings =
        if is_stored { stored_findings(engine).await? } else { find(engine, &checks, &mut facts, asks_why).await? };

    let by_run: BTreeMap<_, _> =
        findings.chunk_by(|left, right| left.run == right.run).map(|it| (&*it[0].run, it)).collect();
    let mut verdicts = Vec::new();
    for (name, run) in facts.runs.iter() {
        let findings = by_run.get(&**name).copied().unwrap_or_default();
        let unexplained_errors = facts.known(name).map_or(0, |known| accounts::settle(findings, &known));
        verdicts.extend(findings::judge(name, run, findings, unexplained_errors, &asked.skipped_checks));
        run.sources
            .iter()
            .filter_map(|source| source.clock_note())
            .for_each(|note| engine.catalog().monitor.notify(Level::Warning, note));
    }
    facts.sheets.push((VERDICTS, Sheet::of(verdicts)));
    let wanted = facts.sheets.iter().filter(|(name, _)| asked.tables.iter().any(|wanted| wanted == name));
    let mut tables: Tables = wanted.map(|(name, sheet)| ((*name).to_owned(), sheet.clone())).collect();
    tables.insert(FINDINGS.to_owned(), Sheet::of_batch(batch_of(&findings)?));
    Ok(tables)
}

/// Takes steps 4 to 6, and adds their tables to those of `facts`.
async fn find(engine: &Engine, checks: &[Arc<Check>], facts: &mut Facts, asks_why: bool) -> Result<Vec<Finding>> {
    let schema = MemorySchemaProvider::new();
    for (name, sheet) in &facts.sheets {
        schema.register_table((*name).to_owned(), Arc::new(Streamed(sheet.clone())))?;
    }
    engine::add_schema(&engine.context, SCHEMA, schema)?;
    let mut by_run = BTreeMap::<_, Vec<_>>::new();
    checks::observe(engine, checks, facts)
        .await?
        .into_iter()
        .for_each(|row| by_run.entry(Arc::clone(&row.run)).or_default().push(row));
    platform::release_memory();
    // A user's check may return a run that no log belongs to.
    let no_periods = Period::all(&[], BTreeMap::new());
    let (mut all_findings, mut all_links, mut victims) = (Vec::new(), Vec::new(), Vec::new());
    for (run, rows) in &mut by_run {
        let known = facts.known(run);
        let periods = known.as_ref().map_or(&no_periods, |known| &known.run.periods);
        let mut occurrences = links::of_run(rows, periods);
        known.iter().for_each(|known| methods::explain(&mut occurrences, known));
        links::settle(&mut occurrences, periods);
        let Found { mut findings, harmed, ranks } =
            findings::of_run(&occurrences, known.as_ref().map_or(&[], |known| known.counts));
        known.iter().for_each(|known| triggers::add(&mut findings, known));
        if asks_why {
            for (occurrence, rank) in occurrences.iter().zip(&ranks).filter_map(|(it, rank)| Some((it, (*rank)?))) {
                occurrence.rows.iter().for_each(|row| _ = row.rank.set(rank));
            }
            all_links.extend(links::links(&occurrences, &ranks));
            victims.extend(findings.iter().zip(&harmed).flat_map(|(finding, counts)| Victim::of(finding, counts)));
        }
        all_findings.extend(findings);
    }
    triggers::quote_fields(engine, &mut all_findings, facts).await?;
    facts.sheets.extend(from_checks(by_run.into_values().flatten().collect(), all_links, victims));
    Ok(all_findings)
}

async fn stored_findings(engine: &Engine) -> Result<Vec<Finding>> {
    let provider = Provider { table: Table::findings(), latest: LatestDataset::new(Arc::clone(&engine.dataset)) };
    engine.context.register_table(FINDINGS, Arc::new(provider))?;
    all_typed(&engine.collect(&Statement::of("SELECT * FROM findings ORDER BY run, rank")?).await?)
}

fn batch_of(findings: &[Finding]) -> Result<RecordBatch> {
    let schema = || Arc::clone(&Table::findings().schema);
    let mut rows = ReaderBuilder::new(schema()).build_decoder().map_err(arrow_failed)?;
    let batch = rows.serialize(findings).and_then(|()| rows.flush()).map_err(arrow_failed)?;
    Ok(batch.unwrap_or_else(|| RecordBatch::new_empty(schema())))
}
