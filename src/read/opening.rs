//! What the start of a log shows about all of it.

use super::block::Stream;
use super::component;
use super::part_text::PartText;
use crate::envelope::unsupported_format;
use crate::input::{Log, SAMPLE_BYTES};
use crate::klog::event::webhook;
use crate::monitor::{Level, Monitor};
use crate::wrapper::demux::NOT_TEXT;
use crate::wrapper::layout::Layout;

#[derive(Clone, Debug)]
pub struct Opening {
    pub layout: Layout,
    /// The file's own stream.
    pub stream: Stream,
    /// Why the log is not read at all.
    pub skipped: Option<String>,
    /// False if the log needs no warning about unparsed lines, or has already had a better one.
    pub counts_unparsed: bool,
    #[cfg(feature = "cli")]
    pub has_envelope: bool,
    /// The mean length of a line.
    pub line_bytes: usize,
    /// Whether more text at the end of the log could not change any of this.
    pub is_final: bool,
}

impl Opening {
    /// `text` is that of the log's first file.
    pub fn of(log: &Log, text: &PartText, monitor: &Monitor) -> Self {
        let first = &log.parts[0];
        let layout = Layout::sniff(&text.sample);
        let layout = if text.envelope.is_some() { layout.enveloped() } else { layout };
        let is_log = log.is_read_anyway() || first.holds_a_record(&text.sample, &layout);
        let advice = advice(&first.name, &text.sample, &layout, is_log);
        if let Some(advice) = advice {
            monitor.notify(Level::Warning, format!("{}: {advice}", first.name));
        }
        let not_a_log = || match text.sample.is_empty() {
            true => "empty".to_owned(),
            false => format!("skipped: {}", advice.unwrap_or("not a log")),
        };
        let skipped = log.skipped.clone().or_else(|| (!is_log).then(not_a_log));
        let wrappers: Vec<_> = text.envelope.into_iter().chain(layout.wrapper_names()).collect();
        let is_final = text.sample.len() >= SAMPLE_BYTES || log.parts.len() > 1;
        let stream = Stream {
            name: log.stream.clone(),
            run: if layout.is_dump && log.dump_is_run { log.stream.as_str() } else { &log.run }.into(),
            component: component::of_file(log.container.as_deref(), &first.name, &text.sample)
                .filter(|_| is_log && !layout.is_dump),
            wrapper: (!wrappers.is_empty()).then(|| wrappers.join("+")),
            lacks_webhook_warnings: webhook::lacks_warnings(&text.sample, !is_final),
        };
        Self {
            layout,
            stream,
            // Most of a dump is manifests and command output.
            counts_unparsed: skipped.is_none() && advice.is_none() && !layout.is_dump,
            skipped,
            #[cfg(feature = "cli")]
            has_envelope: text.envelope.is_some(),
            line_bytes: text.sample.len() / (1 + memchr::memchr_iter(b'\n', text.sample.trim_ascii()).count()),
            is_final,
        }
    }

    /// Whether the same text gives the same records under both.
    pub fn reads_like(&self, other: &Self) -> bool {
        (self.layout, &self.stream, &self.skipped) == (other.layout, &other.stream, &other.skipped)
    }
}

/// What to tell the user about a file that holds a log in a form that klogq cannot read.
fn advice(name: &str, sample: &[u8], layout: &Layout, is_read: bool) -> Option<&'static str> {
    const HIDDEN: &str = "its records are inside quotes or other text that klogq cannot remove, and are not parsed";
    if layout.is_log {
        return layout.hides_records.then_some(HIDDEN);
    }
    // Any bundle has binary files. One that is read gets this message as damage, from the scan.
    let is_binary_log = !is_read && (name.ends_with(".log") || name.ends_with(".txt")) && sample.contains(&0);
    unsupported_format(sample).or(layout.hides_records.then_some(HIDDEN)).or(is_binary_log.then_some(NOT_TEXT))
}
