#!/usr/bin/env python3
"""Time `klogq redact` on large logs, and on logs with as many names as it takes and more.

The audit log is that of race_audit.py. The others are recordings repeated to size. In `many names`
every request is for a pod of its own, so no piece of the log repeats.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from race import run, show
from race_audit import make_log
from workloads import RECORDED, repeat

NAMES_MAX = 1_000_000
REQUEST = (
    'I0309 14:02:07.004512       1 httplog.go:132] "HTTP" verb="GET"'
    ' URI="/api/v1/namespaces/shop/pods/checkout-7d9f8c6b5d-{0:07x}" latency="3.2ms"'
    ' userAgent="kubelet/v1.30.0 (linux/amd64) kubernetes/7c48c2b"'
    ' srcIP="10.0.3.7:40112" resp=200\n'
)


def write_requests(path: Path, names: int, megabytes: int) -> None:
    """Asks for each of `names` pods in turn, until the log has its size."""
    with path.open("w") as out:
        lines = max(names, megabytes * 1_000_000 // len(REQUEST))
        out.writelines(REQUEST.format(line % names) for line in range(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--klogq", required=True)
    parser.add_argument("--megabytes", type=int, default=1000)
    args = parser.parse_args()
    log, redacted = args.scratch / "to-redact.log", args.scratch / "redacted"
    command = [args.klogq, "redact", "--quiet", "--to", str(redacted), str(log)]

    def recording(name: str) -> Callable[[], None]:
        return lambda: repeat(RECORDED / name / "apiserver.log", b"", args.megabytes, log)

    makers: dict[str, Callable[[], None]] = {
        "audit": lambda: make_log(log, args.megabytes),
        "traces": recording("v1.29-text-v0"),
        "requests": recording("v1.29-text-v3"),
        "json": recording("v1.29-json-v2"),
        "many names": lambda: write_requests(log, NAMES_MAX - 10, args.megabytes),
    }
    for name, make in makers.items():
        make()
        show(name, {"klogq": run(command)})
        shutil.rmtree(redacted)

    write_requests(log, 2 * NAMES_MAX, 0)
    start = time.perf_counter()
    refusal = subprocess.run(command, capture_output=True, text=True, check=False)
    if refusal.returncode != 1 or "limit" not in refusal.stderr or redacted.exists():
        sys.exit("too many names were not refused")
    print(f"too many names  refused after {time.perf_counter() - start:.2f} s")
    log.unlink()


if __name__ == "__main__":
    main()
