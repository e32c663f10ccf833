//! The report for a CI summary or a bug report.

use super::{Report, Section};
use crate::output::escape::markdown as escaped;
use crate::output::grid::grouped;

pub fn report(report: &Report) -> String {
    let mut parts = Vec::new();
    if report.has_overview() {
        parts.extend([format!("# {}", report.verdict.name()), section(&report.streams)]);
    }
    for diagnosis in &report.diagnoses {
        parts.push(format!("## {}: {}", diagnosis.verdict.name(), escaped(&diagnosis.stream)));
        parts.extend([escaped(&diagnosis.why), escaped(&diagnosis.heading)]);
        parts.extend(diagnosis.sections.iter().map(section));
        // An indented block has no fence that a file's name could close.
        parts.push(format!("Next:\n\n    {}", diagnosis.next));
    }
    parts.join("\n\n") + "\n"
}

pub fn section(section: &Section) -> String {
    let shown = section.table.cells.len();
    let share = if shown > 0 && shown < section.total_rows {
        format!(", {shown} of {} rows", grouped(section.total_rows))
    } else {
        String::new()
    };
    let mut text = format!("### {}\n\n{} (`{}`{share})", section.title, escaped(&section.summary), section.query);
    if shown > 0 {
        let line = |cells: Vec<String>| format!("\n| {} |", cells.join(" | "));
        text.push('\n');
        text.push_str(&line(section.table.columns().map(|(label, _)| label.to_owned()).collect()));
        text.push_str(&line(
            section.table.columns().map(|(_, is_number)| if is_number { "--:" } else { "---" }.to_owned()).collect(),
        ));
        text.extend(section.table.cells.iter().map(|row| line(row.iter().map(|cell| escaped(cell)).collect())));
    }
    text
}
