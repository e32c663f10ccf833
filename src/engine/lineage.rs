//! Following a column back through aliases, subqueries and joins to the table that it came from.

use std::any::Any;

use datafusion::arrow::datatypes::DataType;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, SubqueryAlias};

use crate::scan::Provider;
use crate::tables::{ColumnInfo, Origin, Table};

/// A column of one of klogq's tables.
#[derive(Clone, Copy)]
pub struct Declared {
    pub table: &'static Table,
    pub column: &'static ColumnInfo,
}

/// The columns that the expressions of one plan node can refer to.
pub struct Scope<'a> {
    inputs: Vec<&'a LogicalPlan>,
}

impl<'a> Scope<'a> {
    pub fn of(node: &'a LogicalPlan) -> Self {
        Self::over(node.inputs())
    }

    pub fn over(inputs: Vec<&'a LogicalPlan>) -> Self {
        Self { inputs }
    }

    pub fn type_of(&self, expr: &Expr) -> Option<DataType> {
        expr.get_type(&merge_schema(&self.inputs)).ok()
    }

    pub fn is_text(&self, column: &Expr) -> bool {
        self.inputs.iter().any(|input| column.get_type(input.schema()).is_ok_and(|found| found.is_string()))
    }

    /// The declared column whose unchanged values `expr` gives, if there is one.
    pub fn declared(&self, expr: &Expr) -> Option<Declared> {
        match expr {
            Expr::Alias(alias) => self.declared(&alias.expr),
            Expr::Column(column) => {
                self.inputs.iter().find_map(|input| output(input, input.schema().maybe_index_of_column(column)?))
            }
            _ => None,
        }
    }
}

/// The klogq table that `node` scans, if it scans one.
pub fn scanned_table(node: &LogicalPlan) -> Option<&'static Table> {
    let LogicalPlan::TableScan(scan) = node else { return None };
    let provider = source_as_provider(&scan.source).ok()?;
    let own = (provider.as_ref() as &dyn Any).downcast_ref::<Provider>().map(|provider| provider.table);
    // The diagnosis has a provider of its own, which is known by its schema.
    own.or_else(|| Table::named(scan.table_name.table()).filter(|table| table.schema == provider.schema()))
}

/// A column of `files`, which is a view whose columns are computed.
fn own_view(view: &SubqueryAlias, index: usize) -> Option<Declared> {
    let table = Table::named(view.alias.table()).filter(|table| matches!(table.origin, Origin::Tallies(_)))?;
    let names = view.schema.fields().iter().map(|field| field.name().as_str());
    let column = table.visible_columns().nth(index)?;
    names.eq(table.visible_columns().map(|column| column.name)).then_some(Declared { table, column })
}

/// Follows the column at `index` in the output of `node`.
pub fn output(node: &LogicalPlan, index: usize) -> Option<Declared> {
    let scope = Scope::of(node);
    let column = || Expr::Column(node.schema().qualified_field(index).into());
    match node {
        // The tables of the diagnosis name runs and streams as `files` does.
        LogicalPlan::TableScan(scan) if scan.table_name.schema() == Some("diagnosis") => {
            let (table, name) = (Table::known("files"), node.schema().field(index).name());
            let column = table.index_of(name).filter(|_| name == "run" || name == "stream")?;
            Some(Declared { table, column: &table.columns[column] })
        }
        LogicalPlan::TableScan(_) => {
            let table = scanned_table(node)?;
            Some(Declared { table, column: &table.columns[table.index_of(node.schema().field(index).name())?] })
        }
        LogicalPlan::Projection(projection) => scope.declared(&projection.expr[index]),
        LogicalPlan::SubqueryAlias(alias) => own_view(alias, index).or_else(|| output(&alias.input, index)),
        LogicalPlan::Union(union) => {
            let sides = union.inputs.iter().map(|input| output(input, index)).collect::<Option<Vec<_>>>()?;
            let widest = sides.iter().max_by_key(|side| side.column.words.len()).copied()?;
            sides.iter().all(|side| side.column.name == widest.column.name).then_some(widest)
        }
        // Other nodes pass columns on under the same names.
        _ => scope.declared(&column()),
    }
}
