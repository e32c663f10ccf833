//! Deciding which requests are compared with which, and the query that adds them up.

use std::ops::Range;

use chrono::Utc;

use super::question::Question;
use super::scope::{Coverage, Scope, common, stretch};
use crate::diagnosis::{BASELINE, BASELINE_MIN};
use crate::engine::{Engine, Statement};
use crate::error::{Error, Result};
use crate::klog::moment::Moment;
use crate::klog::time::{Micros, SECOND};
use crate::klog::undated::Times;
use crate::query::Query;
use crate::report::{Finding, Report};
use crate::scan::Window;

/// Of two attributes that tell as much, the earlier is named. An empty name is one that the table lacks.
pub const ATTRIBUTES: usize = 11;
#[rustfmt::skip]
const OF_CALLS: [&str; ATTRIBUTES] = [
    "username", "agent", "api_verb", "resource", "subresource", "namespace", "object_name", "status", "api_group", "client_ip", "stream",
];
const OF_TRACES: [&str; ATTRIBUTES] = [
    "",
    "agent",
    "verb",
    "resource",
    "subresource",
    "namespace",
    "object_name",
    "",
    "api_group",
    "client_ip",
    "stream",
];
/// The attributes after this many are named only where they make the difference.
pub const SHOWN: usize = 8;
/// The baseline is counted in this many parts, so that a burst in one does not pass for something that has stopped.
pub const PARTS: usize = 3;

#[derive(Default)]
pub struct Plan {
    pub is_of_traces: bool,
    scope: Scope,
    condition: Option<String>,
    during: Option<Range<Micros>>,
    /// The time that `during` is compared with, unless there is a condition. For traces it includes `during`.
    baseline: Option<Range<Micros>>,
    /// What each run has of the table.
    runs: Vec<Coverage>,
}

impl Plan {
    /// It is `None` if the question is about the worst incident, and there is none.
    pub async fn of(engine: &Engine, question: &Question) -> Result<Option<Self>> {
        let mut plan = Self { condition: question.condition.clone(), ..Self::default() };
        if let Some(ends) = &question.during {
            plan.during = Some(placed(engine, ends).await?);
        } else if question.condition.is_none() {
            let report = Report::of(engine, &[]).await?;
            return Self::of_findings(engine, &worst_incident(&report)).await?.map(Self::fitted).transpose();
        }
        let plan = plan.with_table(engine).await?.fitted()?;
        plan.check_condition(engine).await.map(|()| Some(plan))
    }

    /// The findings are of one run. It is `None` if they have no time, and otherwise has yet to be [`Self::fitted`].
    pub async fn of_findings(engine: &Engine, findings: &[&Finding]) -> Result<Option<Self>> {
        let (start, end) =
            (findings.iter().filter_map(|it| it.start_ts).min(), findings.iter().filter_map(|it| it.end_ts).max());
        let Some((start, end)) = start.zip(end) else { return Ok(None) };
        let scope = Scope::as_diagnosed(engine, &findings[0].run).await?;
        let during = Some(start.timestamp() * SECOND..(end.timestamp() + 1) * SECOND);
        Self { scope, during, ..Self::default() }.with_table(engine).await.map(Some)
    }

    async fn check_condition(&self, engine: &Engine) -> Result<()> {
        if let Some(condition) = &self.condition {
            let check = format!("SELECT 1 FROM {} WHERE {condition}\nLIMIT 0", self.table());
            let add_reason = |error: Error| match self.is_of_traces {
                true => {
                    Error::query(format!("these logs have only traces, so the condition is over `traces`: {error}"))
                }
                false => error,
            };
            async { engine.collect(&Query::new(&check)?.statement()?).await }.await.map_err(add_reason)?;
        }
        Ok(())
    }

    /// Narrows the times to those that the logs cover. It fails only where they leave nothing to compare, and says why.
    pub fn fitted(mut self) -> Result<Self> {
        if self.runs.iter().all(|run| run.first_ts.is_none()) {
            return Err(Error::query(
                "these logs have no request to compare. That takes an audit log, or the API server's log at -v=2",
            ));
        }
        if let Some(asked) = self.during.take() {
            let times = self.scope.narrow(&self.runs, &asked)?;
            let (first, last) = (times.iter().map(|time| time.start).min(), times.iter().map(|time| time.end).max());
            let whole = first.unwrap_or_default()..last.unwrap_or_default();
            if self.condition.is_some() {
                self.during = Some(common(&asked, &whole));
            } else {
                // A time that one of the runs lacks would count as one without requests.
                self.compare_times(&asked, times.iter().fold(whole, |all, time| common(&all, time)))?;
            }
        }
        Ok(self)
    }

    /// Below -v=3 the API server logs only the requests that it failed, and its traces then say more.
    async fn with_table(mut self, engine: &Engine) -> Result<Self> {
        ["api_calls", "traces"].into_iter().for_each(|table| engine.catalog().monitor.table_was_read(table, None));
        let any_served = |runs: &[Coverage]| runs.iter().any(|run| run.served > 0);
        let mut runs =
            self.scope.coverage(engine, ("api_calls", "status < 300", ["ts"; 2]), self.during.as_ref()).await?;
        if !any_served(&runs)
            && any_served(&self.scope.coverage(engine, ("traces", "kind = 'request'", ["ts"; 2]), None).await?)
        {
            self.is_of_traces = true;
            runs = self.scope.coverage(engine, ("files", "true", ["first_ts", "last_ts"]), None).await?;
        }
        Ok(Self { runs, ..self })
    }

    /// Sets `during` and `baseline`, within `covered`. Traces are few, so all the others are their baseline.
    fn compare_times(&mut self, asked: &Range<Micros>, covered: Range<Micros>) -> Result<()> {
        let during = common(asked, &covered);
        if during.is_empty() {
            return Err(Error::query("several runs lie in that time, one after another. Name the logs of one"));
        }
        let before = covered.start.max(during.start - BASELINE)..during.start;
        let after = during.end..covered.end.min(during.end + BASELINE);
        let found =
            [before, after].into_iter().find(|time| time.end - time.start >= BASELINE_MIN).ok_or_else(|| {
                Error::query(format!(
                    "the logs cover only {}, which leaves no time to compare with. Name some requests with --where",
                    stretch(&covered)
                ))
            })?;
        (self.during, self.baseline) = (Some(during), Some(if self.is_of_traces { covered } else { found }));
        Ok(())
    }

    pub fn table(&self) -> &'static str {
        if self.is_of_traces { "traces" } else { "api_calls" }
    }

    /// The seconds inside and outside, if two times are compared.
    pub fn seconds(&self) -> Option<[f64; 2]> {
        let (during, baseline) = self.during.as_ref().zip(self.baseline.as_ref())?;
        let (inside, outside) = (during.end - during.start, baseline.end - baseline.start);
        Some([inside, outside - if self.is_of_traces { inside } else { 0 }].map(|length| length as f64 / SECOND as f64))
    }

    /// A column that the condition names would only repeat it, and is left out.
    pub fn attributes(&self) -> [&'static str; ATTRIBUTES] {
        let condition = self.condition.as_deref().unwrap_or_default().to_lowercase();
        let outside_quotes = condition.split('\'').step_by(2);
        let words: Vec<_> =
            outside_quotes.flat_map(|part| part.split(|it: char| !it.is_alphanumeric() && it != '_')).collect();
        let is_named = |name: &str| words.contains(&name) || name == "api_verb" && words.contains(&"verb");
        if self.is_of_traces { OF_TRACES } else { OF_CALLS }.map(|name| if is_named(name) { "" } else { name })
    }

    /// Gives the attributes as text, the `part`, which is 0 inside, and `requests`, `seconds` and `record_id`.
    pub fn statement(&self) -> Result<Statement> {
        let within = |time: &Range<Micros>| self.scope.within(time);
        let mut filters = vec![self.scope.in_runs()];
        filters.extend(self.is_of_traces.then(|| "kind = 'request'".to_owned()));
        let part = match (&self.condition, &self.during, &self.baseline) {
            (None, Some(during), Some(baseline)) => {
                filters.push(format!("({} OR {})", within(during), within(baseline)));
                let end_of = |part| baseline.start + (baseline.end - baseline.start) * part as i64 / PARTS as i64;
                let parts: String = (1..PARTS)
                    .map(|part| format!("WHEN {} THEN {part} ", within(&(baseline.start..end_of(part)))))
                    .collect();
                format!("CASE WHEN {} THEN 0 {parts}ELSE {PARTS} END", within(during))
            }
            (condition, during, _) => {
                filters.extend(during.iter().map(within));
                format!("CASE WHEN ({}\n) THEN 0 ELSE 1 END", condition.as_deref().unwrap_or("true"))
            }
        };
        let named = self.attributes().into_iter().enumerate().filter(|(_, name)| !name.is_empty());
        let attributes: String = named
            .map(|(number, name)| format!("CAST({} AS VARCHAR) AS attribute_{number}, ", value_of(name)))
            .collect();
        let waited =
            if self.is_of_traces { "duration_ms" } else { "CASE WHEN NOT is_long_running THEN duration_ms END" };
        let sums = format!(
            "count(*) AS requests, sum(CAST(round({waited} * 1000) AS BIGINT)) AS micros, min(record_id) AS record_id"
        );
        let (table, filter) = (self.table(), filters.join(" AND "));
        Query::new(&format!("SELECT {attributes}{part} AS part, {sums} FROM {table} WHERE {filter} GROUP BY ALL"))?
            .statement()
    }

    pub fn in_words(&self) -> String {
        let what = if self.is_of_traces { "traces of slow requests" } else { "requests" };
        let run = self.scope.in_words();
        match (&self.during, &self.baseline) {
            (Some(during), Some(_)) if self.is_of_traces => {
                format!("the {what} of {}{run} are compared with all the others", stretch(during))
            }
            (Some(during), Some(baseline)) => {
                format!("the {what} of {}{run} are compared with those of {}", stretch(during), stretch(baseline))
            }
            (Some(during), None) => {
                format!("the {what} that meet the condition are compared with the others of {}", stretch(during))
            }
            (None, _) => format!("the {what} that meet the condition are compared with all the others"),
        }
    }
}

/// Queries that read every column that a comparison may need, of both tables.
#[cfg(feature = "cli")]
pub fn samples() -> Result<Vec<Statement>> {
    let sample = |(table, attributes, more): (&str, [&str; ATTRIBUTES], &str)| {
        let names: Vec<_> = attributes.into_iter().filter(|name| !name.is_empty()).collect();
        Statement::of(&format!("SELECT record_id, run, ts, duration_ms, {more}, {} FROM {table}", names.join(", ")))
    };
    [("api_calls", OF_CALLS, "is_long_running"), ("traces", OF_TRACES, "kind")].into_iter().map(sample).collect()
}

/// That a request succeeded is not worth saying.
fn value_of(attribute: &str) -> &str {
    if attribute == "status" { "CASE WHEN status >= 300 THEN status END" } else { attribute }
}

async fn placed(engine: &Engine, ends: &[Option<Moment>; 2]) -> Result<Range<Micros>> {
    let (zone, now) = (engine.catalog().settings.overrides.zone, Utc::now().timestamp_micros());
    let [since, until] = ends.each_ref().map(|moment| moment.as_ref()?.resolve(zone, now));
    let (undated, mut times) = (ends.each_ref().map(|moment| moment.as_ref()?.undated(zone)), Times::default());
    times.add(undated);
    let mut window = Window { since, until, span: None };
    if !times.is_empty() {
        window = window.with_undated(undated, &engine.place_times(&times).await?);
    }
    let time = window.since.unwrap_or(Micros::MIN)..window.until.unwrap_or(Micros::MAX);
    if time.is_empty() { Err(Error::usage("the stretch of time must end after it begins")) } else { Ok(time) }
}

/// Its findings that no other explains.
fn worst_incident(report: &Report) -> Vec<&Finding> {
    let findings = report.runs.iter().take(1).flat_map(|run| &run.findings);
    let incident = findings.clone().find_map(|finding| finding.incident);
    findings.filter(|it| incident.is_some() && it.incident == incident && it.explained_by.is_none()).collect()
}
