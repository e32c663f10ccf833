//! The findings as rows of their table.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Int64Array, ListArray, RecordBatch, StringViewArray, TimestampMicrosecondArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{Int64Type, SchemaRef};

use super::columns::arrow_failed;
use super::finding::Finding;
use super::interval::Interval;
use super::summary;
use super::terms::Term;
use crate::error::Result;

pub fn to_batch(findings: &[Finding<'_>], schema: &SchemaRef) -> Result<RecordBatch> {
    let text = |get: &dyn Fn(&Finding<'_>) -> Option<String>| -> ArrayRef {
        Arc::new(findings.iter().map(get).collect::<StringViewArray>())
    };
    let integer = |get: &dyn Fn(&Finding<'_>) -> Option<i64>| -> ArrayRef {
        Arc::new(findings.iter().map(get).collect::<Int64Array>())
    };
    let time = |pick: fn(Interval) -> i64| -> ArrayRef {
        let times: TimestampMicrosecondArray = findings.iter().map(|it| it.time.known().map(pick)).collect();
        Arc::new(times.with_timezone("UTC"))
    };
    let evidence = findings.iter().map(|it| Some(it.evidence.iter().copied().map(Some)));
    let columns = [
        text(&|it| Some(it.run.to_string())),
        integer(&|it| Some(it.rank)),
        text(&|it| Some(it.key.role.name().to_owned())),
        text(&|it| Some(it.check.id.clone())),
        text(&|it| it.culprit.clone()),
        time(|time| time.start),
        time(|time| time.end),
        integer(&|it| it.harm.failed_requests),
        integer(&|it| it.harm.slow_requests),
        integer(&|it| it.harm.clients),
        integer(&|it| it.explained_by),
        text(&|it| Some(it.basis.name().to_owned())),
        text(&|it| Some(summary::of(it))),
        text(&|it| Some(it.check.advice.clone()).filter(|advice| !advice.is_empty())),
        Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(evidence)),
        text(&|it| Some(it.impact.name().to_owned())),
        integer(&|it| it.harm.refused_requests),
        integer(&|it| Some(it.records)),
        integer(&|it| Some(it.key.period)),
    ];
    let typed = columns.iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    RecordBatch::try_new(Arc::clone(schema), typed.collect::<Result<_, _>>().map_err(arrow_failed)?)
        .map_err(arrow_failed)
}
