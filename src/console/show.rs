//! `klogq show`: a record among its neighbours, and a trace as a tree with a waterfall.

use std::fmt::Write;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Console;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::output::grid::{cut, pad};
use crate::output::style::{BOLD, CYAN, DIM, Paint, RED};
use crate::output::{Format, escape};
use crate::present::{Trace, Waterfall, formatted, millis};
use crate::query::Query;
use crate::rows::all_typed;
use crate::suggest::named_by;

const BAR_WIDTH: usize = 24;
/// Only this many lines of a neighbouring record are shown, which is enough to recognise it.
const NEIGHBOUR_LINES_MAX: usize = 3;

const BY_ID: &str =
    "SELECT record_id, file, stream, line, ts, line + line_count AS next_line FROM lines WHERE record_id = $id";
/// In a flattened log every record is on line 1, and the first is shown.
const BY_LINE: &str = "SELECT record_id, file, stream, line, ts, line + line_count AS next_line FROM lines
    WHERE file IN ($files) AND line <= $line
    QUALIFY row_number() OVER (PARTITION BY file ORDER BY line DESC, record_id) = 1";
const AROUND: &str = "
    (SELECT record_id, line, raw FROM lines WHERE stream = $stream AND record_id < $id ORDER BY record_id DESC LIMIT $count)
    UNION ALL
    (SELECT record_id, line, raw FROM lines WHERE stream = $stream AND record_id >= $id ORDER BY record_id LIMIT $count + 1)
    ORDER BY record_id";
const TRACE: &str =
    "SELECT record_id, line, duration_ms, coalesce(verb, name) AS verb, resource, namespace, object_name, agent, error
    FROM traces WHERE record_id = $id";

/// Where the record to show is.
#[derive(Deserialize)]
struct Target {
    record_id: i64,
    file: String,
    stream: String,
    line: i64,
    next_line: i64,
    ts: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct Record {
    record_id: i64,
    line: i64,
    raw: String,
}

impl Console {
    /// `target` is `FILE:LINE` or a record id.
    pub async fn show(&self, target: &str, neighbours: u32) -> Result<()> {
        let format = self.display.format()?;
        if format != Format::Table {
            let name = format.name();
            return Err(Error::usage(format!(
                "show writes text, not {name}; `klogq run trace` gives a trace's steps as rows"
            )));
        }
        let (record, around, waterfall) = self.work(async |engine| look_up(engine, target, neighbours).await).await?;
        self.put(|paint, width| {
            let place = format!("{}:{}", record.file, record.line);
            let mut text = format!(
                "{}  record {}  {}\n",
                paint.with(BOLD, escape::line(&place)),
                record.record_id,
                formatted(record.ts, "%FT%T%.6fZ")
            );
            around.iter().for_each(|row| write_record(&mut text, row, row.record_id == record.record_id, paint, width));
            waterfall.iter().for_each(|waterfall| write_waterfall(&mut text, waterfall, paint, width.unwrap_or(120)));
            text
        })
        .await
    }
}

async fn look_up(engine: &Engine, target: &str, neighbours: u32) -> Result<(Target, Vec<Record>, Option<Waterfall>)> {
    let record = find(engine, target).await?;
    let id = record.record_id;
    let around = Query::new(AROUND)?
        .bind("id", id)?
        .bind("stream", record.stream.as_str())?
        .bind("count", i64::from(neighbours))?;
    // A shell would otherwise keep the text of the whole log.
    let around = rows(&engine.keeping_nothing().await?, around).await?;
    let waterfall = match rows::<Trace>(engine, Query::new(TRACE)?.bind("id", id)?).await?.first() {
        Some(trace) => Waterfall::of_each(engine, std::slice::from_ref(trace)).await?.pop(),
        None => None,
    };
    Ok((record, around, waterfall))
}

async fn find(engine: &Engine, target: &str) -> Result<Target> {
    let mut found: Vec<Target> = match (target.parse::<i64>(), split_place(target)) {
        (Ok(id), _) => rows(engine, Query::new(BY_ID)?.bind("id", id)?).await?,
        (_, Some((file, line))) => {
            let known = engine.file_names().await?;
            let files = named_by(file, known.iter().map(String::as_str));
            let mut found =
                rows::<Target>(engine, Query::new(BY_LINE)?.bind("files", files)?.bind("line", line)?).await?;
            found.retain(|row| row.next_line > line);
            found
        }
        _ => return Err(Error::usage(format!("`{target}` is neither FILE:LINE nor a record id"))),
    };
    match found.len() {
        0 => Err(Error::new(format!("{target}: there is no such record in the inputs"))),
        1 => Ok(found.remove(0)),
        _ => Err(Error::new(format!(
            "{target}: could be in {} or in {}; give more of the path",
            found[0].file, found[1].file
        ))),
    }
}

async fn rows<T: DeserializeOwned>(engine: &Engine, query: Query) -> Result<Vec<T>> {
    all_typed(&engine.collect(&query.statement()?).await?)
}

/// The file and the line of `FILE:LINE`.
pub fn split_place(target: &str) -> Option<(&str, i64)> {
    target.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)))
}

fn write_record(text: &mut String, row: &Record, is_target: bool, paint: Paint, width: Option<usize>) {
    let raw = row.raw.replace('\t', "    ");
    let total = raw.lines().count();
    let shown = if is_target { usize::MAX } else { NEIGHBOUR_LINES_MAX };
    for (index, line) in raw.lines().take(shown).enumerate() {
        let number = pad(&if index == 0 { row.line.to_string() } else { String::new() }, 7, true);
        let line = escape::line(line);
        let _ = match is_target {
            true => writeln!(text, "{} {}", paint.with(CYAN, format!(">{number} │")), paint.with(BOLD, line)),
            false => writeln!(
                text,
                "{} {}",
                paint.with(DIM, format!(" {number} │")),
                cut(&line, width.map_or(usize::MAX, |width| width.saturating_sub(11)))
            ),
        };
    }
    if total > shown {
        let _ = writeln!(text, "{}", paint.with(DIM, format!("{:8} │ … {} more", "", total - shown)));
    }
}

fn write_waterfall(text: &mut String, waterfall: &Waterfall, paint: Paint, width: usize) {
    let _ = writeln!(text, "\n{}  {}", paint.with(BOLD, escape::line(&waterfall.title)), millis(waterfall.duration_ms));
    let bars = &waterfall.bars;
    let mut open = Vec::new();
    let branch = |(index, bar): (usize, &crate::present::Bar)| {
        let has_sibling =
            bars[index + 1..].iter().take_while(|later| later.depth >= bar.depth).any(|later| later.depth == bar.depth);
        open.resize(bar.depth.saturating_sub(1), "   ");
        let label = format!("{}{}{}", open.concat(), if has_sibling { "├─ " } else { "└─ " }, escape::line(&bar.name));
        open.push(if has_sibling { "│  " } else { "   " });
        label
    };
    let labels: Vec<_> = bars.iter().enumerate().map(branch).collect();
    let left = labels
        .iter()
        .map(|label| label.chars().count())
        .max()
        .unwrap_or(0)
        .min(width.saturating_sub(BAR_WIDTH + 22).max(16));
    for (bar, label) in bars.iter().zip(labels) {
        let start = ((bar.start * BAR_WIDTH as f64) as usize).min(BAR_WIDTH - 1);
        let length = ((bar.length * BAR_WIDTH as f64).round() as usize).clamp(1, BAR_WIDTH - start);
        let drawn = format!("{}{}", " ".repeat(start), if bar.cause.is_empty() { "░" } else { "█" }.repeat(length));
        let line = format!(
            "{} {:>8} │{}│ {}",
            pad(&cut(&label, left), left, false),
            bar.duration,
            paint.with(CYAN, pad(&drawn, BAR_WIDTH, false)),
            bar.cause
        );
        let _ = writeln!(text, "{}", line.trim_end());
        if !bar.error.is_empty() {
            let _ = writeln!(text, "{}{}", "   ".repeat(bar.depth), paint.with(RED, escape::line(&bar.error)));
        }
    }
    let _ = writeln!(text, "{}", paint.with(DIM, &waterfall.split));
}
