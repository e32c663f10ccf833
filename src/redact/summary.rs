//! What a redaction tells the user when it is done.

use std::collections::BTreeMap;

use super::Request;
use super::kind::{Kind, Removal};
use super::passes::Written;
use crate::output::escape;
use crate::output::grid::{count, grouped};

#[derive(Debug)]
pub struct Summary {
    pub(super) request: Request,
    pub(super) files: usize,
    /// Files that are not logs, are copies of others, or have no record to write.
    pub(super) skipped_files: usize,
    pub(super) written: Written,
    /// How many distinct names of each kind were replaced.
    pub(super) names: BTreeMap<Kind, usize>,
}

impl Summary {
    pub fn sentences(&self) -> Vec<String> {
        let directory = self.request.directory.to_string_lossy();
        let removed = |removal| self.written.removals.of(removal);
        let either = |removal, one, many| {
            format!("{} {}", grouped(removed(removal)), if removed(removal) == 1 { one } else { many })
        };
        let names = self.names.iter().map(|(kind, &names)| format!("{} {}", grouped(names), kind.noun(names)));
        let names: Vec<_> = names.collect();
        let mut sentences = vec![
            format!("wrote {} in {} to {directory}", count(self.written.records, "record"), count(self.files, "file")),
            format!("replaced: {}", if names.is_empty() { "no names".to_owned() } else { names.join(", ") }),
            format!(
                "removed: {}, {}, {}",
                count(removed(Removal::Secret), "secret"),
                count(removed(Removal::Command), "command"),
                either(Removal::Body, "body or dumped value", "bodies or dumped values"),
            ),
            format!(
                "left out: {} not understood, and {} with no log to write",
                either(Removal::Unknown, "line or field", "lines or fields"),
                count(self.skipped_files, "file"),
            ),
        ];
        sentences.extend(
            self.request.map.iter().map(|map| format!("{} has the real names; do not share it", map.display())),
        );
        sentences.push(format!(
            "Only Kubernetes' own words are left. If one of your names or secrets is such a word too, redact again \
             with --also WORD. To read what you will share: klogq run templates {}",
            escape::shell(&directory)
        ));
        sentences
    }
}
