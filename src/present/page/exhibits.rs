//! What makes a piece of evidence readable: the gist of an audit event, or the neighbours of a line.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::present::evidence::{self, Record};
use crate::present::runner::Runner;
use crate::present::words::{Time, formatted, joined, shown, text, took};
use crate::query::Query;

const REQUESTS: &str = "
    SELECT record_id, stage, ts, username, impersonated_user, agent, client_ip, verb, url, status, message, duration_ms
    FROM audit_events WHERE record_id IN ($ids)";
/// A record's id ends in its offset, so those near it have the same leading bits.
const NEAR: &str = "SELECT stream, record_id FROM lines WHERE file IN ($files) AND record_id // $bytes IN ($stretches)";
const STRETCH_BYTES: i64 = 8192;
/// The scan is also given up to this many ranges of ids, and passes over the rest of the logs.
const RANGES_MAX: usize = 32;
/// On each side.
const NEIGHBOURS: usize = 2;
const NEIGHBOUR_WIDTH: usize = 240;

#[derive(Default, Serialize)]
pub struct Exhibit {
    /// The facts of an audit event, each with its name.
    request: Vec<(&'static str, String)>,
    before: Vec<String>,
    after: Vec<String>,
}

#[derive(Deserialize)]
struct Request {
    record_id: i64,
    stage: Option<String>,
    ts: Option<Time>,
    username: Option<String>,
    impersonated_user: Option<String>,
    agent: Option<String>,
    client_ip: Option<String>,
    verb: Option<String>,
    url: Option<String>,
    status: Option<i64>,
    message: Option<String>,
    duration_ms: Option<f64>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Near {
    stream: String,
    record_id: i64,
}

/// An exhibit for each of `records`, by its id.
pub async fn exhibits(runner: &Runner<'_>, records: &HashMap<i64, Record>) -> Result<HashMap<i64, Exhibit>> {
    let (events, lines): (Vec<_>, Vec<_>) = records.values().partition(|record| record.is_audit);
    let mut exhibits = among_neighbours(runner, &lines).await?;
    if !events.is_empty() {
        let query = Query::new(REQUESTS)?.bind("ids", Vec::from_iter(events.iter().map(|event| event.record_id)))?;
        let requests = runner.fetch::<Request>(&query, usize::MAX).await?.rows;
        exhibits
            .extend(requests.iter().map(|it| (it.record_id, Exhibit { request: it.facts(), ..Exhibit::default() })));
    }
    Ok(exhibits)
}

async fn among_neighbours(runner: &Runner<'_>, lines: &[&Record]) -> Result<HashMap<i64, Exhibit>> {
    if lines.is_empty() {
        return Ok(HashMap::new());
    }
    let files: BTreeSet<_> = lines.iter().map(|line| line.file.as_str()).collect();
    let stretches: BTreeSet<_> =
        lines.iter().flat_map(|line| [-1, 0, 1].map(|step| line.record_id / STRETCH_BYTES + step)).collect();
    let wanted: BTreeSet<_> = lines.iter().map(|line| line.record_id).collect();
    let around = |ids: &[i64]| {
        format!("record_id BETWEEN {} AND {}", ids[0] - 2 * STRETCH_BYTES, ids[ids.len() - 1] + 2 * STRETCH_BYTES)
    };
    let ranges: Vec<_> =
        Vec::from_iter(wanted.iter().copied()).chunks(wanted.len().div_ceil(RANGES_MAX)).map(around).collect();
    let query = Query::new(&format!("{NEAR} AND ({})", ranges.join(" OR ")))?
        .bind("files", Vec::from_iter(files))?
        .bind("stretches", Vec::from_iter(stretches))?;
    let mut near = runner.fetch::<Near>(&query.bind("bytes", STRETCH_BYTES)?, usize::MAX).await?.rows;
    near.sort_unstable();
    let sides = |(place, own): (usize, &Near)| {
        let is_beside =
            |it: &&Near| it.stream == own.stream && (it.record_id - own.record_id).abs() < 2 * STRETCH_BYTES;
        let ids =
            |side: &[Near]| side.iter().take(NEIGHBOURS).filter(is_beside).map(|it| it.record_id).collect::<Vec<_>>();
        (own.record_id, [ids(&near[place.saturating_sub(NEIGHBOURS)..place]), ids(&near[place + 1..])])
    };
    let sides: Vec<_> = near.iter().enumerate().filter(|(_, it)| wanted.contains(&it.record_id)).map(sides).collect();
    let found = evidence::by_id(runner.engine, sides.iter().flat_map(|(_, sides)| sides.concat()).collect()).await?;
    let texts = |ids: Vec<i64>| {
        let first_lines = ids.iter().filter_map(|id| found.get(id)?.text.lines().next());
        first_lines.map(|line| shown(line, NEIGHBOUR_WIDTH)).collect()
    };
    let exhibit = |(id, [before, after]): (i64, [_; 2])| {
        (id, Exhibit { before: texts(before), after: texts(after), request: Vec::new() })
    };
    Ok(sides.into_iter().map(exhibit).collect())
}

impl Request {
    fn facts(&self) -> Vec<(&'static str, String)> {
        let facts = [
            ("when", formatted(self.ts, "%T%.3f")),
            ("who", joined(" as ", [text(&self.username), text(&self.impersonated_user)])),
            ("with", joined(" at ", [text(&self.agent), text(&self.client_ip)])),
            ("what", joined(" ", [text(&self.verb), text(&self.url)])),
            ("status", joined(" ", [text(&self.status.map(|status| status.to_string())), text(&self.message)])),
            ("took", took(self.duration_ms)),
            ("stage", text(&self.stage.clone().filter(|stage| stage != "response_complete"))),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }
}
