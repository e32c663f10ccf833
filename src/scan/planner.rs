//! Choosing where the rows of a scan come from, and putting the inputs together.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::union::UnionExec;

use super::Catalog;
use super::ordered_exec::{OrderedExec, Step};
use super::source::{Request, Source};
use crate::tables::table::Columns;
use crate::tables::{Origin, Table};

/// One export, or all the logs together.
#[derive(Debug)]
pub struct Input {
    pub name: String,
    pub source: Arc<dyn Source>,
    /// Sources that have some of the same rows, and are quicker to read.
    pub shortcuts: Vec<Arc<dyn Source>>,
}

pub struct Planner<'a> {
    pub state: &'a dyn Session,
    pub catalog: &'a Catalog,
}

impl Planner<'_> {
    /// Plans the rows of all the inputs.
    pub fn plan(&self, inputs: &[Input], request: &Request<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let union = |request: &Request<'_>| {
            UnionExec::try_new(inputs.iter().map(|input| self.plan_input(input, request)).collect::<Result<_>>()?)
        };
        let is_divided = inputs.len() > 1 || self.catalog.uses_workers();
        if !(request.in_order && is_divided && request.table.has_file_order()) {
            return union(request);
        }
        let (table, projection) = request.table.select(request.table.names(&request.projection).chain(["record_id"]));
        let rows = union(&Request { projection, ..request.clone() })?;
        OrderedExec::plan(Step::merge(table, &request.projection), vec![rows], None)
    }

    /// A derived table is computed where that is possible, even from an export that has it stored.
    /// It then follows `--since` and `--until`, and the rules of this release, as it does on logs.
    fn plan_input(&self, input: &Input, request: &Request<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let table = request.table;
        let covers = |source: &&Arc<dyn Source>| source.contents(table).is_some_and(|contents| contents.cover(request));
        if let Some(shortcut) = input.shortcuts.iter().find(covers) {
            return shortcut.scan(self.state, request);
        }
        let contents = input.source.contents(table);
        if let Origin::Derived(derivation) = &table.origin {
            let bases = (derivation.inputs)(table, &request.projection);
            if contents.is_none() || bases.iter().all(|(base, _)| input.source.contents(base).is_some()) {
                return self.derive(input, request, bases);
            }
        }
        let Some(contents) = contents else {
            self.catalog.monitor.export_lacks(&input.name, table.name.to_owned());
            return Ok(Arc::new(EmptyExec::new(table.projected_schema(&request.projection))));
        };
        for &column in request.projection.iter().filter(|column| !contents.columns.contains(column)) {
            self.catalog.monitor.export_lacks(&input.name, format!("{}.{}", table.name, table.columns[column].name));
        }
        input.source.scan(self.state, request)
    }

    fn derive(&self, input: &Input, request: &Request<'_>, bases: Vec<Columns>) -> Result<Arc<dyn ExecutionPlan>> {
        let plan_base = |(table, projection): (&'static Table, _)| {
            self.plan_input(input, &Request { table, projection, in_order: true, is_whole: false, ..request.clone() })
        };
        let bases = bases.into_iter().map(plan_base).collect::<Result<_>>()?;
        let monitor = request.is_whole.then(|| Arc::clone(&self.catalog.monitor));
        OrderedExec::plan(Step::derive(request.table, &request.projection), bases, monitor)
    }
}
