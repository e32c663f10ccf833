//! Building the rows of a block once for all the wants that differ only in their columns.

use datafusion::arrow::array::RecordBatch;

use super::Want;
use crate::read::Block;

/// One want for each table and filter, with all the columns that are wanted of those rows.
#[derive(Default)]
pub struct SharedRows(Vec<Want>);

impl SharedRows {
    pub fn of<'a>(wants: impl IntoIterator<Item = &'a Want>) -> Self {
        let mut shared: Vec<Want> = Vec::new();
        for want in wants {
            match shared.iter_mut().find(|other| other.has_same_rows(want)) {
                Some(other) => *other = other.with_columns_of(want),
                None => shared.push(want.clone()),
            }
        }
        Self(shared)
    }

    /// Builds the rows of `block`. The result gives the batch of any of the wants, if that has rows.
    pub fn build(&self, block: &Block<'_>) -> impl Fn(&Want) -> Option<RecordBatch> + use<'_> {
        let batches: Vec<_> = self.0.iter().map(|want| want.batch(block)).collect();
        move |want| {
            let (shared, batch) = self.0.iter().zip(&batches).find(|(shared, _)| shared.has_same_rows(want))?;
            batch
                .as_ref()
                .map(|batch| if shared.projection == want.projection { batch.clone() } else { want.select(batch) })
        }
    }
}
