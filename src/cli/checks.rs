//! `klogq checks --test`: writing the logs of each case, and diagnosing them all as one set of runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::diagnosis::{self, Case, Finding};
use crate::error::{Context, Error, Result};
use crate::input::RunBy;
use crate::options::Options;
use crate::output::escape;
use crate::output::grid::count;
use crate::session::Session;

/// Runs the cases of the checks in `directory`, or of the built-in ones. It returns what to print, and whether all passed.
pub async fn test(directory: Option<PathBuf>, kept_in: Option<&Path>, options: Options) -> Result<(String, bool)> {
    let own = diagnosis::read_own_checks(directory.as_slice())?;
    let checks = diagnosis::load_checks(&own, &[])?;
    let (mut cases, mut lines) = (Vec::new(), Vec::new());
    for check in checks.iter().filter(|check| check.is_built_in == directory.is_none()) {
        let own_cases = Case::all_of(check)?;
        lines.extend(own_cases.is_empty().then(|| format!("{} has no cases in {}.test", check.file, check.id)));
        cases.extend(own_cases);
    }
    if cases.is_empty() {
        return Err(Error::new(lines.join("\n")));
    }
    // The name of a check in a directory's name would be taken for that of the program that wrote its logs.
    let cases: Vec<_> = (1..).map(|number| format!("case-{number}")).zip(cases).collect();
    let scratch = tempfile::Builder::new().prefix("klogq-").tempdir().about(std::env::temp_dir().display())?;
    let root = kept_in.unwrap_or(scratch.path());
    write_logs(&cases, root)?;

    let options = Options { run_by: Some(RunBy::Input), ..options.year(Case::YEAR) };
    let report = Session::open(
        cases.iter().map(|(name, _)| root.join(name)),
        directory.into_iter().fold(options, Options::checks),
    )
    .await?
    .report()
    .await?;
    let by_name: BTreeMap<_, _> =
        report.runs.iter().map(|run| (Path::new(&run.name).file_name(), &run.findings)).collect();
    let mut failed = 0;
    for (name, case) in &cases {
        let findings = by_name.get(&Some(name.as_ref())).map_or(&[][..], |findings| findings);
        if !case.is_met_by(findings) {
            failed += 1;
            lines.extend([format!("FAILED {}", case.title), format!("  {name} gave {}", in_brief(findings))]);
        }
    }
    lines.push(format!("{} of {} passed", cases.len() - failed, count(cases.len(), "case")));
    Ok((lines.iter().map(|line| format!("{}\n", escape::line(line))).collect(), failed == 0))
}

fn write_logs(cases: &[(String, Case)], root: &Path) -> Result<()> {
    if root.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::new(format!("{}: the directory for the cases' logs is not empty", root.display())));
    }
    for (directory, case) in cases {
        for (name, text) in &case.logs {
            let path = root.join(directory).join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(root))
                .and_then(|()| std::fs::write(&path, text))
                .about(path.display())?;
        }
    }
    Ok(())
}

fn in_brief(findings: &[Finding]) -> String {
    let describe = |finding: &Finding| {
        let culprit = finding.culprit.as_ref().map(|culprit| format!(" ({culprit})"));
        format!("{} {}{}", format!("{:?}", finding.role).to_lowercase(), finding.cause, culprit.unwrap_or_default())
    };
    if findings.is_empty() {
        "no finding".to_owned()
    } else {
        findings.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}
