//! A list of Rust structs as a table. The struct is the one declaration of the table's columns.
//!
//! The rows stay as they are, and a column is built only when a query reads it.

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringViewBuilder, TimestampMicrosecondArray,
    UInt32Array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::interval::Interval;
use crate::klog::time::Micros;
use crate::platform::on_threads;
use crate::tables::table::batch_of;

const BATCH_ROWS: usize = 8192;

/// Finds a value in a row of the type `R`. It gives `None` for NULL.
pub type Get<R, T> = Arc<dyn for<'r> Fn(&'r R) -> Option<&'r T> + Send + Sync>;

/// The name and the description of a column.
pub type Heading = (&'static str, &'static str);

type BuildColumn<R> = dyn Fn(&[R]) -> ArrayRef + Send + Sync;

pub struct Column<R> {
    heading: Heading,
    build: Box<BuildColumn<R>>,
}

/// A value that fills one column, or several if it has parts.
pub trait Cell: 'static {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>);
}

/// A struct that [`sheet`] has declared.
pub trait Row: Cell + Send + Sync {
    #[cfg(all(test, feature = "cli"))]
    const DESCRIPTION: &'static str;
}

/// Declares a struct whose fields are columns, and whose doc comments describe them.
macro_rules! sheet {
    (
        $(#[doc = $doc:literal])* $(#[derive($($derived:path),*)])?
        pub struct $name:ident { $($(#[doc = $field_doc:literal])* pub $field:ident: $type:ty,)* }
    ) => {
        $(#[doc = $doc])* $(#[derive($($derived),*)])?
        pub struct $name { $($(#[doc = $field_doc])* pub $field: $type,)* }

        const _: () = {
            use crate::diagnosis::sheet::{Cell, Column, Get, Heading, Row, then};

            impl Row for $name {
                #[cfg(all(test, feature = "cli"))]
                const DESCRIPTION: &'static str = concat!($($doc),*);
            }

            impl Cell for $name {
                fn declare<R: 'static>(_: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
                    $(
                        let heading = (stringify!($field), concat!($($field_doc),*));
                        <$type>::declare(heading, then(&get, |row| Some(&row.$field)), columns);
                    )*
                }
            }
        };
    };
}
pub(super) use sheet;

/// Finds a part of what `get` finds.
pub fn then<R: 'static, A: 'static, B: ?Sized + 'static>(get: &Get<R, A>, part: fn(&A) -> Option<&B>) -> Get<R, B> {
    let get = Arc::clone(get);
    Arc::new(move |row| part(get(row)?))
}

impl Cell for str {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        let build = move |rows: &[R]| -> ArrayRef {
            // Equal texts mostly share their bytes, so they are known by their addresses and copied once.
            let (mut distinct, mut places) = (StringViewBuilder::new(), foldhash::HashMap::default());
            let mut place_of = |text: &str| {
                let next = places.len() as u32;
                *places.entry(std::ptr::from_ref(text)).or_insert_with(|| {
                    distinct.append_value(text);
                    next
                })
            };
            let indexes: UInt32Array = rows.iter().map(|row| get(row).map(&mut place_of)).collect();
            take(&distinct.finish(), &indexes, None).expect("each index is that of a text")
        };
        columns.push(Column { heading, build: Box::new(build) });
    }
}

macro_rules! plain_cells {
    ($($type:ty => $array:ty),*) => {$(
        impl Cell for $type {
            fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
                let build = move |rows: &[R]| -> ArrayRef {
                    Arc::new(rows.iter().map(|row| get(row).copied()).collect::<$array>())
                };
                columns.push(Column { heading, build: Box::new(build) });
            }
        }
    )*};
}
plain_cells!(i64 => Int64Array, f64 => Float64Array, bool => BooleanArray);

/// A moment, which is a timestamp in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Micros);

fn time_column<R: 'static>(heading: Heading, get: impl Fn(&R) -> Option<Micros> + Send + Sync + 'static) -> Column<R> {
    let build = move |rows: &[R]| -> ArrayRef {
        Arc::new(rows.iter().map(&get).collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
    };
    Column { heading, build: Box::new(build) }
}

impl Cell for Time {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        columns.push(time_column(heading, move |row| Some(get(row)?.0)));
    }
}

impl Cell for Interval {
    fn declare<R: 'static>((_, description): Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        let get_end = Arc::clone(&get);
        columns.push(time_column(("start_ts", description), move |row| Some(get(row)?.known()?.start)));
        columns.push(time_column(("end_ts", ""), move |row| Some(get_end(row)?.known()?.end)));
    }
}

impl<T: Cell> Cell for Option<T> {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        T::declare(heading, then(&get, Self::as_ref), columns);
    }
}

impl<T: Cell> Cell for OnceLock<T> {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        T::declare(heading, then(&get, Self::get), columns);
    }
}

impl<T: Cell + ?Sized> Cell for Arc<T> {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        T::declare(heading, then(&get, |shared| Some(&**shared)), columns);
    }
}

/// Builds the column with this index, for these rows.
type Build = dyn Fn(usize, Range<usize>) -> ArrayRef + Send + Sync;

#[derive(Clone)]
pub struct Sheet {
    /// What the reference says of the table, and of each column.
    #[cfg(all(test, feature = "cli"))]
    pub descriptions: (&'static str, Vec<Heading>),
    pub schema: SchemaRef,
    pub row_count: usize,
    build: Arc<Build>,
}

impl Sheet {
    pub fn of<R: Row>(rows: impl Into<Arc<Vec<R>>>) -> Self {
        Self::of_held::<R, R>(rows)
    }

    /// The same for rows that are each behind a pointer.
    pub fn of_held<R: Row, H: Borrow<R> + Send + Sync + 'static>(rows: impl Into<Arc<Vec<H>>>) -> Self {
        let (rows, mut columns) = (rows.into(), Vec::new());
        R::declare(("", ""), Arc::new(|row: &H| Some(row.borrow())), &mut columns);
        let field = |column: &Column<H>| Field::new(column.heading.0, (column.build)(&[]).data_type().clone(), true);
        Self {
            #[cfg(all(test, feature = "cli"))]
            descriptions: (R::DESCRIPTION, columns.iter().map(|column| column.heading).collect()),
            schema: Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>())),
            row_count: rows.len(),
            build: Arc::new(move |column, range| (columns[column].build)(&rows[range])),
        }
    }

    /// A table whose columns are built already.
    pub fn of_batch(rows: RecordBatch) -> Self {
        Self {
            #[cfg(all(test, feature = "cli"))]
            descriptions: Default::default(),
            schema: rows.schema(),
            row_count: rows.num_rows(),
            build: Arc::new(move |column, range| rows.column(column).slice(range.start, range.len())),
        }
    }

    /// The same rows with only the columns at these indexes, or with all.
    pub fn project(&self, projection: Option<&Vec<usize>>) -> Result<Self, ArrowError> {
        let (Some(projection), build) = (projection.cloned(), Arc::clone(&self.build)) else { return Ok(self.clone()) };
        Ok(Self {
            schema: Arc::new(self.schema.project(&projection)?),
            build: Arc::new(move |column, rows| build(projection[column], rows)),
            ..self.clone()
        })
    }

    /// The first row of each batch.
    pub fn batch_starts(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.row_count).step_by(BATCH_ROWS)
    }

    pub fn batch(&self, first: usize) -> RecordBatch {
        let rows = first..self.row_count.min(first + BATCH_ROWS);
        let columns = (0..self.schema.fields().len()).map(|column| (self.build)(column, rows.clone()));
        batch_of(&self.schema, columns.collect(), rows.len())
    }

    pub fn batches(&self) -> Vec<RecordBatch> {
        on_threads(&Vec::from_iter(self.batch_starts()), 1, |&first| self.batch(first))
    }
}

impl std::fmt::Debug for Sheet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Sheet").field("row_count", &self.row_count).finish_non_exhaustive()
    }
}

#[async_trait]
impl TableProvider for Sheet {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let sheet = self.project(projection)?;
        Ok(MemorySourceConfig::try_new_exec(&[sheet.batches()], sheet.schema, None)?)
    }
}
