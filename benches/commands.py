#!/usr/bin/env python3
"""Time every command on the command line, in the shell and from Python, on small and large logs.

The command line and the shell are timed as whole processes, and Python from `klogq.open` on. A time
is also given in scans of the same log, which are counts by one column.

  klog, audit  every command on a recording and on a large log of that kind
  sick         every command on large logs that were grown from the recorded incidents
  queries      every saved query on the large logs
  errors       `report` on 100,000 errors that all differ, and on as many of one error
  serial       the share of the work that one more thread does not shorten, by Amdahl's law

Needs zstandard from PyPI. The column of Python is left out unless the package is installed, from a
release wheel.
"""

import importlib.util
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import Run
from inputs import RECORDED, Inputs

KLOG_SCAN = "SELECT severity, count(*) FROM lines GROUP BY 1"
AUDIT_SCAN = "SELECT username, count(*) FROM audit_events GROUP BY 1"
OBJECT = "namespaces/kube-system"
PARAMETERS = {
    "changes-before": "at=2026-01-05T00:05:00Z",
    "episode": "episode=7",
    "ip-owner": "ip=10.96.0.10",
    "rbac-rules": "user=system:apiserver",
    "request-story": "audit_id=none",
    "trace": "record_id=0",
}


@dataclass(frozen=True)
class Command:
    """One job as each interface says it. It is empty where an interface does not have it."""

    words: list[str]
    shell: str = ""
    python: str = ""


def query(sql: str) -> Command:
    return Command(["query", sql], f"{sql};", f"sql({sql!r})")


def saved(name: str) -> Command:
    return Command(["run", name], f".run {name}", f"run({name!r})")


def every_command(log: Path, out: Path) -> dict[str, Command]:
    page, tables = out / "report.html", out / "tables"
    return {
        "report": Command(["report"], ".report", "report()"),
        "report --html": Command(["report", f"--html={page}"], f".report {page}"),
        "explain": Command(
            ["explain", "--where=duration_ms > 1000"],
            ".explain --where 'duration_ms > 1000'",
            "explain(where='duration_ms > 1000')",
        ),
        "show": Command(["show", f"{log}:100"], f".show {log}:100"),
        "diff": Command(["diff", str(log)]),
        "export": Command(["export", f"--to={tables}"], f".export {tables}", f"export('{tables}')"),
        "redact": Command(["redact", f"--to={out / 'redacted'}"]),
    }


@dataclass(frozen=True)
class Bench:
    klogq: str
    inputs: Inputs
    runs: int
    interfaces: list[str]
    only: list[str]

    @property
    def out(self) -> Path:
        return self.inputs.scratch / "out"

    def fastest(self, command: list[object], script: str = "") -> Run:
        """Each try starts with no output of an earlier one."""

        def attempt() -> Run:
            shutil.rmtree(self.out, ignore_errors=True)
            self.out.mkdir()
            return harness.run(command, script, keeps_output=False)

        return min((attempt() for _ in range(self.runs)), key=lambda done: done.seconds)

    def time(self, command: Command, log: Path) -> dict[str, Run]:
        runs = {"command": self.fastest([self.klogq, *command.words, log, "--quiet"])}
        if command.shell and "shell" in self.interfaces:
            runs["shell"] = self.fastest([self.klogq, "--quiet", log], f"{command.shell}\n")
        if command.python and "python" in self.interfaces:
            work = f"klogq.open(arguments[0]).{command.python}"
            runs["python"] = self.fastest(harness.in_python("import klogq", work, log))
        return runs

    def table(self, title: str, log: Path, scan: str, commands: dict[str, Command]) -> None:
        unit = self.time(query(scan), log)
        harness.show(f"{title} scan", unit)
        for name, command in commands.items():
            if name in (self.only or commands):
                runs = self.time(command, log)
                scans = runs["command"].seconds / unit["command"].seconds
                harness.show(f"{title} {name}", runs, f"| {scans:.1f} scans")


def on_klog(bench: Bench, title: str, log: Path) -> None:
    commands = {"traces": query("SELECT count(*) FROM traces")}
    bench.table(f"{title} klog", log, KLOG_SCAN, commands | every_command(log, bench.out))


def on_audit(bench: Bench, title: str, log: Path) -> None:
    commands = {
        "api_calls": query("SELECT username, count(*) FROM api_calls GROUP BY 1"),
        "who-changed": saved("who-changed"),
        "history": Command(["history", OBJECT], f".history {OBJECT}", f"history({OBJECT!r})"),
    }
    bench.table(f"{title} audit", log, AUDIT_SCAN, commands | every_command(log, bench.out))


def klog(bench: Bench) -> None:
    on_klog(bench, "small", RECORDED / "v1.29-text-v0/apiserver.log")
    on_klog(bench, "large", bench.inputs.klog())


def audit(bench: Bench) -> None:
    on_audit(bench, "small", RECORDED / "v1.29-text-v0/audit.log")
    on_audit(bench, "large", bench.inputs.audit())


def sick(bench: Bench) -> None:
    on_klog(bench, "sick", bench.inputs.sick_klog())
    on_audit(bench, "sick", bench.inputs.sick_audit())


def queries(bench: Bench) -> None:
    listing = subprocess.check_output([bench.klogq, "queries"], text=True).splitlines()
    names = [line.split()[0] for line in listing]
    more = {name: ["-p", value] for name, value in PARAMETERS.items()}
    commands = {name: Command(["run", name, "-f", "csv", *more.get(name, [])]) for name in names}
    bench.table("klog", bench.inputs.klog(), KLOG_SCAN, commands)
    bench.table("audit", bench.inputs.audit(), AUDIT_SCAN, commands)


def errors(bench: Bench) -> None:
    one, distinct = (
        bench.fastest([bench.klogq, "report", "--quiet", bench.inputs.errors(100_000, kinds)])
        for kinds in (1, 100_000)
    )
    times = f"| {distinct.seconds / one.seconds:.1f} times"
    harness.show("report on 100,000 errors", {"of one kind": one, "distinct": distinct}, times)


def serial(bench: Bench) -> None:
    for title, log, scan in [
        ("klog", bench.inputs.klog(), KLOG_SCAN),
        ("audit", bench.inputs.audit(), AUDIT_SCAN),
    ]:
        commands = {"scan": query(scan)} | every_command(log, bench.out)
        for name in ("scan", "report", "export"):
            command = [bench.klogq, *commands[name].words, log, "--quiet"]
            # The process is held to one core, since some of its work is done outside its pool.
            one = bench.fastest(["taskset", "--cpu-list", "0", *command, "--threads=1"])
            two = bench.fastest([*command, "--threads=2"])
            share = f"| {max(0, 2 * two.seconds / one.seconds - 1):.0%} serial"
            harness.show(f"{title} {name}", {"one core": one, "two": two}, share)


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (klog, audit, sick, queries, errors, serial)
}


def main() -> None:
    parser = harness.parser(__doc__, list(PARTS))
    parser.add_argument("--only", action="append", default=[], help="time only this command")
    parser.add_argument("--command-line", action="store_true", help="time no other interface")
    args = parser.parse_args()
    others = ["shell", "python"] if importlib.util.find_spec("klogq") else ["shell"]
    inputs = Inputs(args.scratch, args.megabytes)
    bench = Bench(args.klogq, inputs, args.runs, [] if args.command_line else others, args.only)
    for part in args.parts or PARTS:
        PARTS[part](bench)
    shutil.rmtree(bench.out, ignore_errors=True)


if __name__ == "__main__":
    main()
