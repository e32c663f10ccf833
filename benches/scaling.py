#!/usr/bin/env python3
"""Measure klogq alone on a log made by amplify.py: threads, containers, memory and workers."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SCAN = "select source_file, count(*) from lines group by 1"
PARAMETERS = {
    "episode": "episode=7",
    "ip-owner": "ip=10.96.0.10",
    "request-story": "audit_id=none",
    "trace": "record_id=0",
}


@dataclass(frozen=True)
class Bench:
    klogq: str
    log: Path
    scratch: Path
    runs: int

    def time(self, name: str, *command: object, runs: int | None = None) -> None:
        """Print the fastest whole process, and its peak memory."""
        results = []
        for _ in range(runs or self.runs):
            start = time.perf_counter()
            process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if os.waitstatus_to_exitcode(status) not in (0, 3):
                sys.exit(f"{name} failed")
            results.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
        print("{:34} {:7.3f} s {:5.0f} MB".format(name, *min(results)), flush=True)

    def query(self, name: str, sql: str, *more: object, runs: int | None = None) -> None:
        self.time(name, self.klogq, "query", "-q", "-f", "csv", sql, *more, runs=runs)

    def shell(self, script: str) -> None:
        environment = {**os.environ, "LOG": str(self.log.resolve())}
        subprocess.run(["bash", "-ec", script], cwd=self.scratch, env=environment, check=True)


def threads(bench: Bench) -> None:
    for count in (1, 2):
        bench.query(f"scan, {count} threads", SCAN, bench.log, "--threads", count)
    bench.shell("head -c 40000 $LOG >small")
    bench.query("40 KB log", SCAN, bench.scratch / "small", runs=10)
    bench.query("LIMIT 5", "from lines limit 5", bench.log)


def containers(bench: Bench) -> None:
    bench.shell("gzip -1c $LOG >a.gz & zstd -qc $LOG >a.zst; wait; cp a.gz b.gz")
    for tool, name in (("gzip", "a.gz"), ("zstd", "a.zst")):
        bench.time(f"{tool} -dc", tool, "-dc", bench.scratch / name)
        bench.query(f"scan, {name}", SCAN, bench.scratch / name)
    bench.query("scan, a.gz and b.gz", SCAN, bench.scratch / "a.gz", bench.scratch / "b.gz")
    bench.shell("sed 's/^/2026-01-05T00:00:00.123456789Z stderr F /' $LOG >cri")
    bench.query("scan, as CRI", SCAN, bench.scratch / "cri")
    bench.shell("mkdir many; split -a 4 -n l/10000 $LOG many/")
    bench.query("scan, as 10,000 files", SCAN, bench.scratch / "many")


def memory(bench: Bench) -> None:
    bench.query("print every row", "from lines", bench.log, runs=1)
    sort = "select raw from lines order by raw"
    bench.query("sort, limit 256MB", sort, bench.log, "--memory-limit", "256MB", runs=1)
    bench.shell("tr '\\n' x <$LOG | tr IWE iwe >unbroken")
    bench.query("no newline at all", SCAN, bench.scratch / "unbroken", runs=1)


def tenfold(bench: Bench) -> None:
    bench.shell("for _ in {1..10}; do cat $LOG; done >ten; sync")
    log = bench.scratch / "ten"
    bench.query("scan, ten times the log", SCAN, log)
    bench.time("export, ten times", bench.klogq, "export", "-q", log, "--to", f"{log}.out", runs=1)


def diagnosis(bench: Bench) -> None:
    bench.time("report", bench.klogq, "report", bench.log, runs=1)
    page = bench.scratch / "report.html"
    bench.time("report --html", bench.klogq, "report", bench.log, "--html", page, runs=1)
    print(f"the page has {page.stat().st_size / 1e6:.1f} MB")
    for line in subprocess.check_output([bench.klogq, "queries"], text=True).splitlines():
        name = line.split()[0]
        more = ["-p", PARAMETERS[name]] if name in PARAMETERS else []
        bench.time(name, bench.klogq, "run", "-q", "-f", "csv", name, bench.log, *more, runs=1)


@contextmanager
def worker(bench: Bench) -> Iterator[str]:
    command = [bench.klogq, "worker", "--listen=0", "--threads=1", f"--root={bench.scratch}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            yield process.stderr.readline().split()[-1]
        finally:
            process.kill()


def cluster(bench: Bench) -> None:
    os.environ["KLOGQ_CLUSTER_TOKEN"] = os.urandom(16).hex()
    bench.shell("mkdir fleet; split -n l/100 $LOG fleet/a; split -n l/100 $LOG fleet/b")
    with worker(bench) as first, worker(bench) as second:
        for name, workers in (("one worker", first), ("two workers", f"{first},{second}")):
            bench.query(name, SCAN, bench.scratch / "fleet", "--workers", workers)


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (threads, containers, memory, tenfold, diagnosis, cluster)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--klogq", required=True)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for name in args.parts or PARTS:
        scratch = args.log.resolve().parent / "scaling"
        scratch.mkdir()
        try:
            PARTS[name](Bench(args.klogq, args.log, scratch, args.runs))
        finally:
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
