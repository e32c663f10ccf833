"""The large inputs of the benchmarks. Each is made from the recordings when it is first needed."""

import random
import re
import subprocess
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import zstandard
from amplify import amplified

HERE = Path(__file__).resolve().parent
RECORDED = HERE.parent / "fixtures/recorded"
INCIDENTS = HERE.parent / "fixtures/incidents"
# The id of an audit event, and each of its times up to the minute.
HOLE = re.compile(r'(?<="auditID":")[^"]+|(?<=Timestamp":")\d{4}-\d\d-\d\dT\d\d:\d\d(?=:\d\d\.)')


@dataclass(frozen=True)
class Inputs:
    scratch: Path
    megabytes: int

    def klog(self) -> Path:
        """A log of amplify.py. `benches/run` makes this one from the samples that it is given."""
        samples = [(RECORDED / "v1.29-text-v0/apiserver.log").read_text()]
        return self._made("klog.log", lambda path: _write(amplified(samples, self.megabytes), path))

    def audit(self) -> Path:
        """The recordings' audit logs, replayed on one advancing clock with fresh ids."""
        samples = (log.read_text() for log in sorted(RECORDED.glob("*/audit.log")))
        return self._made("audit.log", lambda path: _write(self._replayed(samples), path))

    def sick_klog(self) -> Path:
        """The API servers' logs of the recorded incidents, but for those in JSON."""
        samples = (text for text in _of_incidents("apiserver") if not text.startswith("{"))
        texts = amplified(samples, self.megabytes)
        return self._made("sick-klog.log", lambda path: _write(texts, path))

    def sick_audit(self) -> Path:
        """The audit logs of the recorded incidents."""
        texts = self._replayed(_of_incidents("audit"))
        return self._made("sick-audit.log", lambda path: _write(texts, path))

    def gzipped_audit(self) -> Path:
        command: list[str | Path] = ["gzip", "--stdout", self.audit()]
        return self._made("audit.log.gz", lambda path: _write_output(command, path))

    def repeated(self, recording: str, prefix: str = "") -> Path:
        """The API server's log of one recording again and again, with `prefix` before each line."""
        lines = (RECORDED / recording / "apiserver.log").read_text().splitlines(keepends=True)
        text = "".join(prefix + line for line in lines)
        copies = [text] * (self.megabytes * 1_000_000 // len(text) + 1)
        name = f"{recording}{'-prefixed' if prefix else ''}.log"
        return self._made(name, lambda path: _write(copies, path))

    def errors(self, count: int, kinds: int) -> Path:
        """`count` errors of so many `kinds`, which differ in a word."""
        letters = str.maketrans("0123456789", "ghijklmnop")
        words = (f"{number % kinds:07}".translate(letters) for number in range(count))
        lines = (f"E0105 10:00:00.000000       1 a.go:1] cannot sync {word}\n" for word in words)
        return self._made(f"{count}-errors-of-{kinds}.log", lambda path: _write(lines, path))

    def _made(self, name: str, make: Callable[[Path], None]) -> Path:
        path = self.scratch / f"{self.megabytes}-{name}"
        if not path.exists():
            unfinished = path.with_suffix(".part")
            make(unfinished)
            unfinished.rename(path)
        return path

    def _replayed(self, audit_logs: Iterable[str]) -> Iterable[str]:
        samples = list(audit_logs)
        bits, clock, written = random.Random(1).getrandbits, datetime(2026, 1, 5), 0
        while written < self.megabytes * 1_000_000:
            for sample in samples:
                fresh: dict[str, str] = {}
                for old in HOLE.findall(sample):
                    if old not in fresh and "T" in old:
                        clock += timedelta(minutes=1)
                        fresh[old] = clock.strftime("%Y-%m-%dT%H:%M")
                    elif old not in fresh:
                        fresh[old] = str(uuid.UUID(int=bits(128)))
                written += len(sample)
                yield _filled(sample, fresh)


def _of_incidents(name: str) -> Iterable[str]:
    for log in sorted(INCIDENTS.glob(f"*/{name}.log.zst")):
        with zstandard.open(log) as file:
            yield file.read().decode()


def _filled(sample: str, fresh: dict[str, str]) -> str:
    return HOLE.sub(lambda hole: fresh[hole[0]], sample)


def _write(texts: Iterable[str], path: Path) -> None:
    with path.open("w") as out:
        out.writelines(texts)


def _write_output(command: Iterable[object], path: Path) -> None:
    with path.open("wb") as out:
        subprocess.run([str(word) for word in command], stdout=out, check=True)
