//! Tables to Parquet, as a directory that is all or nothing.
//!
//! Logs are read once for all the tables, and row groups are encoded on every thread.

mod chunk;
mod episode_traces;
mod format;
mod staging;
mod upload;
mod writer;

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::datasource::MemTable;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};

pub use self::format::result_writer;
use self::staging::Staging;
use self::writer::Writers;
use crate::engine::{Session, Statement, no_table};
use crate::error::{Context, Error, Result};
use crate::input::{ExportInfo, FORMAT_VERSION, Snapshot, remote};
use crate::saved::Values;
use crate::scan::{self, Want};
use crate::tables::Table;
use crate::tables::episodes::Finder;

const TALLIES_MERGED: usize = 128;

/// Writes the tables of these names, or all, and returns each with its row count.
pub async fn write(session: &Session, target: &Path, names: &[String]) -> Result<Vec<(&'static str, usize)>> {
    let tables = chosen(names)?;
    let snapshot = session.catalog.snapshot().await?;
    let info = ExportInfo {
        format_version: FORMAT_VERSION,
        id: format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id())),
        tables: tables.iter().map(|table| table.name.to_owned()).collect(),
        file_count: snapshot.file_count,
        damage: Vec::new(),
    };
    if let Some(url) = target.to_str().filter(|_| remote::is_url(target)) {
        let destination = upload::Destination::check(url, &snapshot, session.catalog.instance_credentials()).await?;
        let scratch = tempfile::Builder::new().prefix("klogq-").tempdir().about(std::env::temp_dir().display())?;
        let counts = fill(session, &snapshot, scratch.path(), &tables, &info, url).await?;
        return destination.upload(scratch.path(), &info).await.map(|()| counts);
    }
    for table in Table::all() {
        session.protect_inputs(&target.join(format::file_name(table.name))).await?;
    }
    let staging = Staging::begin(target, &info)?;
    let counts = fill(session, &snapshot, staging.path(), &tables, &info, &target.to_string_lossy()).await?;
    staging.commit().map(|()| counts)
}

fn chosen(names: &[String]) -> Result<Vec<&'static Table>> {
    if let Some(name) = names.iter().find(|name| Table::named(name).is_none()) {
        return Err(Error::usage(no_table(name, Table::all().iter().map(|table| table.name))));
    }
    Ok(Table::all().iter().filter(|table| names.is_empty() || names.iter().any(|name| name == table.name)).collect())
}

async fn fill(
    session: &Session,
    snapshot: &Snapshot,
    directory: &Path,
    tables: &[&'static Table],
    info: &ExportInfo,
    label: &str,
) -> Result<Vec<(&'static str, usize)>> {
    let mut writers = Writers::new(directory, info, label, &session.catalog.monitor);
    if snapshot.exports.is_empty() && !session.catalog.is_spread {
        from_logs(session, snapshot, tables, &mut writers).await?;
    } else {
        for table in tables {
            let statement = Statement::parse(&format!("SELECT * FROM {}", table.name), &Values::new())?.remove(0);
            let (mut batches, index) = (session.execute(&statement).await?, writers.open(table)?);
            while let Some(batch) = batches.try_next().await? {
                writers.write(index, batch).await?;
            }
        }
    }
    writers.finish().await?;
    Ok(tables.iter().map(|table| (table.name, writers.rows(table))).collect())
}

async fn from_logs(
    session: &Session,
    snapshot: &Snapshot,
    tables: &[&'static Table],
    writers: &mut Writers<'_>,
) -> Result<()> {
    let catalog = &session.catalog;
    let has_episodes = tables.iter().any(|table| table.is_derived());
    let is_scanned =
        |table: &&Table| !table.is_derived() && (tables.contains(table) || has_episodes && *table == Table::traces());
    let scanned: Vec<_> = Table::all().iter().filter(is_scanned).collect();
    let indexes = scanned.iter().map(|table| writers.open(table)).collect::<Result<Vec<_>>>()?;
    let wants = scanned
        .iter()
        .map(|table| Want::new(table, (0..table.columns.len()).collect(), &catalog.window.sieve()))
        .collect();

    let (mut finder, mut tallies, mut merged) = (Finder::default(), Vec::new(), 0);
    let mut batches =
        scan::batches_in_order(snapshot.logs.clone(), wants, catalog.settings, Arc::clone(&catalog.monitor));
    while let Some((want, batch)) = batches.try_next().await? {
        if has_episodes && scanned[want] == Table::traces() {
            finder.add(&batch);
        }
        if scanned[want] == Table::files() {
            tallies.push(batch);
            if tallies.len() - merged == TALLIES_MERGED {
                let recent = tallies.split_off(merged);
                tallies.push(merge(&recent)?);
                merged += 1;
            }
        } else {
            writers.write(indexes[want], batch).await?;
        }
    }
    if let Some(want) = scanned.iter().position(|table| *table == Table::files()) {
        let view =
            scan::files_view(Arc::new(MemTable::try_new(Arc::clone(&Table::files().schema), vec![tallies])?)).await?;
        let mut rows = SessionContext::new().read_table(view)?.execute_stream().await?;
        while let Some(batch) = rows.next().await {
            writers.write(indexes[want], batch?).await?;
        }
    }
    writers.close().await?;

    let episodes = Arc::new(finder.finish());
    for table in tables.iter().filter(|table| table.is_derived()) {
        if table.index_of("record_id").is_some() {
            writers.add_episode_traces(table, &episodes)?;
            continue;
        }
        let index = writers.open(table)?;
        for batch in Arc::clone(&episodes).batches((0..table.columns.len()).collect(), Arc::clone(&table.schema)) {
            writers.write(index, batch).await?;
        }
    }
    if has_episodes && !tables.contains(&Table::traces()) {
        writers.discard(Table::traces())?;
    }
    Ok(())
}

/// A batch of a row or two holds the whole buffers that its text was built in, also once joined
/// with others, until its views are collected.
fn merge(batches: &[RecordBatch]) -> Result<RecordBatch, DataFusionError> {
    let batch = arrow::compute::concat_batches(&Table::files().schema, batches)?;
    let compact = |column: &ArrayRef| {
        column.as_string_view_opt().map_or_else(|| Arc::clone(column), |texts| Arc::new(texts.gc()))
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(compact).collect())?)
}
