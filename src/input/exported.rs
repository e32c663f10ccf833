//! Export directories as inputs, and the Parquet metadata that identifies their files.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use serde::{Deserialize, Serialize};

use super::found::Found;
use crate::error::{Context, Error, Result};
use crate::monitor::{Level, Monitor};
use crate::storage::remote::Object;
use crate::storage::{Location, Region, Stored, identity, open_file};

/// The version of the export format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// Holds the tables of a finished export that have not all been moved into place. While it
/// exists, its files take the place of those with the same names in the directory above.
pub const READY_DIRECTORY: &str = ".klogq-ready";

/// Holds the tables of an export while they are being written.
pub const STAGING_DIRECTORY: &str = ".klogq-staging";

const FORMAT_KEY: &str = "klogq.format_version";
const ID_KEY: &str = "klogq.export_id";
const TABLES_KEY: &str = "klogq.tables";
const FILE_COUNT_KEY: &str = "klogq.file_count";
const MASKED_KEY: &str = "klogq.secrets_masked";
const DAMAGE_KEY: &str = "klogq.damage";
/// An export stores at most this many notices about damaged input.
const DAMAGE_MAX: usize = 20;

/// The metadata of one file of an export. All but `columns` is the same in each of its files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExportInfo {
    pub format_version: u32,
    pub id: String,
    pub tables: Vec<String>,
    /// How many input files it was made from. Its record ids contain their numbers.
    pub file_count: i64,
    pub is_masked: bool,
    /// The notices about inputs that were only partly read.
    pub damage: Vec<String>,
    /// The columns in the file's schema.
    pub columns: Vec<String>,
}

impl ExportInfo {
    /// Damage is known only once the inputs have been read, so it is added as a file is closed.
    pub fn damage_metadata(damage: &[String]) -> Option<KeyValue> {
        let kept = &damage[..damage.len().min(DAMAGE_MAX)];
        (!kept.is_empty()).then(|| KeyValue::new(DAMAGE_KEY.to_owned(), serde_json::Value::from(kept).to_string()))
    }

    pub fn to_metadata(&self) -> Vec<KeyValue> {
        let pairs = [
            (FORMAT_KEY, self.format_version.to_string()),
            (ID_KEY, self.id.clone()),
            (TABLES_KEY, self.tables.join(",")),
            (FILE_COUNT_KEY, self.file_count.to_string()),
            (MASKED_KEY, self.is_masked.to_string()),
        ];
        pairs.into_iter().map(|(key, value)| KeyValue::new(key.to_owned(), value)).collect()
    }

    /// Reads the footer of a file that is `length` bytes long. Returns `None` if klogq did not write it.
    pub fn read(file: &OpenTable, length: u64) -> io::Result<Option<Self>> {
        let Some(end) = length.checked_sub(8) else { return Ok(None) };
        let [a, b, c, d, b'P', b'A', b'R', b'1'] = file.read(end..length)?[..] else { return Ok(None) };
        let Some(start) = end.checked_sub(u32::from_le_bytes([a, b, c, d]).into()) else { return Ok(None) };
        let Ok(metadata) = ParquetMetaDataReader::decode_metadata(&file.read(start..end)?) else { return Ok(None) };
        let pairs = metadata.file_metadata().key_value_metadata().map(Vec::as_slice).unwrap_or_default();
        let value = |key| pairs.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.as_deref());
        let fields = metadata.file_metadata().schema().get_fields();
        Ok(value(FORMAT_KEY).map(|version| Self {
            format_version: version.parse().unwrap_or(u32::MAX),
            id: value(ID_KEY).unwrap_or_default().to_owned(),
            tables: value(TABLES_KEY).unwrap_or_default().split(',').map(str::to_owned).collect(),
            file_count: value(FILE_COUNT_KEY).and_then(|count| count.parse::<u32>().ok()).map_or(1, i64::from),
            is_masked: value(MASKED_KEY) == Some("true"),
            damage: value(DAMAGE_KEY).and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default(),
            columns: fields.iter().map(|field| field.name().to_owned()).collect(),
        }))
    }
}

/// A whole export.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Export {
    pub name: String,
    pub file_count: i64,
    /// Whether its secrets were masked when it was written.
    pub is_masked: bool,
    pub tables: BTreeMap<String, StoredTable>,
}

/// One Parquet file of an export.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredTable {
    pub file: Stored,
    pub columns: Vec<String>,
}

/// A Parquet file that is open, and so keeps its contents even if the export is replaced.
#[derive(Clone, Debug)]
pub enum OpenTable {
    Local(Region),
    Remote(Object),
}

impl OpenTable {
    pub fn local(path: &Path) -> io::Result<(Self, std::fs::Metadata)> {
        let file = open_file(path)?;
        let metadata = file.metadata()?;
        Ok((Self::Local(Region::new(Arc::new(file), 0, metadata.len())), metadata))
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        match self {
            Self::Local(region) => {
                // The range may come from a damaged footer.
                let mut bytes = vec![0; range.end.min(region.len()).saturating_sub(range.start) as usize];
                region.read_exact_at(&mut bytes, range.start).map(|()| bytes)
            }
            Self::Remote(object) => object.range(range),
        }
    }
}

impl StoredTable {
    /// Describes a file that has just been written.
    pub fn at(path: &Path) -> io::Result<Self> {
        let (file, metadata) = OpenTable::local(path)?;
        let columns = ExportInfo::read(&file, metadata.len())?.map(|info| info.columns).unwrap_or_default();
        Ok(Self { file: Stored::local(path, &path.to_string_lossy())?, columns })
    }

    /// Fails if the file is no longer the one that was found.
    pub fn open(&self) -> io::Result<OpenTable> {
        let replaced = || io::Error::other("the export was replaced during the query; run it again");
        match &self.file.location {
            Location::File { path, .. } if self.file.identity.is_some() => match OpenTable::local(path)? {
                (file, now) if Some(identity(&now)) == self.file.identity && now.len() == self.file.bytes => Ok(file),
                _ => Err(replaced()),
            },
            Location::Remote(object) => Ok(OpenTable::Remote(object.clone())),
            _ => self.file.region()?.map(OpenTable::Local).ok_or_else(replaced),
        }
    }
}

impl Export {
    /// Whether the two are one directory under two names.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let identity = |export: &Self| export.tables.values().next().and_then(|table| table.file.identity);
        self.name == other.name || identity(self).is_some() && identity(self) == identity(other)
    }
}

/// The files of one directory that an export wrote, by table.
type Tables = BTreeMap<String, (ExportInfo, Stored)>;

/// Fails for a directory with nothing in it but an export that is being written or was killed.
/// It would otherwise read as an empty log.
pub(super) fn check_finished(directory: &Path) -> Result<()> {
    let problem = "the export there is unfinished: it is still being written, or it was killed. Wait, or export again";
    match directory.join(STAGING_DIRECTORY).exists() {
        true => Err(Error::new(format!("{}: {problem}", directory.display()))),
        false => Ok(()),
    }
}

/// Takes the files of exports out of those that one input led to, and returns each export.
///
/// An export that lies among logs was most likely made from them, and reading both would count
/// everything twice. So an input is its logs if it has any, and otherwise its exports.
pub(super) fn extract(files: &mut Vec<Found>, monitor: &Monitor) -> Result<Vec<Export>> {
    let infos = files.iter().map(info_of).collect::<Result<Vec<_>>>()?;
    let Some(first) = infos.iter().position(Option::is_some) else { return Ok(Vec::new()) };
    if files.iter().zip(&infos).any(|(file, info)| info.is_none() && is_log(file)) {
        let message = format!(
            "{}: holds both logs and an export ({}); only the logs are read",
            files[first].input,
            files[first].name()
        );
        monitor.notify(Level::Hint, message);
        for (file, _) in files.iter_mut().zip(&infos).filter(|(_, info)| info.is_some()) {
            file.part.file.skip("an export among logs".to_owned());
        }
        return Ok(Vec::new());
    }
    let mut directories: BTreeMap<String, Tables> = BTreeMap::new();
    for (file, info) in files.drain(..).zip(infos).filter_map(|(file, info)| Some((file, info?))) {
        if file.is_named {
            return Err(Error::new(format!("{}: this is one table of an export; name its directory", file.name())));
        }
        if let Some(archive) = &file.archive {
            return Err(Error::new(format!("{archive}: it holds an export, which must be unpacked to be read")));
        }
        let (directory, name) = file.name().rsplit_once('/').unwrap_or((".", file.name()));
        let above = directory.strip_suffix(READY_DIRECTORY).map(|above| above.trim_end_matches('/'));
        let tables = directories.entry(above.unwrap_or(directory).to_owned()).or_default();
        let table = name.trim_end_matches(".parquet").to_owned();
        if above.is_some() || !tables.contains_key(&table) {
            tables.insert(table, (info, file.part.file));
        }
    }
    directories.into_iter().map(|(name, tables)| whole(name, tables, monitor)).collect()
}

fn is_log(file: &Found) -> bool {
    !file.is_skipped() && file.part.format().is_ok_and(|format| format.is_log)
}

fn info_of(file: &Found) -> Result<Option<ExportInfo>> {
    let part = &file.part.file;
    if !part.name.ends_with(".parquet") || part.skipped.is_some() {
        return Ok(None);
    }
    let file = match (&part.location, part.region().about(&part.name)?) {
        (Location::Remote(object), _) => OpenTable::Remote(object.clone()),
        (_, Some(region)) => OpenTable::Local(region),
        (_, None) => return Ok(None),
    };
    match ExportInfo::read(&file, part.bytes).about(&part.name)? {
        Some(info) if info.format_version > FORMAT_VERSION => Err(Error::new(format!(
            "{}: written in a newer export format than the {FORMAT_VERSION} that this klogq reads; upgrade klogq",
            part.name
        ))),
        info => Ok(info),
    }
}

/// Checks that the files are one whole export: none of its tables is missing, and none is from another.
fn whole(name: String, mut files: Tables, monitor: &Monitor) -> Result<Export> {
    let is_ready = |part: &Stored| part.name.contains(READY_DIRECTORY);
    let leader =
        files.values().max_by_key(|(_, part)| is_ready(part)).map(|(info, part)| (info.clone(), is_ready(part)));
    let Some((info, is_being_moved)) = leader else { return Err(Error::new(format!("{name}: no table"))) };
    if is_being_moved {
        files.retain(|_, (other, _)| other.id == info.id);
    }
    let mixed = files.iter().find(|(_, (other, _))| other.id != info.id);
    let mixed = mixed.map(|(table, _)| format!("{table}.parquet is from another export than the rest"));
    let missing = info.tables.iter().find(|table| !files.contains_key(*table));
    if let Some(problem) = mixed.or(missing.map(|table| format!("{table}.parquet is missing or damaged"))) {
        return Err(Error::new(format!(
            "{name}: the export is not whole: {problem}. If it is being written, try again"
        )));
    }
    for damage in &info.damage {
        monitor.notify(Level::Damage, format!("{name}: exported from {damage}"));
    }
    let tables =
        files.into_iter().map(|(table, (info, file))| (table, StoredTable { file, columns: info.columns })).collect();
    Ok(Export { name, file_count: info.file_count, is_masked: info.is_masked, tables })
}
