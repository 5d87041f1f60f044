"""The functions' throughput on dynalite, as a share of bare boto3 sending the same requests.

Both sides use one process and the same threads and client settings. The figures are not AWS's.
"""

import argparse
import json
import os
import queue
import re
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
from botocore import xform_name

from functions.generator.jobs import create
from functions.handlers.echo import app as echo
from functions.scheduler import app as scheduler
from taskmill import aws, runtime
from taskmill.aws import provision
from taskmill.local.blobs import FolderBlobs
from taskmill.ports import Function
from taskmill.stack import Settings
from taskmill.store import jobs
from taskmill.system import one_by_one
from tests.support.aws import fresh_name
from tests.support.dynalite import running_dynalite
from tests.support.meter_jobs import batch, chain

CONTEXT = SimpleNamespace(
    aws_request_id="00000000-0000-0000-0000-000000000000",
    get_remaining_time_in_millis=lambda: 60_000,
)


class Lambdas:
    """The `Invoker` and `Registry` ports, on threads of this process."""

    def __init__(self, threads):
        self.events = queue.Queue()
        for _ in range(threads):
            threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            function, event = self.events.get()
            try:
                (echo if function == "echo" else scheduler).handle(json.loads(event), CONTEXT)
            except Exception:
                # The thread must go on, or the wait for the job would never end.
                traceback.print_exc()
            finally:
                self.events.task_done()

    def invoke(self, function, event):
        self.events.put((function, event))

    def entry(self, name):
        return json.dumps({"function": name})

    def function(self, function):
        return Function(60, "1")

    def call(self, function, event):
        return json.dumps(echo.handle(json.loads(event), CONTEXT)).encode()


def timed(work):
    """Seconds on the clock, and of this process's CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - cpu


def through_taskmill(url, folder, job, threads):
    """The times, and the requests that were made."""
    clients, requests, lambdas = aws.Clients.emulated(url), [], Lambdas(threads)

    def record(params, model, **_):
        requests.append((xform_name(model.name), dict(params)))

    clients.session.register("provide-client-params.dynamodb", record)
    resources = aws.Resources("bench", provision.create_table(clients, fresh_name()), "unused")
    stack = replace(
        aws.build(clients, resources, Settings(work_seconds=600)),
        blobs=FolderBlobs(folder, "", b""),
        invoker=lambdas,
        registry=lambdas,
        each=one_by_one,
    )
    runtime.bind(stack)
    made = []

    def run(document):
        made.append(create(stack, document, None)[0])
        lambdas.events.join()

    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        run(chain(2))
        requests.clear()
        times = timed(lambda: run(job))
    sent = list(requests)
    assert jobs.get(stack, made[-1].id).status == "SUCCESS"
    return times, sent


def unconditional(request):
    """DynamoDB refuses a name or a value that no expression uses, so the condition's go too."""
    used = set(re.findall(r"[#:]\w+", request.get("UpdateExpression", "")))
    bare = {name: it for name, it in request.items() if name != "ConditionExpression"}
    for field in ("ExpressionAttributeNames", "ExpressionAttributeValues"):
        if kept := {name: it for name, it in bare.pop(field, {}).items() if name in used}:
            bare[field] = kept
    return bare


def through_boto3(url, requests, threads):
    """Replay on a new table. Out of their order conditions would fail, so they are left off."""
    clients = aws.Clients.emulated(url)
    table = provision.create_table(clients, fresh_name())
    session = boto3.Session("bench", "bench", region_name="us-east-1")
    client = session.client("dynamodb", endpoint_url=url, config=clients.dynamodb.meta.config)

    def send(request):
        operation, given = request
        if "ConditionExpression" in given:
            given = unconditional(given)
        if "RequestItems" in given:
            given = {"RequestItems": {table: next(iter(given["RequestItems"].values()))}}
        else:
            given = given | {"TableName": table}
        getattr(client, operation)(**given)

    with ThreadPoolExecutor(threads) as pool:
        # Both sides are timed warm.
        list(pool.map(send, requests[:20]))
        return timed(lambda: list(pool.map(send, requests)))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dynalite", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller jobs, run once")
    scale, rounds = (5, 1) if parser.parse_args().quick else (1, 3)
    os.environ["POWERTOOLS_LOG_LEVEL"] = "ERROR"
    items, steps = 500 // scale, 200 // scale
    workloads = [("batch", items, batch(items), 8), ("chain", steps, chain(steps), 1)]
    print("job    tasks  threads  calls  tasks/s  bare tasks/s  share  CPU ms a call: ours  bare")
    with running_dynalite() as url, tempfile.TemporaryDirectory() as folder:
        for name, tasks, job, threads in workloads:
            ours, bare = [], []
            for _ in range(rounds):
                times, requests = through_taskmill(url, Path(folder), job, threads)
                ours.append(times)
                bare.append(through_boto3(url, requests, threads))
            (seconds, cpu), (bare_seconds, bare_cpu), calls = min(ours), min(bare), len(requests)
            print(
                f"{name:6}{tasks:6}{threads:9}{calls:7}{tasks / seconds:9.0f}"
                f"{tasks / bare_seconds:14.0f}{bare_seconds / seconds:7.0%}"
                f"{1000 * cpu / calls:21.2f}{1000 * bare_cpu / calls:6.2f}"
            )


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as reason:
        raise SystemExit(str(reason)) from None
