//! Running the checks, side by side.

use std::sync::Arc;

use aho_corasick::AhoCorasick;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt};

use super::check::Check;
use super::observation::{self, Observed};
use crate::diagnosis::clues::Clue;
use crate::diagnosis::facts::Facts;
use crate::diagnosis::known::Runs;
use crate::diagnosis::sheet::Sheet;
use crate::diagnosis::streamed::Streamed;
use crate::engine::Engine;
use crate::error::{Error, Result, task_failed};
use crate::platform::on_threads;
use crate::read::Texts;

const CLUES_PER_TASK: usize = 4096;
/// Most checks select all of `matches`, but these columns of it mean nothing in a result.
const PASSED_ALONG: &[&str] = &["text", "gist", "url", "workload", "log", "writer", "node"];

/// Finds the texts that any of `checks` asks for.
pub fn finder(checks: &[Arc<Check>]) -> Texts {
    Texts::new(checks.iter().flat_map(|check| &check.texts).cloned().collect())
}

/// The rows of all the checks. `engine` must have the tables of `facts`.
pub async fn observe(engine: &Engine, checks: &[Arc<Check>], facts: &Facts) -> Result<Vec<Observed>> {
    let has_rows = |name: &String| !facts.sheets.iter().any(|(known, sheet)| known == name && sheet.row_count == 0);
    let mut due = Vec::new();
    for (check, matches) in checks.iter().zip(matches(checks, &facts.clues)?) {
        // Planning takes longer than running, so a built-in check that can have no rows is not planned.
        if !check.is_skipped && (!check.is_built_in || !matches.is_empty() || check.also_from.iter().any(has_rows)) {
            due.push(run(engine.clone(), Arc::clone(check), matches, Arc::clone(&facts.runs)));
        }
    }
    let threads = tokio::runtime::Handle::current().metrics().num_workers();
    futures::stream::iter(due).map(spawn).buffered(2 * threads).boxed().try_concat().await
}

async fn spawn<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    SpawnedTask::spawn(work).join().await.map_err(task_failed)?
}

async fn run(engine: Engine, check: Arc<Check>, matches: Vec<Arc<Clue>>, runs: Arc<Runs>) -> Result<Vec<Observed>> {
    let mut statement = check.statement()?;
    statement.unread = PASSED_ALONG;
    let query = async {
        let matches = Arc::new(Streamed(Sheet::of_held::<Clue, _>(matches)));
        let engine = engine.with_tables(&format!("check_{}", check.number), vec![("matches", matches)]).await?;
        let mut batches = engine.execute(&statement).await?;
        // A result with no rows must have the right columns too.
        let mut rows = observation::of_batch(&check, &RecordBatch::new_empty(batches.schema()), &runs)?;
        while let Some(batch) = batches.try_next().await.map_err(|error| statement.explain(&error))? {
            rows.extend(observation::of_batch(&check, &batch, &runs)?);
        }
        Ok(rows)
    };
    query.await.map_err(|error: Error| check.error(error))
}

/// For each check, the clues that contain one of its texts.
fn matches(checks: &[Arc<Check>], clues: &[Arc<Clue>]) -> Result<Vec<Vec<Arc<Clue>>>> {
    let (owners, texts): (Vec<_>, Vec<_>) =
        checks.iter().flat_map(|check| check.texts.iter().map(|text| (check.number, text))).unzip();
    let finder = AhoCorasick::new(texts).map_err(|error| Error::new(error.to_string()))?;
    let readers = |clues: &&[Arc<Clue>]| {
        let (mut readers, mut known) = (Vec::new(), foldhash::HashMap::default());
        for clue in *clues {
            // Equal texts mostly share their bytes, and are searched only once.
            let numbers = known.entry(clue.text.as_ptr()).or_insert_with(|| {
                let mut numbers: Vec<_> =
                    finder.find_overlapping_iter(&*clue.text).map(|it| owners[it.pattern()]).collect();
                numbers.sort_unstable();
                numbers.dedup();
                numbers
            });
            let numbers = numbers.iter().filter(|&&number| clue.is_among(checks[number].logs));
            readers.extend(numbers.map(|&number| (number, Arc::clone(clue))));
        }
        readers
    };
    let mut matches = vec![Vec::new(); checks.len()];
    for (number, clue) in on_threads(&Vec::from_iter(clues.chunks(CLUES_PER_TASK)), 1, readers).into_iter().flatten() {
        matches[number].push(clue);
    }
    Ok(matches)
}
