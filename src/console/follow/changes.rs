//! `report --follow --format jsonl`: a line when a finding starts, and another when it ends.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde_json::{Map, Value as Json};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::output::{escape, json_rows};
use crate::report::{Finding, Report, Rows, Verdict};
use crate::rows::typed;

/// A finding has ended once its run's logs have gone on for this long without it.
const SILENCE: TimeDelta = TimeDelta::seconds(30);

/// What makes findings of two rounds the same one. Their ranks and times change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    run: String,
    role: String,
    cause: String,
    culprit: Option<String>,
}

struct Seen {
    finding: Finding,
    /// Its row of `findings`.
    row: Map<String, Json>,
    has_ended: bool,
}

#[derive(Default)]
pub struct Changes {
    known: BTreeMap<Key, Seen>,
}

impl Changes {
    /// Runs the diagnosis. Returns the verdict, and the lines for what has changed since the last call.
    pub async fn of(&mut self, engine: &Engine) -> Result<(Verdict, String)> {
        let results = Rows::of(engine, &[]).await?;
        let report = Report::from_rows(&results)?;
        let mut now = BTreeMap::<Key, Seen>::new();
        for batch in results.findings {
            let rows = json_rows(&batch).map_err(|error| Error::new(error.to_string()))?;
            for (finding, row) in typed::<Finding>(&batch)?.into_iter().zip(rows) {
                let last_ts = report.runs.iter().find(|run| run.name == finding.run).and_then(|run| run.last_ts);
                let has_ended = finding.end_ts.zip(last_ts).is_some_and(|(end, last)| last - end > SILENCE);
                let Finding { run, cause, culprit, .. } = finding.clone();
                let key = Key { run, role: row["role"].to_string(), cause, culprit };
                // Of several spells of one trouble, the latest tells whether it goes on.
                if now.get(&key).is_none_or(|other| other.finding.end_ts < finding.end_ts) {
                    now.insert(key, Seen { finding, row, has_ended });
                }
            }
        }
        let mut lines = String::new();
        for (_, gone) in self.known.iter().filter(|(key, seen)| !seen.has_ended && !now.contains_key(key)) {
            lines += &gone.line("end", report.verdict);
        }
        let mut by_rank: Vec<_> = now.iter().collect();
        by_rank.sort_by_key(|(key, seen)| (&key.run, seen.finding.rank));
        for (key, seen) in by_rank {
            let was_on = self.known.get(key).map(|before| !before.has_ended);
            if was_on.is_none() || was_on == Some(false) && !seen.has_ended {
                lines += &seen.line("start", report.verdict);
            }
            if seen.has_ended && was_on != Some(false) {
                lines += &seen.line("end", report.verdict);
            }
        }
        self.known = now;
        Ok((report.verdict, lines))
    }
}

impl Seen {
    fn line(&self, event: &str, verdict: Verdict) -> String {
        let own = [("event", event.to_owned()), ("verdict", verdict.to_string())];
        let fields = own.map(|(key, value)| (key.to_owned(), Json::from(value))).into_iter().chain(self.row.clone());
        format!("{}\n", escape::data(&Json::from_iter(fields).to_string()))
    }
}
