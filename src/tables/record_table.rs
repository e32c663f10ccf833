//! Tables whose rows come from single records, and the columns with which they all start.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewBuilder, TimestampMicrosecondArray};
use arrow::datatypes::DataType;

use super::column::{Column, ColumnInfo, Shape, time_type};
use super::{Origin, Table};
use crate::klog::frame::Frame;
use crate::limits::PAIRS_MAX;
use crate::read::{Block, Entry, Sieve};

pub const RUN: &str = "The cluster that the stream belongs to, named for an archive, a dump, a recognised bundle, or else the file's directory";
pub const STREAM: &str =
    "One process's log: the file, the newest of rotated files, or `FILE#PART` where a file holds several";
pub const FILE: &str = "The path as given; a member of an archive is `bundle.tar.gz!path/inside`";
pub const COMPONENT: &str = "`kube-apiserver`, `etcd`, `kubelet`, ...: from the path, the wrapper or the content";

/// A table in which each row comes from one record.
pub trait RecordTable: Shape + Sized {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    /// Every record that gives a row contains one of these texts. It is empty if any record may give a row.
    const MARKERS: &'static [&'static str];
    /// Whether only records without a klog header give rows.
    const IS_FOREIGN: bool = false;
    /// Whether audit events give rows.
    const READS_AUDIT_EVENTS: bool = false;
    /// Whether its columns of times, other than `ts`, are written in full and so need no clock.
    const HAS_OWN_TIMES: bool = false;
    /// Why a log may have no rows for this table.
    const HINT_IF_EMPTY: Option<&'static str> = None;
    /// Roughly how many bytes of a log give one row.
    const BYTES_PER_ROW: usize = 10_000;

    fn columns() -> Vec<Column<Self>>;

    /// Calls `emit` with each row of a record.
    fn rows(entry: &Entry<'_>, emit: impl FnMut(&Self::Row<'_>));
}

type CommonBuild = fn(&Block<'_>, &[usize]) -> ArrayRef;

fn common() -> [(ColumnInfo, CommonBuild); 7] {
    let info = |name, data_type, description| ColumnInfo::new(name, description, data_type);
    [
        (
            info(
                "record_id",
                DataType::Int64,
                "The join key, the same in every table; unique within the inputs and rising in file order",
            ),
            |block, rows| integers(block, rows, |frame| frame.id),
        ),
        (info("file", DataType::Utf8View, FILE), |block, rows| {
            texts(block, rows, |frame| Some(&block.log.part_of(frame.id).file.name))
        }),
        (info("run", DataType::Utf8View, RUN), |block, rows| {
            texts(block, rows, |frame| Some(&block.streams[frame.stream as usize].run))
        }),
        (info("stream", DataType::Utf8View, STREAM), |block, rows| {
            texts(block, rows, |frame| Some(&block.streams[frame.stream as usize].name))
        }),
        (info("component", DataType::Utf8View, COMPONENT), |block, rows| {
            texts(block, rows, |frame| block.streams[frame.stream as usize].component.as_deref())
        }),
        (info("line", DataType::Int64, "The physical line, from 1, on which the record starts"), |block, rows| {
            integers(block, rows, |frame| frame.line)
        }),
        (info("ts", time_type(), "When the record was logged"), |block, rows| {
            let times: TimestampMicrosecondArray = rows.iter().map(|&index| block.times[index]).collect();
            Arc::new(times.with_data_type(time_type()))
        }),
    ]
}

pub fn infos<T: RecordTable>() -> Vec<ColumnInfo> {
    common().into_iter().map(|(info, _)| info).chain(T::columns().iter().map(Column::info)).collect()
}

pub const COMMON_COUNT: usize = 7;

pub fn table<T: RecordTable>() -> Table {
    let common = common();
    let own = T::columns();
    let build = move |block: &Block<'_>, frames: &[usize], projection: &[usize]| {
        let own_columns = projection.iter().filter_map(|index| index.checked_sub(COMMON_COUNT));
        let mut builders: Vec<_> = own_columns.map(|index| own[index].builder(frames.len())).collect();
        let mut rows = Vec::with_capacity(frames.len());
        for &index in frames {
            let entry = block.entry(index);
            T::rows(&entry, |row| {
                rows.push(index);
                for builder in &mut builders {
                    if !builder.push(row) {
                        entry.exceeds("distinct keys", PAIRS_MAX);
                    }
                }
            });
            entry.check_depth();
        }
        let mut builders = builders.iter_mut();
        let array = |&index: &usize| match common.get(index) {
            Some((_, build)) => Some(build(block, &rows)),
            None => builders.next().map(|builder| builder.finish()),
        };
        (projection.iter().filter_map(array).collect(), rows.len())
    };
    let marked = (!T::MARKERS.is_empty()).then(|| Sieve::containing_any(T::MARKERS));
    let unaudited = (!T::READS_AUDIT_EVENTS).then_some(Sieve::NoAuditEvent);
    Table {
        sieve: Sieve::all([T::IS_FOREIGN.then_some(Sieve::Foreign), unaudited, marked].into_iter().flatten()),
        has_own_times: T::HAS_OWN_TIMES,
        hint_if_empty: T::HINT_IF_EMPTY,
        bytes_per_row: T::BYTES_PER_ROW,
        ..Table::new(T::NAME, T::DESCRIPTION, infos::<T>(), Origin::Records(Box::new(build)))
    }
}

fn integers(block: &Block<'_>, rows: &[usize], get: impl Fn(&Frame) -> i64) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(rows.iter().map(|&index| get(&block.frames[index]))))
}

/// Builds a column that depends only on the file and the stream. Neighbouring rows share one copy of the text.
fn texts<'a>(block: &Block<'_>, rows: &[usize], get: impl Fn(&Frame) -> Option<&'a str>) -> ArrayRef {
    let origin = |&index: &usize| (block.frames[index].stream, block.frames[index].id >> crate::input::OFFSET_BITS);
    let mut builder = StringViewBuilder::with_capacity(rows.len()).with_fixed_block_size(256);
    for run in rows.chunk_by(|left, right| origin(left) == origin(right)) {
        match get(&block.frames[run[0]]) {
            Some(text) => builder.try_append_value_n(text, run.len()).expect("a name is shorter than 4 GiB"),
            None => run.iter().for_each(|_| builder.append_null()),
        }
    }
    Arc::new(builder.finish())
}
