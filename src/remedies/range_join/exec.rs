//! Runs a range join of any kind. The left side is held in memory, and the right side keeps its order.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, UInt64Array};
use datafusion::arrow::compute::{concat_batches, take};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::common::{DataFusionError, JoinSide, JoinType, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, build_join_schema};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use foldhash::HashMap;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt, TryStreamExt};
use tokio::sync::mpsc::Sender;

use super::bounds::Bound;
use super::index::{Index, Point};

/// What the join that is replaced would have done.
#[derive(Debug)]
pub struct Join {
    pub kind: JoinType,
    pub filter: JoinFilter,
    pub bounds: [Bound; 2],
    /// The expressions that must be equal, of the left side and of the right.
    pub keys: Vec<(PhysicalExprRef, PhysicalExprRef)>,
    pub nulls_match: bool,
    pub projection: Option<Vec<usize>>,
    pub properties: Arc<PlanProperties>,
}

/// A partition of the left side, which every stream that joins with it waits for.
type Loading = Shared<BoxFuture<'static, Result<Arc<Left>, Arc<DataFusionError>>>>;

#[derive(Debug)]
pub struct RangeJoinExec {
    join: Arc<Join>,
    sides: Vec<Arc<dyn ExecutionPlan>>,
    /// One for each partition of the left side. If there is only one, all partitions of the right share it.
    lefts: Vec<OnceLock<Loading>>,
}

/// The left side, once it has been read.
struct Left {
    rows: RecordBatch,
    converter: RowConverter,
    /// A number for each value of the keys.
    groups: HashMap<Box<[u8]>, usize>,
    index: Index,
    has_partner: Vec<AtomicBool>,
    /// The partitions of the right side that have not ended. The last gives the left rows that waited for that.
    readers: AtomicUsize,
    _memory: MemoryReservation,
}

/// The row of each side that a row of the result comes from.
type Pair = (Option<u64>, Option<u64>);

impl Join {
    /// Calls `visit` with each row that may have a partner, its keys as bytes, and its shares of the bounds.
    fn each_point(
        &self,
        side: JoinSide,
        rows: &RecordBatch,
        converter: &RowConverter,
        mut visit: impl FnMut(usize, &[u8], [f64; 2]),
    ) -> Result<()> {
        let keys = self.keys.iter().map(|(left, right)| if side == JoinSide::Left { left } else { right });
        let keys: Vec<_> = keys.map(|key| key.evaluate(rows)?.into_array(rows.num_rows())).collect::<Result<_>>()?;
        let nulls: Vec<_> = keys.iter().filter(|_| !self.nulls_match).filter_map(|key| key.logical_nulls()).collect();
        let bytes = (!keys.is_empty()).then(|| converter.convert_columns(&keys)).transpose()?;
        let [first, second] = self.bounds.each_ref().map(|bound| bound.shares(side, rows));
        for (row, shares) in first.into_iter().zip(second).enumerate() {
            if let (Some(first), Some(second)) = shares
                && nulls.iter().all(|nulls| nulls.is_valid(row))
            {
                visit(row, bytes.as_ref().map_or(&[], |bytes| bytes.row(row).data()), [first, second]);
            }
        }
        Ok(())
    }

    async fn read_left(
        self: Arc<Self>,
        mut input: SendableRecordBatchStream,
        readers: usize,
        memory: MemoryReservation,
    ) -> Result<Arc<Left>> {
        let mut batches = Vec::new();
        while let Some(batch) = input.try_next().await? {
            memory.try_grow(get_record_batch_memory_size(&batch) + batch.num_rows() * Index::BYTES_PER_POINT)?;
            batches.push(batch);
        }
        let rows = concat_batches(&input.schema(), &std::mem::take(&mut batches))?;
        let fields = self.keys.iter().map(|(key, _)| key.data_type(&rows.schema()).map(SortField::new));
        let converter = RowConverter::new(fields.collect::<Result<_>>()?)?;
        let (mut groups, mut points) = (HashMap::<Box<[u8]>, usize>::default(), Vec::new());
        self.each_point(JoinSide::Left, &rows, &converter, |row, key, values| {
            let next = groups.len();
            let group = groups.get(key).copied().unwrap_or_else(|| *groups.entry(key.into()).or_insert(next));
            points.push(Point { group, values, row: row as u64 });
        })?;
        let has_partner = (0..rows.num_rows()).map(|_| AtomicBool::new(false)).collect();
        Ok(Arc::new(Left {
            rows,
            converter,
            groups,
            index: Index::new(points),
            has_partner,
            readers: readers.into(),
            _memory: memory,
        }))
    }
}

/// One partition of the right side, on its way through the join.
struct Probe {
    join: Arc<Join>,
    left: Arc<Left>,
    columns: Vec<ColumnIndex>,
    batch_rows: usize,
    output: Sender<Result<RecordBatch>>,
}

impl Probe {
    async fn run(self, mut input: SendableRecordBatchStream) -> Result<()> {
        use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
        while let Some(right) = input.try_next().await? {
            self.join_batch(&right).await?;
        }
        if self.left.readers.fetch_sub(1, Ordering::AcqRel) > 1 {
            return Ok(());
        }
        let rows = (0..).zip(&self.left.has_partner).map(|(row, flag)| (row, flag.load(Ordering::Relaxed)));
        let is_given = |has_partner: bool| match self.join.kind {
            Left | Full | LeftAnti => !has_partner,
            LeftSemi => has_partner,
            kind => kind == LeftMark,
        };
        let pairs: Vec<_> = rows
            .filter(|row| is_given(row.1))
            .map(|(row, has_partner)| (Some(row), has_partner.then_some(0)))
            .collect();
        self.send(&pairs, &RecordBatch::new_empty(input.schema())).await
    }

    async fn join_batch(&self, right: &RecordBatch) -> Result<()> {
        let mut searches = vec![None; right.num_rows()];
        self.join.each_point(JoinSide::Right, right, &self.left.converter, |row, key, shares| {
            searches[row] = self.left.groups.get(key).map(|&group| (group, shares.map(|share| -share)));
        })?;
        let (mut lefts, mut rights, mut first) = (Vec::new(), Vec::new(), 0);
        for (row, search) in (0..).zip(searches) {
            search.into_iter().for_each(|(group, limits)| self.left.index.find(group, limits, &mut lefts));
            rights.resize(lefts.len(), row);
            if lefts.len() >= self.batch_rows || row + 1 == right.num_rows() as u64 {
                let matches =
                    self.matches(std::mem::take(&mut lefts).into(), std::mem::take(&mut rights).into(), right)?;
                self.send(&self.result_of(&matches, first..row + 1), right).await?;
                first = row + 1;
                // Ctrl-C is only noticed when a task yields.
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// The pairs that pass the whole condition.
    fn matches(&self, lefts: UInt64Array, rights: UInt64Array, right: &RecordBatch) -> Result<Vec<(u64, u64)>> {
        let filter = &self.join.filter;
        let pairs = self.gather(filter.schema(), filter.column_indices(), &lefts, &rights, right)?;
        let passes = filter.expression().evaluate(&pairs)?.into_array(pairs.num_rows())?;
        let passing = passes.as_boolean().iter().enumerate().filter(|(_, passes)| *passes == Some(true));
        Ok(passing.map(|(index, _)| (lefts.value(index), rights.value(index))).collect())
    }

    /// What these rows of the right side give, if `matches` are all their partners.
    fn result_of(&self, mut matches: &[(u64, u64)], rows: std::ops::Range<u64>) -> Vec<Pair> {
        use JoinType::{Full, Inner, Left, Right, RightAnti, RightMark, RightSemi};
        matches.iter().for_each(|&(left, _)| self.left.has_partner[left as usize].store(true, Ordering::Relaxed));
        let mut pairs = Vec::with_capacity(matches.len());
        for row in rows {
            let own;
            (own, matches) = matches.split_at(matches.iter().take_while(|(_, right)| *right == row).count());
            match (self.join.kind, own) {
                (Right | Full | RightAnti | RightMark, []) => pairs.push((None, Some(row))),
                (Inner | Left | Right | Full, _) => pairs.extend(own.iter().map(|&(left, _)| (Some(left), Some(row)))),
                (RightSemi | RightMark, [(left, _), ..]) => pairs.push((Some(*left), Some(row))),
                _ => {}
            }
        }
        pairs
    }

    async fn send(&self, pairs: &[Pair], right: &RecordBatch) -> Result<()> {
        for pairs in pairs.chunks(self.batch_rows) {
            let (lefts, rights) =
                (pairs.iter().map(|pair| pair.0).collect(), pairs.iter().map(|pair| pair.1).collect());
            let batch = self.gather(self.join.properties.eq_properties.schema(), &self.columns, &lefts, &rights, right);
            // The receiver is gone only if the task is about to be cancelled.
            let _ = self.output.send(Ok(batch?)).await;
        }
        Ok(())
    }

    fn gather(
        &self,
        schema: &SchemaRef,
        columns: &[ColumnIndex],
        lefts: &UInt64Array,
        rights: &UInt64Array,
        right: &RecordBatch,
    ) -> Result<RecordBatch> {
        let pick = |values: &ArrayRef, rows: &UInt64Array| match values.is_empty() {
            true => Ok(datafusion::arrow::array::new_null_array(values.data_type(), rows.len())),
            false => take(values, rows, None),
        };
        let column = |column: &ColumnIndex| match column.side {
            JoinSide::Left => pick(self.left.rows.column(column.index), lefts),
            JoinSide::Right => pick(right.column(column.index), rights),
            // The mark says whether the row has a partner.
            JoinSide::None => Ok(Arc::new(
                lefts.iter().zip(rights).map(|(left, right)| Some(left.and(right).is_some())).collect::<BooleanArray>(),
            ) as _),
        };
        let options = RecordBatchOptions::new().with_row_count(Some(lefts.len()));
        Ok(RecordBatch::try_new_with_options(
            Arc::clone(schema),
            columns.iter().map(column).collect::<Result<_, _>>()?,
            &options,
        )?)
    }
}

impl RangeJoinExec {
    pub fn new(join: Arc<Join>, sides: Vec<Arc<dyn ExecutionPlan>>) -> Self {
        let lefts = (0..sides[0].output_partitioning().partition_count()).map(|_| OnceLock::new()).collect();
        Self { join, sides, lefts }
    }
}

impl ExecutionPlan for RangeJoinExec {
    fn name(&self) -> &str {
        "RangeJoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.join.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.sides.iter().collect()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        visit(self.join.filter.expression())
    }

    fn with_new_children(self: Arc<Self>, sides: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(Arc::clone(&self.join), sides)))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (left, right) = (&self.sides[0], &self.sides[1]);
        let left_partition = partition % self.lefts.len();
        let read_left = || {
            let readers = right.output_partitioning().partition_count() / self.lefts.len();
            let memory = MemoryConsumer::new(self.name()).register(context.memory_pool());
            let (join, input) = (Arc::clone(&self.join), left.execute(left_partition, Arc::clone(&context)));
            async move { join.read_left(input?, readers, memory).await }.map_err(Arc::new).boxed().shared()
        };
        let left_rows = self.lefts[left_partition].get_or_init(read_left).clone();
        let (_, all) = build_join_schema(&left.schema(), &right.schema(), &self.join.kind);
        let columns = self
            .join
            .projection
            .as_ref()
            .map_or(all.clone(), |kept| kept.iter().map(|&index| all[index].clone()).collect());
        let (join, batch_rows) = (Arc::clone(&self.join), context.session_config().batch_size());
        let input = right.execute(partition, context)?;
        let mut stream = RecordBatchReceiverStream::builder(self.schema(), 1);
        let output = stream.tx();
        stream.spawn(async move {
            let left = left_rows.await.map_err(DataFusionError::Shared)?;
            Probe { join, left, columns, batch_rows, output }.run(input).await
        });
        Ok(stream.build())
    }
}

impl DisplayAs for RangeJoinExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: join_type={}, filter={}", self.name(), self.join.kind, self.join.filter.expression())
    }
}
