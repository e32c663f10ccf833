//! Runs the [sqllogictest](https://github.com/risinglightdb/sqllogictest-rs) files of `tests/sql`,
//! each in a session of its own with four threads.
//!
//! Comments in a file say what its session reads:
//!
//! - `# inputs: PATH...` names inputs, relative to the repository.
//! - Lines that start with `#| ` are the lines of a log that is written for this file.
//!
//! NULL is shown as `NULL` and empty text as `(empty)`. The query `NOTICES` gives the warnings and
//! hints since the last such query. `KLOGQ_SLT=word` runs only the files whose path has that word.

use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use klogq::datafusion::arrow::array::RecordBatch;
use klogq::datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use klogq::datafusion::error::DataFusionError;
use klogq::datafusion::prelude::SessionContext;
use klogq::{Options, Session};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Record, Runner, TestErrorKind};

use crate::support::Scratch;

/// Planning recurses, and its frames are large in a debug build.
const STACK_BYTES: usize = 64 << 20;

#[test]
fn every_file_gives_its_rows() {
    run_directory("tests/sql");
}

/// Runs the file of remedies in `context`, and returns each query that it answers, with whether it is right.
///
/// A query may end in an error only if a comment above it has `label` and words of that error. So a
/// query that has a typo, or that uses syntax which only klogq has, proves nothing and fails the test.
async fn outcomes_of_remedies(context: &SessionContext, label: &str) -> Vec<(String, bool)> {
    let mut runner = Runner::new(|| async { Ok(Database::Plain(context.clone())) });
    let (mut outcomes, mut comment) = (Vec::new(), Vec::new());
    for record in sqllogictest::parse_file("tests/sql/remedies.slt").unwrap() {
        let outcome = runner.run_async(record.clone()).await.map_err(|error| error.kind());
        let sql = match record {
            Record::Query { sql, .. } => sql,
            Record::Comment(lines) => {
                comment = lines;
                continue;
            }
            _ => {
                outcome.unwrap();
                continue;
            }
        };
        let words = std::mem::take(&mut comment).iter().find_map(|line| Some(line.split_once(label)?.1.to_owned()));
        match (&outcome, words) {
            (Err(TestErrorKind::Fail { err, .. } | TestErrorKind::ErrorMismatch { err, .. }), words) => {
                assert!(words.is_some_and(|words| err.to_string().contains(&words)), "{sql}: {err}");
            }
            (_, Some(words)) => panic!("{sql} no longer fails with `{words}`"),
            (_, None) => outcomes.push((sql, outcome.is_ok())),
        }
    }
    outcomes
}

#[tokio::test]
async fn plain_datafusion_still_needs_every_remedy() {
    for (sql, is_right) in outcomes_of_remedies(&SessionContext::new().enable_url_table(), "DataFusion says: ").await {
        assert!(!is_right, "this needs no remedy any more: {sql}");
    }
}

#[tokio::test]
async fn a_context_of_the_callers_own_gives_no_wrong_answer() {
    let context = SessionContext::new().enable_url_table();
    Session::open([""; 0], Options::default()).await.unwrap().register(&context).await.unwrap();
    for (sql, is_right) in outcomes_of_remedies(&context, "A caller's context says: ").await {
        assert!(is_right, "{sql}");
    }
}

#[tokio::test]
async fn the_functions_work_in_a_context_of_the_callers_own() {
    let session = Session::open(["fixtures/fleet/apiserver.log"], Options::default()).await.unwrap();
    let context = SessionContext::new();
    session.register(&context).await.unwrap();
    let sql = "SELECT arg_max(verb, line), max(hour(ts)), max(ms_between('2024-03-09 14:05', ts)) FROM traces";
    assert_eq!(rows_of(&context.sql(sql).await.unwrap().collect().await.unwrap()[0]), [["PUT", "14", "300.0"]]);
}

/// Runs every `.slt` file under `directory`, and reports all the records that fail.
pub fn run_directory(directory: &str) {
    let wanted = std::env::var("KLOGQ_SLT").unwrap_or_default();
    let mut files: Vec<_> = glob::glob(&format!("{directory}/**/*.slt")).unwrap().map(Result::unwrap).collect();
    assert!(!files.is_empty(), "{directory} has no .slt file");
    files.retain(|file| file.to_string_lossy().contains(&wanted));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(4).thread_stack_size(STACK_BYTES).enable_all().build().unwrap();
    let run_all = move || files.iter().flat_map(|file| runtime.block_on(failures_of(file))).collect::<Vec<_>>();
    let failures = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run_all).unwrap().join().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

async fn failures_of(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let after = |prefix: &'static str| text.lines().filter_map(move |line| line.strip_prefix(prefix));
    let mut inputs: Vec<_> = after("# inputs:").flat_map(str::split_whitespace).map(str::to_owned).collect();
    let scratch = Scratch::new();
    let log: String = after("#| ").map(|line| format!("{line}\n")).collect();
    if !log.is_empty() {
        inputs.push(scratch.write("inline.log", log));
    }
    let session = Arc::new(Session::open(inputs, Options::default()).await.unwrap());
    let mut runner = Runner::new(|| async { Ok(Database::Klogq(Arc::clone(&session))) });
    let mut failures = Vec::new();
    for record in sqllogictest::parse_file(file).unwrap() {
        failures.extend(runner.run_async(record).await.err().map(|error| error.display(false).to_string()));
    }
    failures
}

enum Database {
    Klogq(Arc<Session>),
    Plain(SessionContext),
}

#[async_trait::async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DataFusionError> {
        let stream = match self {
            Self::Klogq(session) if sql == "NOTICES" => {
                let rows = session.take_notices().iter().map(|notice| vec![notice.to_string()]).collect();
                return Ok(DBOutput::Rows { types: vec![DefaultColumnType::Text], rows });
            }
            Self::Klogq(session) => session.sql(sql).await?,
            Self::Plain(context) => context.sql(sql).await?.execute_stream().await?,
        };
        let types = vec![DefaultColumnType::Any; stream.schema().fields().len()];
        let batches: Vec<_> = stream.try_collect().await?;
        Ok(DBOutput::Rows { types, rows: batches.iter().flat_map(rows_of).collect() })
    }

    async fn shutdown(&mut self) {}
}

fn rows_of(batch: &RecordBatch) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let columns: Vec<_> =
        batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let shown = |text: String| if text.is_empty() { "(empty)".to_owned() } else { text };
    let row = |index| columns.iter().map(|column| shown(column.value(index).to_string())).collect();
    (0..batch.num_rows()).map(row).collect()
}
