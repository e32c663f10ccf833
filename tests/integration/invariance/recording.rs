//! A recorded incident as text, and the means to change it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use chrono::{Datelike, NaiveDateTime, TimeDelta};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::diagnosis::text;
use crate::support::{Scratch, names_in};

/// Each way in which the logs write a time: the text before it, its pattern, what it lacks, and its format with that.
const SPELLINGS: [(&str, &str, &str, &str); 6] = [
    ("", r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d", "", "%FT%T"),
    ("", r"20\d\d-\d\d-\d\d \d\d:\d\d:\d\d", "", "%F %T"),
    ("", r"20\d\d/\d\d/\d\d \d\d:\d\d:\d\d", "", "%Y/%m/%d %T"),
    ("", r"\d\d-[A-Z][a-z]{2}-20\d\d \d\d:\d\d:\d\d", "", "%d-%b-%Y %T"),
    ("^[IWEF]", r"\d{4} \d\d:\d\d:\d\d", "2026 ", "%Y %m%d %T"),
    (r"ms \(", r"\d\d:\d\d:\d\d", "2026-06-01 ", "%F %T"),
];
const EPOCH: (&str, &str, &str, &str) = (r#"^\{"ts":"#, r"\d{10}", "", "%s");

static TIMES: LazyLock<Vec<(Regex, &str, &str)>> = LazyLock::new(|| {
    let compile =
        |(before, time, lacking, format)| (Regex::new(&format!("(?m-u)({before})({time})")).unwrap(), lacking, format);
    SPELLINGS.into_iter().chain([EPOCH]).map(compile).collect()
});

#[derive(Clone)]
pub struct Recording {
    pub name: String,
    pub truth: Value,
    pub logs: BTreeMap<String, String>,
}

impl Recording {
    pub fn read(directory: &str, name: &str) -> Self {
        let bytes = |file: &str| std::fs::read(format!("{directory}/{name}/{file}")).unwrap();
        let log = |file: String| {
            let text = zstd::decode_all(&bytes(&format!("{}.zst", file.strip_suffix(".zst")?))[..]).unwrap();
            Some((file.replace(".zst", ""), String::from_utf8_lossy(&text).into_owned()))
        };
        let logs = names_in(format!("{directory}/{name}")).into_iter().filter_map(log).collect();
        Self { name: name.to_owned(), truth: serde_json::from_slice(&bytes("truth.json")).unwrap(), logs }
    }

    pub fn write(&self, scratch: &Scratch, side: &str) {
        self.logs.iter().for_each(|(file, log)| drop(scratch.write(&format!("{side}/{}/{file}", self.name), log)));
    }

    /// A time of the ground truth, as [`first_time`] gives it.
    fn moment(&self, key: &str) -> Option<i64> {
        first_time(text(&self.truth[key]))
    }

    /// Repeats the healthy traffic of the audit log for about this long, both before the fault and after the end.
    pub fn lengthen(&mut self, seconds: i64) {
        let (steady, cut) = (self.moment("steady_from").unwrap() + 1, self.moment("cut_at").unwrap());
        let pivot = self.moment("start").unwrap_or(cut) - 1;
        let (period, rounds) = (pivot - steady, seconds / (pivot - steady));
        for (file, log) in &mut self.logs {
            let lines: Vec<_> = log.split_inclusive('\n').filter(|line| line.ends_with('\n')).collect();
            let (before, after) =
                lines.split_at(lines.iter().position(|line| written_at(line) >= Some(pivot)).unwrap_or(lines.len()));
            let is_healthy = |line: &&&str| {
                file.starts_with("audit") && line.contains("\"ResponseComplete\"") && arrived_at(line) >= Some(steady)
            };
            let healthy: String = before.iter().filter(is_healthy).copied().collect();
            let repeats = |first: i64| {
                let repeat = |by| shifted(&healthy, by).replace("\"auditID\":\"", &format!("\"auditID\":\"{by}-"));
                (0..rounds).map(|round| repeat(first + round * period)).collect::<String>()
            };
            let moved = shifted(&after.concat(), rounds * period);
            *log = [before.concat(), repeats(period), moved, repeats(rounds * period + cut + 1 - steady)].concat();
        }
    }
}

/// `text` with every time in it moved.
pub fn shifted(text: &str, seconds: i64) -> String {
    TIMES.iter().fold(text.to_owned(), |text, (pattern, lacking, format)| {
        let mut known = BTreeMap::new();
        let moved = |found: &Captures<'_>| {
            let time = known.entry(found[2].to_owned()).or_insert_with(|| {
                let time = NaiveDateTime::parse_from_str(&format!("{lacking}{}", &found[2]), format).unwrap();
                (time + TimeDelta::seconds(seconds)).format(format).to_string().split_off(lacking.len())
            });
            format!("{}{time}", &found[1])
        };
        pattern.replace_all(&text, moved).into_owned()
    })
}

/// In seconds. All times are put in one year, since some have none.
fn first_time(text: &str) -> Option<i64> {
    let found =
        TIMES.iter().filter_map(|(pattern, lacking, format)| Some((pattern.captures(text)?.get(2)?, lacking, format)));
    let (time, lacking, format) = found.min_by_key(|(time, ..)| time.start())?;
    Some(
        NaiveDateTime::parse_from_str(&format!("{lacking}{}", time.as_str()), format)
            .ok()?
            .with_year(2026)?
            .and_utc()
            .timestamp(),
    )
}

fn arrived_at(event: &str) -> Option<i64> {
    first_time(event.rsplit_once("\"requestReceivedTimestamp\"")?.1)
}

/// It is `None` for a line that continues a record.
fn written_at(line: &str) -> Option<i64> {
    let stamp = line.rsplit_once("\"stageTimestamp\"").map_or(line, |(_, stamp)| stamp);
    first_time(&stamp[..stamp.floor_char_boundary(60)]).filter(|_| !line.starts_with("Trace["))
}

/// Splits a log at the first record after this share of it.
pub fn halves(log: &str, percent: i64) -> (String, String) {
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    let from = lines.len() * percent as usize / 100;
    let at = (from..lines.len()).find(|&index| written_at(lines[index]).is_some()).unwrap_or(lines.len());
    (lines[..at].concat(), lines[at..].concat())
}
