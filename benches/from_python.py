#!/usr/bin/env python3
"""Time the questions of race.py from Python and on the command line, on a log of amplify.py.

Each question has a new session, so that no column is kept from the one before. The command is timed
as a whole process, and Python from `klogq.open` to a frame of Polars. Needs a release wheel.
"""

import argparse
import time

import klogq
import polars  # noqa: F401  (Importing it is not part of any question.)
from race import QUESTIONS, run


def in_python(sql: str, log: str) -> float:
    start = time.perf_counter()
    klogq.open(log).sql(sql).to_polars()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--klogq", required=True, help="the release binary")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    for name, question in QUESTIONS.items():
        command = [args.klogq, "query", "--format", "csv", question.klogq, args.log]
        pairs = [
            (run(command).seconds, in_python(question.klogq, args.log)) for _ in range(args.runs)
        ]
        line, python = map(min, zip(*pairs, strict=True))
        print(f"{name:15} command {line:.2f} s | Python {python:.2f} s | {python / line:.2f} times")


if __name__ == "__main__":
    main()
