#!/usr/bin/env python3
"""Count the causes of 100 and of 1,000 archived runs in a bucket, in one process and on workers.

Run it under .ci/with-seaweedfs. Each run is a tar.gz of one recorded incident, and the counts must
be those of the faults that were planted. Each worker has one thread, and is held to a core of its
own. Needs Linux, boto3 and zstandard.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import boto3
import harness
import zstandard

INCIDENTS = Path(__file__).parent.parent / "fixtures/incidents"
QUESTION = "SELECT cause, count(DISTINCT run) FROM findings WHERE role = 'cause' GROUP BY 1"
# The cause that is right for each kind of planted fault. A healthy run has none.
CAUSES = {
    "apf-flood": "request-flood",
    "apiserver-killed": "apiserver-crash",
    "apiservice-down": "apiservice-down",
    "client-cert-expired": "certificate-expired",
    "conversion-webhook-down": "conversion-webhook-down",
    "etcd-frozen": "etcd-slow",
    "etcd-nospace": "etcd-no-space",
    "etcd-slow-disk": "etcd-slow-disk",
    "healthy": None,
    "list-storm": "list-storm",
    "quota-exceeded": "quota-exceeded",
    "rbac-denied": "rbac-denied",
    "service-ips-exhausted": "service-ips-exhausted",
    "token-expired": "token-invalid",
    "webhook-down": "webhook-down",
    "webhook-slow": "webhook-slow",
    "write-fight": "write-fight",
}


@dataclass(frozen=True)
class Recording:
    cause: str | None
    archive: bytes
    text_bytes: int


@dataclass(frozen=True)
class Worker:
    process: "subprocess.Popen[str]"
    address: str

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def recordings() -> Iterator[Recording]:
    for truth in sorted(INCIDENTS.glob("*/truth.json")):
        fault = json.loads(truth.read_text())["incident"]
        if fault not in CAUSES:
            continue
        packed, text_bytes = io.BytesIO(), 0
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=6) as archive:
            for log in sorted(truth.parent.glob("*.zst")):
                with zstandard.open(log) as file:
                    text = file.read()
                header = tarfile.TarInfo(f"logs/{log.stem}")
                header.size = len(text)
                archive.addfile(header, io.BytesIO(text))
                text_bytes += len(text)
        yield Recording(CAUSES[fault], packed.getvalue(), text_bytes)


def upload(kinds: Sequence[Recording], count: int) -> Counter[str]:
    """Puts `count` runs under s3://logs/COUNT, and returns how many have each cause."""
    client = boto3.client(
        "s3",
        endpoint_url=os.environ["AWS_ENDPOINT_URL"],
        aws_access_key_id=os.environ["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        region_name="us-east-1",
    )
    runs = [kinds[number % len(kinds)] for number in range(count)]
    for number, run in enumerate(runs):
        client.put_object(Bucket="logs", Key=f"{count}/run-{number:04}.tar.gz", Body=run.archive)
    stored, text = sum(len(run.archive) for run in runs), sum(run.text_bytes for run in runs)
    print(f"{count} runs: {stored / 1e6:.0f} MB stored, {text / 1e6:.0f} MB of text")
    return Counter(run.cause for run in runs if run.cause)


@contextmanager
def worker(klogq: str, core: int) -> Iterator[Worker]:
    command = ["taskset", "--cpu-list", str(core), klogq, "worker", "--listen=0", "--threads=1"]
    with subprocess.Popen(
        [*command, "--root=s3://logs"], stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stderr is not None
            yield Worker(child, child.stderr.readline().split()[-1])
        finally:
            child.kill()


def ask(klogq: str, count: int, planted: Counter[str], cores: int, kill_at: float = 0) -> float:
    """Asks the question with a worker on each of `cores`, and returns the seconds that it took."""
    with ExitStack() as stack:
        workers = [stack.enter_context(worker(klogq, core)) for core in range(cores)]
        command = [klogq, "query", QUESTION, f"s3://logs/{count}/", "--format=csv"]
        command += [f"--workers={each.address}" for each in workers]
        if kill_at:
            threading.Timer(kill_at, workers.pop().process.kill).start()
        done = harness.run(command, statuses=[0])
        found = {cause: int(runs) for cause, runs in done.rows(has_header=True)}
        if found != planted or bool(kill_at) != ("it is lost" in done.errors):
            sys.exit(f"planted {dict(planted)}\nfound {found}\n{done.errors}")
        name = f"{cores} workers{', one killed' if kill_at else ''}" if cores else "one process"
        peaks = "".join(f", worker {each.peak_megabytes():.0f} MB" for each in workers)
        print(f"  {name:22}{done}{peaks}", flush=True)
        return done.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--klogq", required=True)
    parser.add_argument("--runs", type=int, default=1000)
    args = parser.parse_args()
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://{os.environ['KLOGQ_TEST_S3']}",
        AWS_ACCESS_KEY_ID="made-up-key",
        AWS_SECRET_ACCESS_KEY="made-up-secret",
        KLOGQ_CLUSTER_TOKEN=os.urandom(16).hex(),
    )
    kinds = list(recordings())
    for count in (args.runs // 10, args.runs):
        planted = upload(kinds, count)
        _, one, two = (ask(args.klogq, count, planted, cores) for cores in (0, 1, 2))
        print(f"  two workers are {one / two:.2f} times as fast as one")
    ask(args.klogq, count, planted, 2, kill_at=two / 2)


if __name__ == "__main__":
    main()
