"""Every feature at a usual size and at ten times that, through each way in. Needs Linux.

A cell has the larger size's figure for each unit, and then how many times the smaller size's that
is in all. Over 10 is growth faster than the input.

`calls`, `sent` and `read` count what the job asks of the table, the bucket and Lambda under
`run_job`, the last two in bytes. The other cells are processor time, in microseconds, of this
process and of a `taskmill dev` with all its workers. The command line runs in this process, so its
start-up is left out. AWS is moto, whose time is counted too.

Exits with 1 if a figure grows more than 15 times, and again when it is measured anew. `read` is not
judged, since a handler that is given a shared value must read all of it.
"""

import argparse
import gc
import json
import os
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psutil

from benchmarks.embedded import KEY, served
from benchmarks.features import handlers, traffic
from benchmarks.features.actions import ACTIONS, Action, Ways, command
from benchmarks.features.jobs import BUCKET, EVENTS, FEATURES, WORKFLOWS, Feature, objects
from taskmill import Client, aws
from taskmill.client import Job
from taskmill.testing import run_job
from tests.support.aws import running_moto
from tests.support.dev import FINAL

MOST_GROWTH = 15
LEAST_MICROSECONDS = 50_000
"""The growth of anything quicker is mostly noise, and fails nothing."""


def in_process(document: dict, moto: str) -> Job:
    return run_job(document, handlers, events=EVENTS, workflows=WORKFLOWS, aws_endpoint=moto)


def ways(client: Client, document: dict, status: str, moto: str, folder: Path) -> Ways:
    jobs = []
    (file := folder / "job.json").write_text(json.dumps(document))

    def note(job: dict) -> None:
        assert job["status"] == status, job["error"]
        jobs.append(job["id"])

    def submit() -> None:
        job = json.loads(command(client, "submit", str(file), "--wait", "--json"))
        note(job)

    def read() -> None:
        list(client.steps(jobs[-1])), list(client.tasks(jobs[-1]))
        if "machine" in document:
            list(client.trace(jobs[-1]))

    def over_http() -> None:
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}

        def ask(path: str, body: bytes | None = None) -> dict:
            with urlopen(Request(client.url + path, body, headers)) as reply:
                return json.load(reply)

        job = ask("/v1/jobs", file.read_bytes())
        while job["status"] not in FINAL:
            job = ask(f"/v1/jobs/{job['id']}?wait=20")
        note(job)

    yield "run_job", lambda: note(in_process(document, moto))
    yield "http", over_http
    yield "client", lambda: note(client.run(document))
    yield "submit", submit
    yield "lists", read
    yield "results", lambda: command(client, "results", jobs[-1], "--children", "--with-input")
    if status == "FAILURE":
        yield "retry", lambda: client.wait(client.retry(jobs[-1]))


class Bench:
    """A `taskmill dev` and a moto, which all the features share."""

    def __init__(self, client: Client, pid: int, moto: str, folder: Path) -> None:
        self._client, self._moto, self._folder = client, moto, folder
        self._server, self._s3 = psutil.Process(pid), aws.Clients.emulated(moto).s3
        self._threads: dict[Path, int] = {}
        """The nanoseconds of each thread that the server has had, including those that ended."""
        self._s3.create_bucket(Bucket=BUCKET)
        for name, job in WORKFLOWS.items():
            client.set_workflow(name, job)
        for key, data in EVENTS.items():
            client.send(key, data)

    def measure(self, feature: Feature | Action, size: int) -> dict[str, float]:
        figures: dict[str, float] = {}
        if isinstance(feature, Action):
            timed = feature.ways(self._client, size, self._folder)
        else:
            document = feature.job(size)
            if "items_s3" in document:
                for key, data in objects(size).items():
                    self._s3.put_object(Bucket=BUCKET, Key=key, Body=data)
            with traffic.counted() as counts:
                in_process(document, self._moto)
            figures |= counts
            timed = ways(self._client, document, feature.status, self._moto, self._folder)
        for way, work in timed:
            # Otherwise one way would pay for collecting all that the others have left.
            gc.collect()
            before, own = self._spent(), time.process_time()
            work()
            figures[way] = (time.process_time() - own) * 1e6 + self._spent() - before
        return figures

    def _spent(self) -> float:
        """From the kernel's count for each thread, as a process's times move in hundredths."""
        for process in [self._server, *self._server.children(recursive=True)]:
            with suppress(OSError):
                for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat"):
                    self._threads[file] = int(file.read_text().split()[0])
        return sum(self._threads.values()) / 1000


def gaps(small: dict[str, float], large: dict[str, float]) -> list[str]:
    judged = (it for it in large if it in ("calls", "sent") or large[it] > LEAST_MICROSECONDS)
    return [it for it in judged if it != "read" and large[it] > MOST_GROWTH * small[it]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the features")
    parser.add_argument("--quick", action="store_true", help="a third of each size")
    options = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    misses = []
    with (
        tempfile.TemporaryDirectory() as folder,
        running_moto() as moto,
        served(Path(folder), handlers.__file__, "--aws-endpoint", moto) as (client, pid),
    ):
        bench = Bench(client, pid, moto, Path(folder))
        bench.measure(FEATURES["chain of expressions"], 3)
        gc.freeze()
        for name, feature in (FEATURES | ACTIONS).items():
            if not re.search(options.only, name):
                continue
            size = feature.size // (3 if options.quick else 1)
            # This loads whatever code the feature needs.
            bench.measure(feature, 3)
            small, large = bench.measure(feature, size), bench.measure(feature, 10 * size)
            if gaps(small, large):
                # The larger size may have started workers, each of which loads that code once.
                again = bench.measure(feature, 10 * size)
                large = {it: min(large[it], again[it]) for it in large}
            misses += [f"{name} ({it})" for it in gaps(small, large)]
            cells = [
                f"{it} {large[it] / size / 10:,.1f} x{large[it] / small[it]:.1f}" for it in large
            ]
            print(f"{name}, {size:,} → {10 * size:,}:", "; ".join(cells), flush=True)
    if misses:
        sys.exit(f"Past the target: {', '.join(misses)}.")


if __name__ == "__main__":
    main()
