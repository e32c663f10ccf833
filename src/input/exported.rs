//! Export directories as inputs, and the metadata by which they are known.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};

use super::remote::Object;
use super::{Found, Location, Region};
use crate::error::{Context, Error, Result};
use crate::monitor::{Level, Monitor};

/// The version of the export format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// Holds the tables of a finished export that have not all been moved into place. While it
/// exists, its files stand for those of the same name in the directory above.
pub const READY_DIRECTORY: &str = ".klogq-ready";

const FORMAT_KEY: &str = "klogq.format_version";
const ID_KEY: &str = "klogq.export_id";
const TABLES_KEY: &str = "klogq.tables";
const FILE_COUNT_KEY: &str = "klogq.file_count";
const DAMAGE_KEY: &str = "klogq.damage";
/// Of the notices of damage, this many are kept.
const DAMAGE_MAX: usize = 20;

/// What every file of one export says of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExportInfo {
    pub format_version: u32,
    pub id: String,
    pub tables: Vec<String>,
    /// How many file numbers its record ids take up.
    pub file_count: i64,
    /// What was said of inputs that were only partly read.
    pub damage: Vec<String>,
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
        ];
        pairs.into_iter().map(|(key, value)| KeyValue::new(key.to_owned(), value)).collect()
    }

    /// `None` if klogq did not write the file.
    pub fn of_region(region: &Region) -> io::Result<Option<Self>> {
        Self::read(region.len(), |range| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            region.read_exact_at(&mut bytes, range.start).map(|()| bytes)
        })
    }

    /// `None` if klogq did not write the object, which is `length` bytes long.
    pub fn of_object(object: &Object, length: u64) -> io::Result<Option<Self>> {
        Self::read(length, |range| object.range(range))
    }

    fn read(length: u64, read: impl Fn(Range<u64>) -> io::Result<Vec<u8>>) -> io::Result<Option<Self>> {
        let Some(end) = length.checked_sub(8) else { return Ok(None) };
        let [a, b, c, d, b'P', b'A', b'R', b'1'] = read(end..length)?[..] else { return Ok(None) };
        let Some(start) = end.checked_sub(u32::from_le_bytes([a, b, c, d]).into()) else { return Ok(None) };
        let Ok(metadata) = ParquetMetaDataReader::decode_metadata(&read(start..end)?) else { return Ok(None) };
        let pairs = metadata.file_metadata().key_value_metadata().map(Vec::as_slice).unwrap_or_default();
        let value = |key| pairs.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.as_deref());
        Ok(value(FORMAT_KEY).map(|version| Self {
            format_version: version.parse().unwrap_or(u32::MAX),
            id: value(ID_KEY).unwrap_or_default().to_owned(),
            tables: value(TABLES_KEY).unwrap_or_default().split(',').map(str::to_owned).collect(),
            file_count: value(FILE_COUNT_KEY).and_then(|count| count.parse::<u32>().ok()).map_or(1, i64::from),
            damage: value(DAMAGE_KEY).and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default(),
        }))
    }
}

/// A whole export.
#[derive(Debug)]
pub struct Export {
    pub name: String,
    pub file_count: i64,
    pub tables: BTreeMap<String, super::Part>,
}

impl Export {
    /// Whether the two are one directory under two names.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let identity = |export: &Self| export.tables.values().next().and_then(|part| part.identity);
        self.name == other.name || identity(self).is_some() && identity(self) == identity(other)
    }
}

/// The files of one directory that an export wrote, by table.
type Tables = BTreeMap<String, (ExportInfo, super::Part)>;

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
            files[first].input, files[first].part.name
        );
        monitor.notify(Level::Hint, message);
        for (file, _) in files.iter_mut().zip(&infos).filter(|(_, info)| info.is_some()) {
            file.skipped = Some("skipped: an export among logs".to_owned());
        }
        return Ok(Vec::new());
    }
    let mut directories: BTreeMap<String, Tables> = BTreeMap::new();
    for (file, info) in files.drain(..).zip(infos).filter_map(|(file, info)| Some((file, info?))) {
        if file.is_named {
            return Err(Error::new(format!("{}: this is one table of an export; name its directory", file.part.name)));
        }
        if let Some(archive) = &file.archive {
            return Err(Error::new(format!("{archive}: it holds an export, which must be unpacked to be read")));
        }
        let (directory, name) = file.part.name.rsplit_once('/').unwrap_or((".", &file.part.name));
        let above = directory.strip_suffix(READY_DIRECTORY).map(|above| above.trim_end_matches('/'));
        let tables = directories.entry(above.unwrap_or(directory).to_owned()).or_default();
        let table = name.trim_end_matches(".parquet").to_owned();
        if above.is_some() || !tables.contains_key(&table) {
            tables.insert(table, (info, file.part));
        }
    }
    directories.into_iter().map(|(name, tables)| whole(name, tables, monitor)).collect()
}

fn is_log(file: &Found) -> bool {
    file.skipped.is_none() && file.part.is_log()
}

fn info_of(file: &Found) -> Result<Option<ExportInfo>> {
    let part = &file.part;
    if !part.name.ends_with(".parquet") || file.skipped.is_some() {
        return Ok(None);
    }
    let info = match (&part.location, part.location.region(part.bytes).about(&part.name)?) {
        (Location::Remote(object), _) => ExportInfo::of_object(object, part.bytes),
        (_, region) => region.as_ref().map_or(Ok(None), ExportInfo::of_region),
    };
    match info.about(&part.name)? {
        Some(info) if info.format_version > FORMAT_VERSION => Err(Error::new(format!(
            "{}: written in a newer export format than the {FORMAT_VERSION} that this klogq reads; upgrade klogq",
            part.name
        ))),
        info => Ok(info),
    }
}

/// Refuses a directory that lacks a table or mixes two exports.
fn whole(name: String, mut files: Tables, monitor: &Monitor) -> Result<Export> {
    let is_ready = |part: &super::Part| part.name.contains(READY_DIRECTORY);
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
    let tables = files.into_iter().map(|(table, (_, part))| (table, part)).collect();
    Ok(Export { name, file_count: info.file_count, tables })
}
