"""How every benchmark times a program: as a whole process, on a warm page cache, at its fastest."""

import argparse
import csv
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# A program that times itself, so as to leave out its own start, prints this before the seconds.
OWN_TIME = "seconds: "


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    errors: str

    def rows(self, has_header: bool = False) -> list[list[str]]:
        """The output as sorted rows of CSV."""
        rows = [row for row in csv.reader(io.StringIO(self.output)) if row]
        return sorted(rows[has_header:])

    def __str__(self) -> str:
        return f"{self.seconds:6.3f} s {self.megabytes:5.0f} MB"


def run(
    command: Sequence[object],
    script: str = "",
    statuses: Sequence[int] = (0, 3),
    keeps_output: bool = True,
) -> Run:
    """Runs `command` with `script` as its input. Any other status ends the benchmark."""
    words = [str(word) for word in command]
    with (
        tempfile.TemporaryFile("w+") as given,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        given.write(script)
        given.seek(0)
        sink = output if keeps_output else subprocess.DEVNULL
        start = time.perf_counter()
        process = subprocess.Popen(words, stdin=given, stdout=sink, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        printed, complaints = output.read(), errors.read()
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"{' '.join(words)} failed: {complaints}")
    _, is_timed, own_time = complaints.rpartition(OWN_TIME)
    seconds = float(own_time) if is_timed else seconds
    return Run(seconds, usage.ru_maxrss / 1024, printed, complaints)


def fastest(
    runs: int,
    command: Sequence[object],
    script: str = "",
    statuses: Sequence[int] = (0, 3),
    keeps_output: bool = True,
) -> Run:
    tries = (run(command, script, statuses, keeps_output) for _ in range(runs))
    return min(tries, key=lambda done: done.seconds)


def in_python(setup: str, work: str, *arguments: object) -> list[object]:
    """A command that runs `setup` and then `work`, and times only that. Both see `arguments`."""
    lines = [
        "import csv, sys, time",
        "arguments = sys.argv[1:]",
        setup,
        "start = time.perf_counter()",
        work,
        f"print({OWN_TIME!r}, time.perf_counter() - start, file=sys.stderr)",
    ]
    return [sys.executable, "-c", "\n".join(lines), *arguments]


def show(name: str, runs: dict[str, Run], remark: str = "") -> None:
    cells = (f"{tool} {done}" for tool, done in runs.items())
    print(f"{name:32}", " | ".join(cells), remark, flush=True)


def parser(description: str | None, parts: Sequence[str] = ()) -> argparse.ArgumentParser:
    """The arguments that the benchmarks share."""
    shared = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    shared.add_argument("scratch", type=Path, help="where the large inputs are made, and kept")
    if parts:
        shared.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    shared.add_argument("--klogq", required=True, help="the release binary")
    shared.add_argument("--runs", type=int, default=3)
    shared.add_argument("--megabytes", type=int, default=1000, help="the size of a large input")
    return shared
