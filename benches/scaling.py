#!/usr/bin/env python3
"""Measure klogq alone on the large klog log: in containers, with repeats, and on workers.

The part `shapes` makes its own inputs, of the kinds whose cost once grew faster than their size.
"""

import gzip
import io
import os
import shutil
import signal
import subprocess
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import harness
from inputs import Inputs

SCAN = "select source_file, count(*) from lines group by 1"
HEADER = "0105 10:00:00.000000       1 a.go:1]"


@dataclass(frozen=True)
class Bench:
    klogq: str
    log: Path
    scratch: Path
    runs: int
    scale: float

    def time(
        self,
        name: str,
        *command: object,
        runs: int | None = None,
        statuses: tuple[int, ...] = (0, 3),
    ) -> None:
        """Print the fastest whole process, and its peak memory."""
        done = harness.fastest(runs or self.runs, command, "", statuses, keeps_output=False)
        print(f"{name:42} {done}", flush=True)

    def query(self, name: str, sql: str, *more: object, runs: int | None = None) -> None:
        self.time(name, self.klogq, "query", "-q", "-f", "csv", sql, *more, runs=runs)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        path = self.scratch / name
        with path.open("w") as file:
            file.writelines(f"{line}\n" for line in lines)
        return path

    def shell(self, script: str) -> None:
        environment = {**os.environ, "LOG": str(self.log.resolve())}
        subprocess.run(["bash", "-ec", script], cwd=self.scratch, env=environment, check=True)


def containers(bench: Bench) -> None:
    bench.shell("gzip -1c $LOG >a.gz & zstd -qc $LOG >a.zst; wait; mkdir b; cp a.gz b/")
    for tool, name in (("gzip", "a.gz"), ("zstd", "a.zst")):
        bench.time(f"{tool} -dc", tool, "-dc", bench.scratch / name)
        bench.query(f"scan, {name}", SCAN, bench.scratch / name)
    bench.query("scan, two runs in gzip", SCAN, bench.scratch / "a.gz", bench.scratch / "b")
    bench.shell("sed 's/^/2026-01-05T00:00:00.123456789Z stderr F /' $LOG >cri")
    bench.query("scan, as CRI", SCAN, bench.scratch / "cri")
    bench.shell("mkdir many; split -a 4 -n l/10000 $LOG many/")
    bench.query("scan, as 10,000 files", SCAN, bench.scratch / "many")
    bench.shell("mkdir rotated")
    bench.shell("for n in {1..8}; do split -n l/$n/8 $LOG >rotated/a.log.$((9 - n)); done")
    bench.query("scan, as 8 rotated files", SCAN, bench.scratch / "rotated")
    bench.shell("gzip -1 rotated/*")
    bench.query("scan, as 8 rotated files in gzip", SCAN, bench.scratch / "rotated")


def repeats(bench: Bench) -> None:
    bench.shell("mkdir copy overlap; cp $LOG copy/a.log; cp $LOG copy/a.log.bak")
    bench.query("scan, beside a copy", SCAN, bench.scratch / "copy")
    bench.shell("split -n l/4 $LOG part; cat parta[abc] >overlap/a; cat parta[bcd] >overlap/b")
    bench.query("scan, as two downloads that overlap", SCAN, bench.scratch / "overlap")


def memory(bench: Bench) -> None:
    bench.query("LIMIT 5", "from lines limit 5", bench.log)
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


def records(count: int) -> Iterator[str]:
    return (f"I{HEADER} an ordinary record, number {number}" for number in range(count))


def interrupted_join(bench: Bench, name: str, size: int) -> None:
    """Print how long a join that matches no rows runs on after Ctrl-C."""
    sql = "select count(*) from lines a, lines b where a.line + b.line < 0"
    log = bench.write("join.log", records(size))
    with subprocess.Popen(
        [bench.klogq, "query", "-q", sql, log], stdout=subprocess.DEVNULL
    ) as process:
        time.sleep(3)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        status = process.wait()
    print(f"{name:42} {time.perf_counter() - start:7.3f} s, status {status}", flush=True)


def long_in_list(bench: Bench, name: str, size: int) -> None:
    texts = ", ".join(f"'a{number}'" for number in range(size))
    log = bench.write("list.log", records(size * 100))
    for suffix, value in (("", "message"), (", no pushdown", "message || ''")):
        sql = bench.write("list.sql", [f"select count(*) from lines where {value} in ({texts})"])
        bench.time(name + suffix, bench.klogq, "run", "-q", sql, log)


def short_lines_exported(bench: Bench, name: str, size: int) -> None:
    log = bench.write("short.log", [*records(1), "x\n" * size])
    bench.time(name, bench.klogq, "export", "-q", log, "--to", f"{log}.{size}", runs=1)


def blank_lines(bench: Bench, name: str, size: int) -> None:
    bench.query(name, SCAN, bench.write("blank.log", [*records(1), "\n" * size]))


def clients_in_episode(bench: Bench, name: str, size: int) -> None:
    def trace(number: int) -> str:
        client = ".".join(map(str, number.to_bytes(3, "big")))
        fields = f"client:10.{client},url:/api/v1/pods/p,user-agent:kubelet,verb:GET"
        times = "(05-Jan-2026 09:59:59.100) (total time: 900ms)"
        return f'I{HEADER} Trace[1]: "Get" {fields} {times}:\nTrace[1]: [900ms] [900ms] END'

    bench.query(
        name,
        "select max(clients) from episodes",
        bench.write("traces.log", map(trace, range(size))),
    )


def timed_records(count: int) -> Iterator[str]:
    """One every 10 ms."""
    start = datetime(2026, 1, 5)
    times = (start + timedelta(milliseconds=10 * number) for number in range(count))
    return (f"I{moment:%m%d %H:%M:%S.%f}       1 a.go:1] a record" for moment in times)


def join_on_a_range(bench: Bench, name: str, size: int) -> None:
    sql = (
        "select count(*) from lines a join lines b on b.ts between a.ts and a.ts + interval '50 ms'"
    )
    bench.query(name, sql, bench.write("timed.log", timed_records(size)))


def running_median(bench: Bench, name: str, size: int) -> None:
    sql = "select max(m) from (select median(line * 7919 % 10007) over (order by ts) m from lines)"
    bench.query(name, sql, bench.write("timed.log", timed_records(size)))


def steps_in_traces(bench: Bench, name: str, size: int) -> None:
    """A hundred traces of `size` steps, which are in turn spans and steps within them."""
    head = f'I{HEADER} Trace[1]: "List" url:/ (05-Jan-2026 09:59:00.000) (total time: 60000ms):'
    span = (
        'Trace[1]: ["List etcd3" 9ms (09:59:{0:06.3f})\nTrace[1]:  ---"Read" 5ms (09:59:{1:06.3f})]'
    )
    spans = [span.format(number / 100, number / 100 + 0.005) for number in range(size // 2)]
    log = bench.write("steps.log", [head, *spans, "Trace[1]: [60s] [60s] END"] * 100)
    bench.query(name, "select cause, count(*) from trace_steps group by 1", log)


def templates_in_report(bench: Bench, name: str, size: int) -> None:
    log = Inputs(bench.scratch, 0).errors(size, kinds=size)
    bench.time(name, bench.klogq, "report", "-q", log, "--memory-limit", "128MB", runs=1)


def packed_gibibytes(bench: Bench, name: str, size: int) -> None:
    """A tar of compressed members. Ten times the size is past the limit, and is refused."""
    mebibyte = gzip.compress(f"I{HEADER} {'x' * 986}\n".encode() * 1024)
    member = gzip.compress(mebibyte * 1024)
    path = bench.scratch / "packed.tar"
    with tarfile.open(path, "w") as archive:
        for number in range(size):
            header = tarfile.TarInfo(f"{number}.log.gz.gz")
            header.size = len(member)
            archive.addfile(header, io.BytesIO(member))
    command = [bench.klogq, "query", "-q", "select count(*) from lines", path]
    bench.time(name, *command, runs=1, statuses=(0, 1, 3))


SHAPES = {
    interrupted_join: 100_000,
    long_in_list: 1_000,
    short_lines_exported: 4_000_000,
    blank_lines: 40_000_000,
    clients_in_episode: 40_000,
    join_on_a_range: 100_000,
    running_median: 100_000,
    steps_in_traces: 400,
    templates_in_report: 50_000,
    packed_gibibytes: 7,
}


def shapes(bench: Bench) -> None:
    for shape, size in SHAPES.items():
        for factor in (1, 10):
            scaled = max(1, round(size * factor * bench.scale))
            shape(bench, f"{shape.__name__.replace('_', ' ')}, {scaled:,}", scaled)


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
    part.__name__: part for part in (containers, repeats, memory, tenfold, shapes, cluster)
}


def main() -> None:
    parser = harness.parser(__doc__, list(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes of `shapes`")
    args = parser.parse_args()
    log = Inputs(args.scratch, args.megabytes).klog()
    for name in args.parts or PARTS:
        scratch = args.scratch.resolve() / "scaling"
        scratch.mkdir()
        try:
            PARTS[name](Bench(args.klogq, log, scratch, args.runs, args.scale))
        finally:
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
