//! Steps 1 to 3 for each run in turn, and the tables that they give to the checks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::clues::{self, Clue, Setting};
use super::counts::phases::{Phases, Span};
use super::counts::silences::{Activity, Silence};
use super::counts::stalls::{self, Stall};
use super::counts::starts::{self, Restart};
use super::counts::waits::{self, ListBurst, WebhookWait};
use super::counts::writes::{self, Creation, Rewrite};
use super::counts::{Count, Edit, Template, by_instance};
use super::harm::{self, Harm, Traffic};
use super::known::{Known, Run, Runs};
use super::reading::marks::Mark;
use super::reading::objects::Visits;
use super::reading::requests::Bin;
use super::sheet::Sheet;
use super::signs::{self, Scene, Sign};
use super::sources::{Log, Origin, Period, Source, hosts};
use super::thresholds;
use crate::platform::side_by_side;
use crate::read::Texts;

#[derive(Default)]
pub struct Facts {
    pub runs: Arc<Runs>,
    /// These four are in the order of their runs.
    pub clues: Arc<Vec<Arc<Clue>>>,
    counts: Arc<Vec<Count>>,
    templates: Arc<Vec<Template>>,
    edits: Arc<Vec<Edit>>,
    /// By their names in the schema `diagnosis`, in the order of the steps.
    pub sheets: Vec<(&'static str, Sheet)>,
}

/// The rows of all runs so far.
#[derive(Default)]
struct Rows {
    sources: Vec<Source>,
    counts: Vec<Count>,
    templates: Vec<Template>,
    edits: Vec<Edit>,
    phases: Vec<Span>,
    restarts: Vec<Restart>,
    silences: Vec<Silence>,
    stalls: Vec<Stall>,
    list_bursts: Vec<ListBurst>,
    webhook_waits: Vec<WebhookWait>,
    creations: Vec<Creation>,
    rewrites: Vec<Rewrite>,
    harm: Vec<Harm>,
    traffic: Vec<Traffic>,
    signs: Vec<Sign>,
    clues: Vec<Arc<Clue>>,
}

impl Facts {
    /// A message becomes a clue if it has one of the `wanted` texts.
    pub fn of(logs_by_run: BTreeMap<String, Vec<Log>>, wanted: &Texts) -> Self {
        let mut rows = Rows::default();
        let add_run = |(name, logs): (String, _)| {
            let name = Arc::from(name);
            let run = rows.add_run(&name, logs, wanted);
            (name, run)
        };
        let runs = Arc::new(logs_by_run.into_iter().map(add_run).collect());
        let (clues, counts) = (Arc::new(rows.clues), Arc::new(rows.counts));
        let (templates, edits) = (Arc::new(rows.templates), Arc::new(rows.edits));
        let sheets = vec![
            ("sources", Sheet::of(rows.sources)),
            ("counts", Sheet::of::<Count>(Arc::clone(&counts))),
            ("templates", Sheet::of::<Template>(Arc::clone(&templates))),
            ("edits", Sheet::of::<Edit>(Arc::clone(&edits))),
            ("phases", Sheet::of(rows.phases)),
            ("restarts", Sheet::of(rows.restarts)),
            ("silences", Sheet::of(rows.silences)),
            ("stalls", Sheet::of(rows.stalls)),
            ("list_bursts", Sheet::of(rows.list_bursts)),
            ("webhook_waits", Sheet::of(rows.webhook_waits)),
            ("creations", Sheet::of(rows.creations)),
            ("rewrites", Sheet::of(rows.rewrites)),
            ("harm", Sheet::of(rows.harm)),
            ("traffic", Sheet::of(rows.traffic)),
            ("signs", Sheet::of(rows.signs)),
            ("clues", Sheet::of_held::<Clue, _>(Arc::clone(&clues))),
            ("thresholds", Sheet::of(thresholds::rows())),
        ];
        Self { runs, clues, counts, templates, edits, sheets }
    }

    pub fn known(&self, name: &str) -> Option<Known<'_>> {
        fn of_run<'a, T>(rows: &'a [T], name: &str, origin: fn(&T) -> &Origin) -> &'a [T] {
            let later = &rows[rows.partition_point(|row| &*origin(row).run < name)..];
            &later[..later.partition_point(|row| &*origin(row).run == name)]
        }
        Some(Known::new(
            self.runs.get(name)?,
            of_run(&self.counts, name, |row| &row.origin),
            of_run(&self.templates, name, |row| &row.origin),
            of_run(&self.edits, name, |row| &row.origin),
            of_run(&self.clues, name, |row| &row.origin),
        ))
    }
}

impl Rows {
    fn add_run(&mut self, name: &Arc<str>, mut logs: Vec<Log>, wanted: &Texts) -> Run {
        let sources: Vec<_> = logs.iter().map(|log| Arc::clone(&log.source)).collect();
        self.sources.extend(sources.iter().map(|source| Source::clone(source)));
        let groups: Vec<_> = logs.iter_mut().map(|log| (log.origin(), std::mem::take(&mut log.templates))).collect();
        logs.retain(|log| log.source.set_aside.is_none());

        let starts = starts::of_run(&logs);
        let (phases, activity) = (Phases::of_run(&logs, &starts), Activity::of_run(&logs, &starts));
        let (first_count, first_template, first_edit) = (self.counts.len(), self.templates.len(), self.edits.len());
        for (origin, groups) in groups {
            self.templates.extend(groups.into_iter().map(|group| Template::of(origin.clone(), group, &phases)));
        }
        for log in &mut logs {
            let (origin, bins) = (log.origin(), std::mem::take(&mut log.bins));
            let count = |bin: Bin| Count { origin: origin.clone(), phase: phases.at(&origin, bin.time), bin };
            self.counts.extend(bins.into_iter().map(count));
            let edit = |visits: Visits| Edit { origin: origin.clone(), phase: phases.at(&origin, visits.time), visits };
            self.edits.extend(std::mem::take(&mut log.objects.edits).into_iter().map(edit));
        }
        self.edits[first_edit..].sort_by_key(|edit| (edit.time, edit.record_id));
        let (counts, templates, edits) =
            (&self.counts[first_count..], &self.templates[first_template..], &self.edits[first_edit..]);
        let hosts = hosts::by_stream(&logs, templates);
        let scene =
            Scene { logs: &logs, counts, edits, templates, phases: &phases, activity: &activity, hosts: &hosts };
        let of_requests = || {
            let (stalls, waits) = (stalls::of_run(&logs, counts, &phases), waits::of_run(&logs, counts));
            let harm = harm::of_run(name, counts, &stalls);
            let setting = Setting { phases: &phases, activity: &activity, stalls: &stalls, harm: &harm, wanted };
            self.clues.extend(clues::of_run(&logs, counts, setting));
            self.list_bursts.extend(waits::list_bursts(&waits, &stalls, &phases));
            self.webhook_waits.extend(waits::webhook_waits(&waits));
            self.creations.extend(writes::creations(counts));
            self.rewrites.extend(writes::rewrites(counts));
            self.traffic.extend(harm::traffic(&harm, counts));
            self.stalls.extend(stalls);
            self.harm.extend(harm);
        };
        let (signs, ()) = side_by_side(|| signs::of_run(&scene), of_requests);
        self.signs.extend(signs);
        self.restarts.extend(starts::restarts(&starts));
        self.phases.extend(phases.spans);
        self.silences.extend(activity.silences);
        let says = |mark| logs.iter().flat_map(|log| &log.messages).any(|message| message.mark == Some(mark));
        let writes_audit_log =
            Some(says(Mark::WritesAuditLog)).filter(|&writes| writes || says(Mark::WritesNoAuditLog));
        let mut instances = BTreeMap::new();
        for (source, instance) in sources.iter().filter_map(|source| Some((source, source.instance.as_ref()?))) {
            let keys = [&source.stream, &instance.name].into_iter().chain(&source.member_id);
            instances.extend(keys.map(|key| (Arc::clone(key), instance.clone())));
        }
        Run { periods: Period::all(&sources, by_instance(counts)), sources, writes_audit_log, instances, hosts }
    }
}
