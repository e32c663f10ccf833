//! Choosing where the rows of a scan come from, and putting the inputs together.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExecBuilder;
use datafusion::physical_plan::union::UnionExec;

use super::exported::within;
use super::ordered_exec::{OrderedExec, Step};
use super::source::{Request, Source};
use super::{Catalog, Window, filters};
use crate::read::Sieve;
use crate::tables::Origin;
use crate::tables::table::{ByObject, Columns};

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
    /// But only the stored table shows which of an export's masked values had changed.
    fn plan_input(&self, input: &Input, request: &Request<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let table = request.table;
        let covers = |source: &&Arc<dyn Source>| source.contents(table).is_some_and(|contents| contents.cover(request));
        if let Some(shortcut) = input.shortcuts.iter().find(covers) {
            return shortcut.scan(self.state, request);
        }
        let has_lost_values = table.by_object().is_some_and(|by| by.compares_secrets) && !input.source.is_original();
        let contents = input.source.contents(table);
        if let Origin::Derived(derivation) = &table.origin {
            let bases = (derivation.inputs)(table, &request.projection);
            if contents.is_none()
                || !has_lost_values && bases.iter().all(|(base, _)| input.source.contents(base).is_some())
            {
                return match derivation.by_object {
                    Some(by_object) => self.derive_by_object(input, request, by_object),
                    None => self.derive(input, request, bases),
                };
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
        let filters = &Vec::from_iter(request.filters.iter().filter(|filter| filters::is_on_file(filter)).cloned());
        let plan_base = |(index, (table, projection)): (usize, Columns)| {
            let sieve = Sieve::all([request.window.sieve(), request.input_sieve(index)]);
            self.plan_input(
                input,
                &Request { table, projection, filters, sieve, in_order: true, is_whole: false, ..*request },
            )
        };
        let bases = bases.into_iter().enumerate().map(plan_base).collect::<Result<_>>()?;
        let monitor = request.is_whole.then(|| Arc::clone(&self.catalog.monitor));
        OrderedExec::plan(Step::derive(request.table, &request.projection), bases, monitor)
    }

    /// Reads the inputs without the time window, and applies that to the rows.
    fn derive_by_object(&self, input: &Input, request: &Request<'_>, by: ByObject) -> Result<Arc<dyn ExecutionPlan>> {
        let (table, is_timely) = (request.table, within(request.window, request.table));
        let Origin::Derived(derivation) = table.origin else { return internal_err!("`{table:?}` is not derived") };
        let projection = match is_timely {
            Some(_) => table.select(table.names(&request.projection).chain(["ts"])).1,
            None => request.projection.clone(),
        };
        let shortcuts = input.shortcuts.iter().filter(|shortcut| shortcut.is_original()).cloned().collect();
        let input = Input { name: input.name.clone(), source: Arc::clone(&input.source), shortcuts };
        let plan_base = |(index, (table, projection)): (usize, Columns)| {
            let base = Request {
                table,
                projection,
                filters: &[],
                window: Window::default(),
                sieve: request.input_sieve(index),
                needs_secrets: by.compares_secrets,
                in_order: true,
                is_whole: false,
            };
            self.plan_input(&input, &base)
        };
        let bases =
            (derivation.inputs)(table, &projection).into_iter().enumerate().map(plan_base).collect::<Result<_>>()?;
        let step = Step { masks_secrets: self.catalog.settings.masks_secrets, ..Step::derive(table, &projection) };
        let rows = OrderedExec::plan(step, bases, request.is_whole.then(|| Arc::clone(&self.catalog.monitor)))?;
        let Some(is_timely) = is_timely else { return Ok(rows) };
        let schema = rows.schema();
        let filter = self.state.create_physical_expr(is_timely, &DFSchema::try_from(Arc::clone(&schema))?)?;
        let wanted = table.names(&request.projection).map(|name| schema.index_of(name)).collect::<Result<_, _>>()?;
        Ok(Arc::new(FilterExecBuilder::new(filter, rows).apply_projection(Some(wanted))?.build()?))
    }
}
