//! The sections of a diagnosis: which query each runs, and how its rows are put into words.

use futures::{FutureExt, StreamExt, TryStreamExt};

use super::rows::{Answer, Source};
use super::verdict::{self, Verdict};
use super::words::{Times, causes, exactly, formatted, joined, millis, request, took};
use super::{Diagnosis, Drawings, Row, Section, Worded};
use crate::error::Result;
use crate::output::grid::{count, grouped};
use crate::scan::Window;

/// Every query that a report runs.
#[rustfmt::skip]
pub const QUERIES: [&str; 14] = [
    "health", "startup", "time-by-cause", "stalls", "slowest-traces", "leases-at-risk", "timeouts", "webhook-failures",
    "webhook-dials", "webhooks-before-service", "errors-by-template", "latency-percentiles", "failed-requests", "etcd-summary",
];

/// Each reads what was kept on one thread, and holds memory of its own.
const QUERIES_AT_ONCE: usize = 3;
/// The rows of a section that are kept. A terminal shows fewer.
const ROWS_MAX: usize = 20;
/// Of the audit logs and the etcd logs beside an API server's.
const WITNESSES_MAX: usize = 1;

impl Section {
    /// `None` if the query gave no row.
    pub(super) fn new<const N: usize>(
        title: &'static str,
        summary: String,
        answer: Answer,
        labels: [&'static str; N],
        words: impl Fn(&Row) -> [String; N],
    ) -> Option<Self> {
        let Answer { mut rows, total, query, command } = answer;
        rows.truncate(if query == "health" { usize::MAX } else { ROWS_MAX });
        let table = Worded {
            labels: labels.to_vec(),
            cells: rows.iter().filter(|_| N > 0).map(|row| words(row).to_vec()).collect(),
        };
        (total > 0).then_some(Self { title, summary, query, command, rows, total_rows: total, table })
    }
}

pub fn overview(health: Answer, detailed: usize, window: Window) -> Section {
    let judged = health.rows.iter().filter(|row| Verdict::of(row).is_some()).count();
    let rest = if judged > detailed { format!("; the first {detailed} are diagnosed below") } else { String::new() };
    let (summary, command) = (format!("{}, worst first{rest}", grouped(health.total)), health.command.clone());
    let number = |number: usize| if number == 0 { String::new() } else { grouped(number) };
    let section = Section::new(
        "Streams",
        summary,
        health,
        ["verdict", "stalls>", "longest>", "failures>", "component", "stream"],
        |row| {
            let failures = row.count("failed_traces") + row.count("failed_closed") + row.count("crashes");
            let component = if row.text("format") == "audit" { "audit log".to_owned() } else { row.text("component") };
            [
                Verdict::of(row)
                    .map_or(if judged == 0 { Verdict::Unknown.name() } else { "-" }, Verdict::name)
                    .to_owned(),
                number(row.count("stalls")),
                took(row, "longest_stall_ms"),
                number(failures),
                component,
                row.text("stream"),
            ]
        },
    );
    let summary = format!("UNKNOWN: {}", verdict::no_record(window));
    section.unwrap_or(Section {
        title: "Streams",
        summary,
        query: "health",
        command,
        rows: Vec::new(),
        total_rows: 0,
        table: Worded::default(),
    })
}

pub async fn diagnose(source: &Source<'_>, figures: &Row, all: &[Row]) -> Result<Diagnosis> {
    let stream = figures.text("stream");
    let of = Stream { source, figures, name: &stream, is_alone: all.len() == 1, times: Times::of(figures) };
    let own = [
        of.startup().boxed_local(),
        of.time().boxed_local(),
        of.stalls().boxed_local(),
        of.slowest().boxed_local(),
        of.leases().boxed_local(),
        of.timeouts().boxed_local(),
        of.webhooks().boxed_local(),
        of.errors().boxed_local(),
    ];
    let mut sections: Vec<_> = futures::stream::iter(own).buffered(QUERIES_AT_ONCE).try_collect().await?;
    let stalls = sections.iter().flatten().find(|section| section.query == "stalls");
    let longest = stalls.and_then(|section| section.rows.first());
    let why = verdict::why(figures, longest, source.session.catalog().window);
    let next = match longest {
        Some(stall) => source.command("episode", &of.arguments(&[("episode", &stall.text("episode"))])),
        None if figures.count("traces") > 0 && figures.count("crashes") == 0 => {
            source.command("slowest-traces", &of.arguments(&[]))
        }
        None => source.command("errors-by-template", &of.arguments(&[])),
    };
    let beside = |wanted: fn(&Row) -> bool| {
        let is_near = move |row: &&Row| {
            wanted(row) && ["run", "period"].iter().all(|column| row.text(column) == figures.text(column))
        };
        let own = Some(figures).filter(|row| wanted(row));
        own.into_iter()
            .chain(all.iter().filter(is_near).filter(|_| figures.flag("is_api_server")))
            .take(WITNESSES_MAX)
            .map(|row| row.text("stream"))
    };
    for name in beside(|row| row.text("format") == "audit") {
        let audit = Stream { name: &name, ..of };
        sections.extend([audit.latency().await?, audit.refusals().await?]);
    }
    for name in beside(|row| matches!(row.text("component").as_str(), "etcd" | "k3s")) {
        sections.push(Stream { name: &name, ..of }.etcd().await?);
    }
    let (verdict, sections) =
        (Verdict::of(figures).unwrap_or(Verdict::Unknown), sections.into_iter().flatten().collect());
    Ok(Diagnosis {
        heading: heading(figures),
        stream,
        verdict,
        why,
        figures: figures.clone(),
        sections,
        next,
        drawings: Drawings::default(),
    })
}

/// `kube-apiserver v1.28.13, 2026-06-16 00:51:01 to 01:03:48 UTC (12m47s), 316 records`.
pub fn heading(figures: &Row) -> String {
    let span = figures.time("first_ts").zip(figures.time("last_ts")).map(|(first, last)| {
        let end = if formatted(first, "%F") == formatted(last, "%F") { "%T" } else { "%F %T" };
        format!("{} to {} UTC ({})", formatted(first, "%F %T"), formatted(last, end), millis(verdict::span_ms(figures)))
    });
    let what = joined(" ", [figures.text("component"), figures.text("version")]);
    joined(", ", [what, span.unwrap_or_default(), count(figures.count("records"), "record")])
}

#[derive(Clone, Copy)]
struct Stream<'a> {
    source: &'a Source<'a>,
    figures: &'a Row,
    name: &'a str,
    is_alone: bool,
    times: Times,
}

impl<'a> Stream<'a> {
    fn arguments(&self, own: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        own.iter().copied().chain((!self.is_alone).then_some(("stream", self.name))).collect()
    }

    async fn run(&self, query: &'static str, rows_max: usize) -> Result<Answer> {
        self.source.run(query, &self.arguments(&[]), rows_max).await
    }

    /// Skips the query where `health` has already shown that it has nothing to give.
    async fn run_if(&self, figures: &[&str], query: &'static str) -> Result<Answer> {
        if figures.iter().any(|figure| self.figures.count(figure) > 0) {
            self.run(query, ROWS_MAX).await
        } else {
            Ok(Answer::default())
        }
    }

    async fn startup(&self) -> Result<Option<Section>> {
        let answer = self.run("startup", ROWS_MAX).await?;
        let first = answer.rows.first().map(milestones).unwrap_or_default();
        let summary =
            if answer.total > 1 { format!("{}; the first: {first}", count(answer.total, "start")) } else { first };
        Ok(Section::new("Start-up", summary, answer, [], |_| []))
    }

    async fn time(&self) -> Result<Option<Section>> {
        let answer = self.run_if(&["traces"], "time-by-cause").await?;
        let summary = answer.rows.first().map(|row| {
            let total = row.float("total_ms").unwrap_or(0.0);
            format!(
                "{}, {} summed, median {}: {}",
                count(row.count("traces"), "slow trace"),
                millis(total),
                took(row, "median_ms"),
                causes(row, total)
            )
        });
        Ok(Section::new("Time", summary.unwrap_or_default(), answer, [], |_| []))
    }

    async fn stalls(&self) -> Result<Option<Section>> {
        let labels = ["episode>", "start", "wall>", "requests>", "clients>", "worst>", "failed>", "cause"];
        Ok(Section::new(
            "Stalls",
            verdict::stalls(self.figures),
            self.run_if(&["stalls"], "stalls").await?,
            labels,
            |row| {
                let text = |column| row.text(column);
                [
                    text("episode"),
                    self.times.at(row, "start_ts"),
                    exactly(row, "duration_ms"),
                    text("traces"),
                    text("clients"),
                    exactly(row, "worst_ms"),
                    text("failed"),
                    text("cause"),
                ]
            },
        ))
    }

    async fn slowest(&self) -> Result<Option<Section>> {
        if self.figures.count("traces") == 0 {
            return Ok(None);
        }
        let mut answer = self.source.run("slowest-traces", &self.arguments(&[("kind", "request")]), ROWS_MAX).await?;
        if answer.total == 0 {
            answer = self.run("slowest-traces", ROWS_MAX).await?;
        }
        let summary = "only operations of 500ms or more are logged".to_owned();
        Ok(Section::new("Slowest", summary, answer, ["took>", "line>", "request", "client", "error"], |row| {
            [exactly(row, "duration_ms"), row.text("line"), request(row), row.text("agent"), row.text("error")]
        }))
    }

    async fn leases(&self) -> Result<Option<Section>> {
        let answer = self.run_if(&["traces"], "leases-at-risk").await?;
        let summary = format!("{} failed or took 2.5s or more", count(answer.total, "request"));
        Ok(Section::new("Leases", summary, answer, ["took>", "request", "error"], |row| {
            [exactly(row, "duration_ms"), request(row), row.text("error")]
        }))
    }

    async fn timeouts(&self) -> Result<Option<Section>> {
        let answer = self.run_if(&["timeouts"], "timeouts").await?;
        let summary = format!("{} timed out or had no client left", count(answer.total, "request"));
        Ok(Section::new("Timeouts", summary, answer, ["at", "request"], |row| {
            [self.times.at(row, "ts"), format!("{} {}", row.text("verb"), row.text("url"))]
        }))
    }

    async fn webhooks(&self) -> Result<Option<Section>> {
        let mut answer = self.run_if(&["failed_open", "failed_closed"], "webhook-failures").await?;
        if answer.total == 0 {
            return Ok(None);
        }
        let (dials, early) = (self.run("webhook-dials", 1000).await?, self.run("webhooks-before-service", 1000).await?);
        answer.rows = answer.rows.into_iter().map(|row| with_service(row, &dials.rows, &early.rows)).collect();
        let summary = match (self.figures.count("failed_open"), self.figures.count("failed_closed")) {
            (open, 0) => format!("{} failed, all open: no request was rejected", count(open, "call")),
            (open, closed) => {
                format!("{} failed closed, rejecting the request; {} failed open", count(closed, "call"), grouped(open))
            }
        };
        Ok(Section::new("Webhooks", summary, answer, ["calls>", "failed", "webhook", "reason", "behind it"], |row| {
            [
                grouped(row.count("calls")),
                row.text("policy"),
                row.text("webhook"),
                row.text("reason").replace("connection_", "").replace('_', " "),
                row.text("behind"),
            ]
        }))
    }

    async fn errors(&self) -> Result<Option<Section>> {
        let mut answer = self.run("errors-by-template", usize::MAX).await?;
        let records = |category| {
            answer
                .rows
                .iter()
                .filter(|row| row.text("category") == category)
                .map(|row| row.count("records"))
                .sum::<usize>()
        };
        let parts = ["noise", "webhook", "timeout", "unexplained"].map(|category| (records(category), category));
        let terms = parts
            .iter()
            .filter(|(number, category)| *number > 0 || *category == "unexplained")
            .map(|(number, category)| format!("{} {category}", grouped(*number)));
        let summary =
            format!("{} = {}", count(parts.iter().map(|(number, _)| number).sum(), "record"), joined(" + ", terms));
        answer.rows.retain(|row| row.text("category") == "unexplained");
        let left = answer.rows.len();
        let section = Section::new("Warnings", summary, answer, ["records>", "level", "example"], |row| {
            [
                grouped(row.count("records")),
                row.text("severity"),
                row.text("example").lines().next().unwrap_or_default().to_owned(),
            ]
        });
        Ok(section.map(|section| Section { total_rows: left, ..section }))
    }

    async fn latency(&self) -> Result<Option<Section>> {
        let answer = self.run("latency-percentiles", ROWS_MAX).await?;
        let Some(worst) = answer.rows.first().filter(|row| row.float("p99_ms").is_some()) else { return Ok(None) };
        let summary = format!("over all requests, the worst p99 is {}, for {}", took(worst, "p99_ms"), request(worst));
        Ok(Section::new("Audit", summary, answer, ["requests>", "p50>", "p99>", "request"], |row| {
            [grouped(row.count("requests")), took(row, "p50_ms"), took(row, "p99_ms"), request(row)]
        }))
    }

    async fn refusals(&self) -> Result<Option<Section>> {
        let answer = self.run("failed-requests", usize::MAX).await?;
        let summary = format!(
            "{} in the audit log got 429 or 5xx",
            count(answer.rows.iter().map(|row| row.count("requests")).sum(), "request")
        );
        Ok(Section::new("Refused", summary, answer, ["requests>", "status", "client", "example"], |row| {
            [grouped(row.count("requests")), row.text("status"), row.text("agent"), row.text("example")]
        }))
    }

    async fn etcd(&self) -> Result<Option<Section>> {
        let answer = self.run("etcd-summary", ROWS_MAX).await?;
        let kinds = answer
            .rows
            .iter()
            .map(|row| count(row.count("events"), &row.text("kind").replace('_', " ")).replace("applys", "applies"));
        let summary = format!("its own log has {}", joined(", ", kinds));
        Ok(Section::new("etcd", summary, answer, ["events>", "kind", "median>", "worst>"], |row| {
            [
                grouped(row.count("events")),
                row.text("kind").replace('_', " "),
                took(row, "median_ms"),
                took(row, "worst_ms"),
            ]
        }))
    }
}

pub const MILESTONES: [(&str, &str); 4] = [
    ("serving_s", "serving"),
    ("caches_synced_s", "caches synced"),
    ("kubernetes_service_s", "default/kubernetes"),
    ("kube_dns_s", "kube-dns"),
];

fn milestones(row: &Row) -> String {
    joined(", ", MILESTONES.iter().filter_map(|(column, name)| Some(format!("{name} +{:.1}s", row.float(column)?))))
}

/// Adds the Service that a webhook's calls were meant for, and how its allocation lay to them.
fn with_service(failure: Row, dials: &[Row], early: &[Row]) -> Row {
    let is_same = |other: &&Row| other.text("webhook") == failure.text("webhook");
    let is_alike = |dial: &&Row| ["policy", "reason"].iter().all(|column| dial.text(column) == failure.text(column));
    let named = joined("/", [failure.text("namespace"), failure.text("service")]);
    let behind = match failure.text("reason").as_str() {
        "service_not_found" => early
            .iter()
            .find(is_same)
            .and_then(|call| call.float("early_s"))
            .map(|seconds| format!("{named}, whose IP was allocated {} later", millis(seconds * 1000.0))),
        "connection_refused" | "timeout" | "unreachable" => {
            dials.iter().filter(is_same).find(is_alike).map(|dial| match dial.float("first_after_ms") {
                Some(age) => {
                    format!("{} is {}, allocated {} earlier", dial.text("dial_ip"), dial.text("service"), millis(age))
                }
                None => joined(" at ", [named.clone(), format!("{}:{}", dial.text("dial_ip"), dial.text("dial_port"))]),
            })
        }
        _ => None,
    };
    failure.with("behind", behind.unwrap_or(named))
}
