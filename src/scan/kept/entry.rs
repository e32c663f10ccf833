//! Some columns of one table, as far as one log has been read.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewBuilder};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::error::ArrowError;

use crate::input::Log;
use crate::read::Bookmark;
use crate::scan::Want;
use crate::tables::Origin;
use crate::tables::table::batch_of;

/// Roughly what an entry or a chunk takes apart from its rows.
const OVERHEAD_BYTES: usize = 2 << 10;

#[derive(Debug)]
pub struct Entry {
    pub want: Want,
    /// In file order.
    pub chunks: Vec<Chunk>,
    /// The rows that follow `chunks` unless the log grows.
    pub provisional: Chunk,
    pub bookmark: Arc<Bookmark>,
    pub(super) bytes: usize,
}

/// The rows of some consecutive blocks.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub rows: RecordBatch,
    /// The notices of damage that reading those blocks gave.
    pub damage: Vec<String>,
}

impl Entry {
    pub(super) fn new(want: Want, mut chunks: Vec<Chunk>, provisional: Chunk, bookmark: Arc<Bookmark>) -> Self {
        chunks.retain(|chunk| chunk.rows.num_rows() > 0 || !chunk.damage.is_empty());
        let bytes = bookmark.held_bytes() + chunks.iter().chain([&provisional]).map(Chunk::bytes).sum::<usize>();
        Self { want, chunks, provisional, bookmark, bytes }
    }

    /// Whether `log` may be this entry's log with more at its end, and the kept rows would then still be right.
    pub fn may_grow_into(&self, log: &Log) -> bool {
        let states_size = matches!(self.want.table.origin, Origin::Tallies(_))
            && self.want.table.names(&self.want.projection).any(|name| name == "bytes");
        self.bookmark.may_be_in(log) && (!states_size || log.following.is_some())
    }

    /// Takes the columns that only `other` has, if it has the same rows in chunks of the same sizes.
    pub(super) fn add_columns_of(&mut self, other: &Self) {
        let sizes = |entry: &Self| entry.all_chunks().map(|chunk| chunk.rows.num_rows()).collect::<Vec<_>>();
        let has_same_rows = self.want.has_same_rows(&other.want)
            && matches!(self.want.table.origin, Origin::Records(_))
            && sizes(self) == sizes(other);
        if !has_same_rows || self.want.has_columns_of(&other.want) || !other.bookmark.ends(self.bookmark.log()) {
            return;
        }
        let want = self.want.with_columns_of(&other.want);
        let join = |(own, other): (&Chunk, &Chunk)| {
            let column = |name: &String| own.rows.column_by_name(name).unwrap_or_else(|| &other.rows[name.as_str()]);
            let columns = want.schema.fields().iter().map(|field| Arc::clone(column(field.name()))).collect();
            Chunk { rows: batch_of(&want.schema, columns, own.rows.num_rows()), damage: own.damage.clone() }
        };
        let chunks = self.chunks.iter().zip(&other.chunks).map(join).collect();
        let provisional = join((&self.provisional, &other.provisional));
        let bookmark = Arc::clone(if self.bookmark.has_times() { &self.bookmark } else { &other.bookmark });
        *self = Self::new(want, chunks, provisional, bookmark);
    }

    pub fn all_chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.chunks.iter().chain([&self.provisional])
    }
}

impl Chunk {
    pub(super) fn empty(schema: &SchemaRef) -> Self {
        Self { rows: RecordBatch::new_empty(Arc::clone(schema)), damage: Vec::new() }
    }

    /// Copies consecutive chunks into one that wastes no room.
    pub(super) fn join(schema: &SchemaRef, chunks: &[Self]) -> Result<Self, ArrowError> {
        let rows = chunks.iter().map(|chunk| chunk.rows.num_rows()).sum();
        let damage = chunks.iter().flat_map(|chunk| chunk.damage.iter().cloned()).collect();
        if rows == 0 {
            return Ok(Self { damage, ..Self::empty(schema) });
        }
        let column = |index| compact(&chunks.iter().map(|chunk| &**chunk.rows.column(index)).collect::<Vec<_>>(), rows);
        let columns = (0..schema.fields().len()).map(column).collect::<Result<_, _>>()?;
        Ok(Self { rows: batch_of(schema, columns, rows), damage })
    }

    pub(super) fn bytes(&self) -> usize {
        OVERHEAD_BYTES + self.rows.get_array_memory_size()
    }
}

/// Joins arrays of `rows` rows in all. Most texts in a log repeat, so each distinct one is stored once.
fn compact(arrays: &[&dyn Array], rows: usize) -> Result<ArrayRef, ArrowError> {
    let mut joined = if *arrays[0].data_type() == DataType::Utf8View {
        let mut texts = StringViewBuilder::with_capacity(rows).with_deduplicate_strings();
        for array in arrays.iter().map(|array| array.as_string_view()) {
            // Neighbours with the same view have the same text, which is then looked up once.
            let value = |row| array.is_valid(row).then(|| array.views()[row]);
            let mut first = 0;
            for end in (1..=array.len()).filter(|&end| end == array.len() || value(end) != value(end - 1)) {
                match value(first) {
                    Some(_) => texts.try_append_value_n(array.value(first), end - first)?,
                    None => (first..end).for_each(|_| texts.append_null()),
                }
                first = end;
            }
        }
        Arc::new(texts.finish())
    } else {
        concat(arrays)?
    };
    joined.shrink_to_fit();
    Ok(joined)
}
