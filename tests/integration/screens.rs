//! What a user sees, as snapshots. `INSTA_UPDATE=always` rewrites them, to be reviewed in the diff.

use insta::assert_snapshot;

use crate::support::{Run, command, klogq};

#[test]
fn help() {
    assert_snapshot!("help", klogq(&["--help"]).ok());
    assert_snapshot!("help_of_report", klogq(&["report", "--help"]).ok());
}

#[test]
fn the_shells_lists() {
    let script = b".help\n.tables\n.functions\n.schema allocations\n";
    assert_snapshot!("shell_lists", Run::fed(&mut command(&["fixtures/fleet"]), script).ok());
}

#[test]
fn a_result() {
    let sql = "SELECT start_ts, verb, resource, duration_ms, error FROM traces";
    let script = format!("{sql};\n.expanded on\n{sql} LIMIT 1;\n.format markdown\n{sql};");
    assert_snapshot!("result", Run::fed(&mut command(&["fixtures/fleet"]), script.as_bytes()).ok());
}

#[test]
fn a_trace_among_its_neighbours() {
    assert_snapshot!("show", klogq(&["show", "fixtures/fleet/apiserver.log:18", "-C", "1"]).ok());
}

#[test]
fn the_report() {
    let script = b".report\n.report --all\n.format markdown\n.report\n";
    assert_snapshot!("report", Run::fed(&mut command(&["fixtures/fleet"]), script).ok());
}

#[test]
fn a_diff() {
    assert_snapshot!("diff", klogq(&["diff", "fixtures/fleet/apiserver.log", "fixtures/audit"]).ok());
}
