#!/usr/bin/env python3
"""Time `klogq redact` on large logs, and on logs with as many names as it takes and more.

commands.py times it on the large klog and audit logs. Those here are recordings repeated to size.
In `many names` every request is for a pod of its own, so no piece of the log repeats.
"""

import shutil
import sys
from pathlib import Path

import harness
from inputs import Inputs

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
    args = harness.parser(__doc__).parse_args()
    inputs, redacted = Inputs(args.scratch, args.megabytes), args.scratch / "redacted"
    command = [args.klogq, "redact", "--quiet", "--to", redacted]

    def time(name: str, log: Path) -> None:
        harness.show(name, {"klogq": harness.run([*command, log])})
        shutil.rmtree(redacted)
        log.unlink()

    time("requests", inputs.repeated("v1.29-text-v3"))
    time("json", inputs.repeated("v1.29-json-v2"))
    log = args.scratch / "names.log"
    write_requests(log, NAMES_MAX - 10, args.megabytes)
    time("many names", log)

    write_requests(log, 2 * NAMES_MAX, 0)
    refusal = harness.run([*command, log], statuses=[1])
    if "limit" not in refusal.errors or redacted.exists():
        sys.exit("too many names were not refused")
    harness.show("too many names, refused", {"klogq": refusal})
    log.unlink()


if __name__ == "__main__":
    main()
