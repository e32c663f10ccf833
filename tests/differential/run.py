#!/usr/bin/env python3
"""Runs generated statements in klogq and in DuckDB, and shrinks those on which they disagree.

klogq runs each statement on logs and on their export, with one thread and with four. DuckDB reads
the export. A statement that klogq refuses as "not supported" is counted, and is no disagreement.
Nor is one whose other answer comes with a warning that names the difference from DuckDB.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import duckdb
import joins
import statements as varied
from statements import TABLES, Statement
from statements import Path as Part

BATCH = 100
# On inputs this small, DataFusion would otherwise use one batch and never partition a join.
AS_IF_LARGE = """
SET datafusion.execution.batch_size = 16;
SET datafusion.optimizer.hash_join_single_partition_threshold = 0;
SET datafusion.optimizer.hash_join_single_partition_threshold_rows = 0;
"""
MESSAGES = [
    "one\\ntwo",
    "none here",
    "a_b 100%",
    "7",
    "GET",
    "é.x",
    " padded ",
    "acb",
    "-12",
    "pods",
]

Row = tuple[object, ...]
# The rows of a statement, or the message of its error.
Answer = list[Row] | str


def generate(seed: int, trivial: frozenset[Part] = frozenset()) -> Statement:
    """Every fourth statement is a short one about joins."""
    return joins.generate(seed) if seed % 4 == 0 else varied.generate(seed, trivial)


def write_logs(directory: Path, seed: int) -> None:
    """Writes three short logs over several days, with repeated values and many NULLs."""
    pick = random.Random(seed).choice
    for name in "abc":
        records = []
        for number in range(14):
            day, clock = (
                9 + number // 4,
                f"10:{pick(['00', '00', '17'])}:{pick(['05', '30', '59'])}",
            )
            header = f"03{day:02} {clock}.{pick(['000000', '250000'])}       {pick([1, 7])} a.go:{pick([1, 2, 200])}]"
            verb, ms = pick(["GET", "LIST", "PUT"]), pick([600, 1000, 2500])
            trace = f"Trace[{number}]:"
            fields = pick([f"user-agent:{pick(['pods', 'a_b'])}/v1,verb:{verb} ", ""])
            end = pick([f"\n{trace} [{ms}ms] [{ms}ms] END"] * 3 + [""])
            uri = pick(["/api/v1/pods", "/api/v1/nodes?limit=7", "/healthz"])
            records.append(
                pick(
                    [
                        f"{pick('IWE')}{header} {pick(MESSAGES)}",
                        f'E{header} "failed" err="{pick(MESSAGES[1:])}" n={pick([1, 7, 12])}',
                        f'I{header} "HTTP" verb="{verb}" URI="{uri}" latency="{ms}ms" {pick(["resp=200", "resp=429", "hijacked=true"])}',
                        f'I{header} {trace} "Get" {fields}({day:02}-Mar-2024 10:00:00.000) (total time: {ms}ms):\n'
                        f'{trace} ["List etcd3" key:/pods {ms}ms (10:00:00.000)\n'
                        f'{trace}  ---"{pick(["Txn call completed", "GET"])}" 500ms (10:00:00.500)]{end}',
                    ]
                )
            )
        (directory / f"{name}.log").write_text("\n".join(["plain text", *records, ""]))


def comparable(value: object) -> object:
    if isinstance(value, bool | str) or value is None:
        return value
    return float(f"{float(str(value)):.11g}") + 0.0


@dataclass(frozen=True)
class Setup:
    klogq: str
    input: Path
    threads: int

    def __str__(self) -> str:
        return f"{self.input.name}, {self.threads} threads"

    def run(self, statements: list[Statement]) -> list[Answer]:
        """Sends the statements to one process, and the rest to a new one after each error."""
        answers: list[Answer] = []
        command = [
            self.klogq,
            str(self.input),
            "-q",
            "--year=2024",
            f"--threads={self.threads}",
            "--memory-limit=4GB",
        ]
        settings = ".format jsonl\n" + AS_IF_LARGE * (self.threads > 1)
        while len(answers) < len(statements):
            script = "".join(
                f"{each.sql};\nSELECT 1 AS done;\n" for each in statements[len(answers) :]
            )
            process = subprocess.run(
                command, input=settings + script, capture_output=True, text=True
            )
            *finished, _ = process.stdout.split('{"done":1}\n')
            for lines in finished:
                answers.append(
                    [
                        tuple(map(comparable, json.loads(line).values()))
                        for line in lines.splitlines()
                    ]
                )
            if len(answers) < len(statements):
                answers.append(process.stderr.strip() or f"status {process.returncode}")
        return answers

    def warns(self, statement: Statement) -> bool:
        command = [self.klogq, "query", "--year=2024", statement.sql, str(self.input)]
        return "DuckDB" in subprocess.run(command, capture_output=True, text=True).stderr


class Reference:
    def __init__(self, export: Path) -> None:
        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.execute("SET TimeZone = 'UTC'")
        for table in TABLES:
            self.connection.execute(f"CREATE TABLE {table} AS FROM '{export}/{table}.parquet'")

    def run(self, statement: Statement, *, optimised: bool = True) -> Answer:
        try:
            self.connection.execute(f"PRAGMA {'enable' if optimised else 'disable'}_optimizer")
            rows = self.connection.execute(statement.for_duckdb()).fetchall()
        except duckdb.Error as error:
            return str(error)
        return [tuple(map(comparable, row)) for row in rows]


def verdict(statement: Statement, ours: Answer, theirs: Answer) -> str:
    if isinstance(theirs, str):
        return "DuckDB failed"
    if isinstance(ours, str):
        return "refused" if ours.startswith("error: not supported") else "failed"
    is_same = ours == theirs if statement.is_ordered else Counter(ours) == Counter(theirs)
    return "agreed" if is_same else "differed"


def shrink(seed: int, setup: Setup, reference: Reference, fault: str) -> Statement:
    """Makes one part after another trivial, outermost first, for as long as the fault stays."""
    trivial: frozenset[Part] = frozenset()
    tried: set[Part] = set()
    while untried := [part for part in generate(seed, trivial).parts if part not in tried][:8]:
        candidates = [generate(seed, trivial | {part}) for part in untried]
        for part, candidate, ours in zip(untried, candidates, setup.run(candidates), strict=True):
            tried.add(part)
            if verdict(candidate, ours, reference.run(candidate)) == fault:
                trivial |= {part}
                break
    return generate(seed, trivial)


def show(seed: int, statement: Statement, setup: Setup, reference: Reference) -> None:
    ours, theirs = setup.run([statement])[0], reference.run(statement)
    if isinstance(ours, list) and isinstance(theirs, list) and Counter(ours) != Counter(theirs):
        ours, theirs = (
            list((Counter(ours) - Counter(theirs)).elements()),
            list((Counter(theirs) - Counter(ours)).elements()),
        )
    print(
        f"seed {seed} ({setup}): {statement.sql}\n  klogq:  {ours!s:.300}\n  DuckDB: {theirs!s:.300}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("klogq", help="the binary")
    parser.add_argument("--seed", type=int, default=0, help="of the first statement")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--keep", type=Path, help="a directory for the logs and their export")
    args = parser.parse_args()
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        logs, export = (Path(args.keep or scratch) / name for name in ("logs", "export"))
        logs.mkdir(parents=True, exist_ok=True)
        write_logs(logs, seed=0)
        subprocess.run(
            [args.klogq, "export", "-q", "--year=2024", logs, "--to", export], check=True
        )
        reference = Reference(export)
        setups = [
            Setup(args.klogq, source, threads) for source in (logs, export) for threads in (1, 4)
        ]
        for first in range(args.seed, args.seed + args.count, BATCH):
            seeds = range(first, min(first + BATCH, args.seed + args.count))
            statements = [generate(seed) for seed in seeds]
            answers = zip(*(setup.run(statements) for setup in setups), strict=True)
            for seed, statement, ours in zip(seeds, statements, answers, strict=True):
                theirs = reference.run(statement)
                found = [verdict(statement, answer, theirs) for answer in ours]
                worst = next(
                    (each for each in ("differed", "failed", "refused") if each in found), found[0]
                )
                if worst == "differed" and setups[0].warns(statement):
                    worst = "warned"
                if worst == "differed":
                    # DuckDB's optimiser has faults too.
                    plainly = reference.run(statement, optimised=False)
                    if all(verdict(statement, answer, plainly) == "agreed" for answer in ours):
                        worst = "agreed without DuckDB's optimiser"
                verdicts[worst] += 1
                if worst in ("differed", "failed"):
                    setup = setups[found.index(worst)]
                    show(
                        seed,
                        statement if args.no_shrink else shrink(seed, setup, reference, worst),
                        setup,
                        reference,
                    )
    print(", ".join(f"{count} {name}" for name, count in verdicts.most_common()))
    sys.exit(bool(verdicts["differed"] or verdicts["failed"] or not verdicts["agreed"]))


if __name__ == "__main__":
    main()
