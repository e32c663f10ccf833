//! The user's own CSV, JSON and Parquet files as tables: `FROM 'owners.csv'` and `FROM read_csv('owners.txt')`.

mod csv_layout;
mod csv_table;
mod csv_types;

use std::io::{BufReader, Read};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::common::Result;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::execution::{SessionState, SessionStateBuilder};

use self::csv_table::CsvTable;
use crate::monitor::Monitor;

/// The functions that name a file's format. The dialect turns `read_csv('a')` into the table `read_csv:a`.
pub const READERS: [&str; 3] = ["read_csv", "read_json", "read_parquet"];

/// Makes `state` look for a file when a table's name is not in its catalog.
pub fn enable(state: SessionState, monitor: Arc<Monitor>) -> SessionState {
    let catalog = DynamicFileCatalog::new(Arc::clone(state.catalog_list()), Arc::new(Files(state.clone(), monitor)));
    SessionStateBuilder::new_from_existing(state).with_catalog_list(Arc::new(catalog)).build()
}

/// Splits a table's name into the function that reads it, if any, and its path.
pub fn reader_and_path(name: &str) -> (Option<&str>, &str) {
    let named = name.split_once(':').filter(|(reader, _)| READERS.contains(reader));
    named.map_or((None, name), |(reader, path)| (Some(reader), path))
}

#[derive(Debug)]
struct Files(SessionState, Arc<Monitor>);

#[async_trait]
impl UrlTableFactory for Files {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let (reader, path) = reader_and_path(name);
        let extension =
            path.trim_end_matches('/').rsplit_once('.').map_or("", |(_, extension)| extension).to_lowercase();
        let format: Arc<dyn FileFormat> = match (reader, extension.as_str()) {
            (Some("read_csv"), _) | (None, "csv" | "tsv") => {
                return Ok(CsvTable::open(path, &self.1).await?.map(|table| Arc::new(table) as _));
            }
            // A key or a type that first appears late in the file must not be missed.
            (Some("read_json"), _) | (None, "json" | "jsonl" | "ndjson") => Arc::new(
                JsonFormat::default()
                    .with_newline_delimited(!is_json_array(path))
                    .with_schema_infer_max_rec(usize::MAX),
            ),
            (Some(_), _) | (None, "parquet") => Arc::new(ParquetFormat::default()),
            (None, "arrow") => Arc::new(ArrowFormat),
            (None, _) => return Ok(None),
        };
        let Ok(url) = ListingTableUrl::parse(path) else { return Ok(None) };
        let is_missing =
            url.scheme() == "file" && !path.contains(['*', '?', '[', ':']) && !std::path::Path::new(path).exists();
        if is_missing {
            return Ok(None);
        }
        // Only a directory holds files that have to be told apart by their extension.
        let wanted = if url.is_collection() && url.get_glob().is_none() { format.get_ext() } else { String::new() };
        let config =
            ListingTableConfig::new(url).with_listing_options(ListingOptions::new(format).with_file_extension(wanted));
        let config = config.infer_partitions_from_path(&self.0).await?.infer_schema(&self.0).await?;
        Ok(Some(Arc::new(ListingTable::try_new(config)?)))
    }
}

/// `--format json` writes one array, and `--format jsonl` one object on each line.
fn is_json_array(path: &str) -> bool {
    let first = |file| BufReader::new(file).bytes().map_while(Result::ok).find(|byte| !byte.is_ascii_whitespace());
    std::fs::File::open(path).ok().and_then(first) == Some(b'[')
}
