"""The script of action.yml, run as GitHub's runner would. KLOGQ names the binary."""

import gzip
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
FAILING = ROOT / "fixtures/fleet"
QUIET = "I0309 14:02:07.000000       1 server.go:1] Version: v1.28.13\n"


@pytest.fixture
def act(tmp_path):
    def run(**given):
        inputs = {name: about.get("default") for name, about in ACTION["inputs"].items()}
        inputs |= {name.replace("_", "-"): str(value) for name, value in given.items()}
        step = ACTION["runs"]["steps"][-1]
        environment = {
            **{name: inputs[text[11:-3]] for name, text in step["env"].items()},
            "PATH": f"{Path(os.environ['KLOGQ']).parent}:{os.environ['PATH']}",
            "GITHUB_STEP_SUMMARY": tmp_path / "summary",
            "GITHUB_OUTPUT": tmp_path / "output",
        }
        for name in ("summary", "output"):
            (tmp_path / name).write_text("")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        files = {name: (tmp_path / name).read_text() for name in ("summary", "output")}
        return SimpleNamespace(status=done.returncode, said=done.stdout, **files)

    return run


def test_no_script_holds_an_expression():
    assert ["${{" in step["run"] for step in ACTION["runs"]["steps"]] == [False, False]


def test_it_writes_the_summary_and_fails_at_the_chosen_verdict(act, tmp_path):
    (tmp_path / "quiet.log").write_text(QUIET)
    failed = act(path=FAILING)
    assert (failed.status, failed.output) == (4, "verdict=FAILING\n")
    assert "CAUSE etcd" in failed.summary
    assert act(path=FAILING, fail_on="never").status == 0
    passed = act(path="quiet.log", fail_on="unknown")
    assert (passed.status, passed.output) == (0, "verdict=OK\n")
    assert act(path=f"quiet.log\n{FAILING}\n", options="--year=2024\n").output == failed.output


def test_inputs_are_arguments_and_never_shell_text(act, tmp_path):
    name = "-o $(touch planted) `touch planted`; '*' \".log"
    (tmp_path / name).write_text(QUIET)
    assert act(path=name).output == "verdict=OK\n"
    assert act(path=name, fail_on="failing; touch planted").status == 2
    assert act(path=name, options="--tz=$(touch planted)").status == 2
    assert not (tmp_path / "planted").exists()


def test_missing_and_damaged_logs_are_never_passed_over(act, tmp_path):
    assert [act(path="missing").status, act(path=" \n").status] == [1, 2]
    (tmp_path / "cut.log.gz").write_bytes(gzip.compress(QUIET.encode() * 5)[:-4])
    damaged = act(path="cut.log.gz")
    assert damaged.status == 0 and "::warning::" in damaged.said
    assert "only partly read" in damaged.summary
