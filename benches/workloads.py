#!/usr/bin/env python3
"""Race klogq against DuckDB on a request log, JSON format and CRI.

Each log is one of the recordings, repeated to size. DuckDB gets SQL written for that one layout.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from race import DUCKDB, Run, run, show

RECORDED = Path(__file__).parent.parent / "fixtures/recorded"
CRI_PREFIX = b"2026-12-25T09:57:00.123456789Z stderr F "


@dataclass(frozen=True)
class Workload:
    sample: str
    klogq: str
    duckdb: str
    prefix: bytes = b""


WORKLOADS = {
    "requests": Workload(
        "v1.29-text-v3/apiserver.log",
        "select priority_level, count(*) from requests where priority_level is not null group by 1",
        """select regexp_extract(line, ' apf_pl="([^"]+)"', 1) p, count(*) from log"""
        """ where contains(line, '"HTTP" verb=') and p <> '' group by 1""",
    ),
    "json": Workload(
        "v1.29-json-v2/apiserver.log",
        "select source_file, count(*) from lines group by 1",
        r"""select regexp_extract(line, '"caller":"(?:[^"]*/)?([^"/]+):\d+"', 1), count(*)"""
        " from log group by 1",
    ),
    "cri": Workload(
        "v1.29-text-v0/apiserver.log",
        "select left(severity, 1), count(*) from lines group by 1",
        r"select line[41], count(*) from log where regexp_matches(line, ' F [IWEF]\d{4} ')"
        " group by 1",
        CRI_PREFIX,
    ),
}


def repeat(sample: Path, prefix: bytes, megabytes: int, target: Path) -> None:
    text = b"".join(prefix + line for line in sample.read_bytes().splitlines(keepends=True))
    with target.open("wb") as out:
        for _ in range(megabytes * 1_000_000 // len(text) + 1):
            out.write(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--klogq", required=True)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    def fastest(command: list[str]) -> Run:
        return min((run(command) for _ in range(args.runs)), key=lambda r: r.seconds)

    log = args.scratch / "workload.log"
    for name, workload in WORKLOADS.items():
        repeat(RECORDED / workload.sample, workload.prefix, args.megabytes, log)
        theirs = fastest([sys.executable, "-c", DUCKDB, str(log), workload.duckdb])
        ours = fastest([args.klogq, "query", "--format", "csv", workload.klogq, str(log)])
        if sorted(ours.rows[1:]) != sorted(theirs.rows):
            sys.exit(f"{name}: klogq and duckdb disagree")
        show(name, {"duckdb": theirs, "klogq": ours})
    log.unlink()


if __name__ == "__main__":
    main()
