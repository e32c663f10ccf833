#!/usr/bin/env python3
"""Follow a log that grows by 10 MB a second, and show that the cost of a round stays flat.

The log is a recorded request log with the present time in its headers. It is rotated by renaming
at 100 MB, and one old file is kept. Each follower is a process with a window of one minute:

  rows    a filter, whose rows are timed from their writing to their printing
  groups  a grouping, which runs every two seconds
  report  the diagnosis, every ten seconds

A round's cost is CPU time, which other work on the machine changes much less than elapsed time.
When the log stops and the window has emptied, the followers are measured idle.
"""

import argparse
import os
import re
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

SAMPLE = Path(__file__).resolve().parent.parent / "fixtures/recorded/v1.29-text-v3/apiserver.log"
WRITES_A_SECOND = 10
ROTATED_BYTES = 100_000_000
WINDOW_S = 60
FOLLOWERS = {  # The arguments, and the seconds from one round to the next.
    "rows": (["query", "SELECT message FROM lines WHERE source_file = 'mark.go'"], 0.1),
    "groups": (["query", "SELECT verb, count(*), max(duration_ms) FROM requests GROUP BY 1"], 2),
    "report": (["report", "--every=10s"], 10),
}


class Follower:
    def __init__(self, klogq: str, name: str, log: Path) -> None:
        arguments, self.round_s = FOLLOWERS[name]
        options = ["--follow", f"--since={WINDOW_S}s", "--format=jsonl", "--quiet"]
        command = [klogq, *arguments, str(log), *options]
        self.name, self.process = name, subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.proc = Path(f"/proc/{self.process.pid}")
        self.delays: list[float] = []
        self.cpu_s = 0.0
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        for line in self.process.stdout or []:
            if mark := re.search(r"written at ([\d.]+)", line):
                self.delays.append(time.time() - float(mark[1]))

    def cpu_since_last(self) -> float:
        fields = (self.proc / "stat").read_text().rpartition(")")[2].split()
        before = self.cpu_s
        self.cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return self.cpu_s - before

    def describe(self, seconds: float) -> str:
        resident = int((self.proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        unnamed = 0
        for descriptor in (self.proc / "fd").iterdir():
            try:
                unnamed += (stat := descriptor.stat()).st_size * (stat.st_nlink == 0)
            except FileNotFoundError:
                continue
        round_ms = 1000 * self.cpu_since_last() * self.round_s / seconds
        return (
            f"{self.name} {round_ms:6.1f} ms a round, {resident / 1e6:4.0f} MB,"
            f" {unnamed / 1e6:4.0f} MB on disk"
        )


def template(size: int) -> bytes:
    """The sample's one-line records, repeated to `size`, with @ in place of each time."""
    lines = re.findall(rb"^([IWE])\d{4} [\d:.]+( .*\n)", SAMPLE.read_bytes(), re.MULTILINE)
    once = b"".join(a + b"@" * 20 + rest for a, rest in lines if b"Trace[" not in rest)
    text = once * (size // len(once) + 1)
    return text[: text.rindex(b"\n", 0, size) + 1]


def write(log: Path, block: bytes) -> None:
    header = datetime.now(UTC).strftime("%m%d %H:%M:%S.%f").encode()
    text = block.replace(b"@" * 20, header)
    with log.open("ab") as out:
        out.write(text + b"I%s       1 mark.go:1] written at %f\n" % (header, time.time()))
        is_full = out.tell() > ROTATED_BYTES
    if is_full:
        log.rename(log.with_suffix(".log.1"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--klogq", required=True, help="the release binary")
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--megabytes", type=float, default=10, help="a second")
    parser.add_argument("--followers", nargs="+", choices=FOLLOWERS, default=list(FOLLOWERS))
    args = parser.parse_args()
    block = template(int(args.megabytes * 1e6 / WRITES_A_SECOND))
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "apiserver.log"
        log.touch()
        followers = [Follower(args.klogq, name, log) for name in args.followers]
        try:
            start, writes = time.monotonic(), 0
            for minute in range(1, args.minutes + 1):
                for _ in range(60 * WRITES_A_SECOND):
                    write(log, block)
                    writes += 1
                    time.sleep(max(0, start + writes / WRITES_A_SECOND - time.monotonic()))
                print(
                    f"{minute:2}", " | ".join(each.describe(60) for each in followers), flush=True
                )
            time.sleep(WINDOW_S + 15)
            for each in followers:
                each.cpu_since_last()
            time.sleep(30)
            for each in followers:
                print(f"{each.name}: idle {100 * each.cpu_since_last() / 30:.2f}% of a core")
                if each.delays:
                    print(
                        f"{each.name}: {len(each.delays)} of {writes} marks printed, after"
                        f" {statistics.median(each.delays):.2f} s, at most {max(each.delays):.2f} s"
                    )
        finally:
            for each in followers:
                each.process.send_signal(signal.SIGINT)
                each.process.wait()


if __name__ == "__main__":
    main()
