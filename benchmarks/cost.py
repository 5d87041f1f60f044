"""What tasks cost on AWS: requests counted, durations modelled. docs/cost.md has the method.

The clock is virtual, so every machine prints the same figures.
"""

import argparse
import json
from functools import partial

import pytest
from rich import box
from rich.console import Console
from rich.table import Table

from tests.states.production import REAL
from tests.support import data, meter, meter_machines
from tests.support.aws_account import Timing
from tests.support.meter import GB, MILLION, PRICES
from tests.support.meter_chunks import chunked
from tests.support.meter_flows import beyond_own_tasks, children, conditional_chain, loop
from tests.support.meter_jobs import (
    batch,
    bill,
    bill_in_turn,
    chain,
    graph,
    idle_month,
    long_poll,
    one_task,
    slow_batch,
    uploaded,
)

PARTS = {
    "Table writes": ("write_units",),
    "Table reads": ("read_units",),
    "Lambda requests": ("lambda_requests",),
    "Lambda time": ("gb_seconds",),
    "S3, SQS, API": ("s3_puts", "s3_gets", "sqs_requests", "api_requests"),
    "Logs": ("log_bytes",),
}

ROW_OVERHEAD = 100
ROW_DOLLARS = (0.25 + 0.20) / GB * 47 / 30.4
"""For a byte in the table and in its point-in-time backup, over a row's default 47 days."""
BLOB_DOLLARS = 0.023 / GB * 54 / 30.4

TRANSITION, EXPRESS_START, DURABLE_OPERATION = 25.0, 1.0, 8.0
"""Dollars a million."""
EXPRESS_SECOND = 0.00001667 * 64 / 1024 * MILLION


def workloads(scale):
    def limited(name, size, **settings):
        return name, batch(size // scale), settings

    yield "Batch, 200 B", batch(10_000 // scale), None
    yield "Batch of 1,000", batch(1000 // scale), None
    yield "Batch of 200", batch(200 // scale), None
    yield "Chain, 200 B", chain(1000 // scale), None
    yield "Chain that reads each result", chain(1000 // scale, type="relay"), None
    yield "Chain, with an if on each step", conditional_chain(1000 // scale), None
    yield "Loop", loop(1000 // scale), None
    for seconds in (2, 120):
        job = partial(slow_batch, items=2000 // scale, seconds=seconds)
        yield f"Batch, {seconds} s a task", job, None
    yield "Job of one task, the first on a new stack", one_task(), None
    yield "Batch, 10 KB", partial(uploaded, items=2000 // scale, size=10_000), None
    yield "Batch, 1 MB", partial(uploaded, items=200 // scale, size=1_000_000), None
    yield limited("Batch, max_concurrency 5", 2000, max_concurrency=5)
    yield limited("Batch, max_concurrency 50", 2000, max_concurrency=50)
    yield limited("Batch, max_concurrency 100, only just full", 2000, max_concurrency=100)
    wide = batch(2000 // scale, batch_concurrency=2000)
    yield "Batch, max_concurrency 200, all queued", wide, {"max_concurrency": 200}
    yield limited("Batch, under a limit never reached", 2000, max_concurrency=5000)
    yield limited("Batch, rate_per_second 20", 2000, rate_per_second=20)
    yield "Batch, one concurrency_key", batch(2000 // scale, concurrency_key="one"), None
    try:
        file = data.folder("workflows") / f"montage-{'large' if scale == 1 else 'small'}.json"
    except pytest.skip.Exception as reason:
        print(f"Montage is left out: {reason}")
    else:
        yield "Montage graph", graph(json.loads(file.read_bytes())["parents"]), None


def chunk_workloads(scale):
    for size, items in ((10, 30_000), (100, 100_000), (1000, 1_000_000)):
        yield f"Chunks of {size:,}", chunked(items // scale, size)
        yield f"Chunks of {size:,}, 1% fail once", chunked(items // scale, size, failing_every=100)


def storage(found):
    row_bytes = found.table_bytes + ROW_OVERHEAD * found.tasks
    return (row_bytes * ROW_DOLLARS + found.blob_bytes * BLOB_DOLLARS) / found.tasks * MILLION


def rivals():
    """Each runs a 256 MB function that returns at once, as Taskmill's figures do."""
    seconds = Timing().cpu / 1000 * 1769 / 256
    call = (PRICES["lambda_requests"] + seconds / 4 * PRICES["gb_seconds"]) * MILLION
    message = 3 * PRICES["sqs_requests"] * MILLION + call
    child = TRANSITION + EXPRESS_START + EXPRESS_SECOND * 0.1 + call
    return [
        ("Distributed Map, 1,000 items a child", child / 1000),
        (
            "SQS and Lambda, 100 messages a call",
            3 * PRICES["sqs_requests"] * MILLION / 10 + call / 100,
        ),
        ("SQS and Lambda, ten messages a call", message / 10),
        ("Distributed Map, 100 items a child", child / 100),
        ("Express workflow, ten steps of 0.1 s", EXPRESS_START / 10 + EXPRESS_SECOND * 0.1 + call),
        ("SQS and Lambda, one message a call", message),
        ("Distributed Map, ten items a child", child / 10),
        ("Distributed Map, four items a child", child / 4),
        ("Lambda durable functions, operations alone", DURABLE_OPERATION),
        ("Express workflow, ten steps of 10 s", EXPRESS_START / 10 + EXPRESS_SECOND * 10 + call),
        ("Standard workflow", TRANSITION + call),
        ("Distributed Map, one item a child", child),
    ]


def show(title, header, rows):
    table = Table(*header, title=title, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(width=140).print(table)


def show_machines(scale):
    count = 200 // scale
    rows = [
        (
            name,
            1 / count * bill(job, ticks=True).usage.dollars() * MILLION,
            float(states * TRANSITION),
        )
        for name, job, states in (
            ("A bound Task state, 200 B", meter_machines.tasks(count), 1),
            ("An iteration of one Task state", meter_machines.iterations(count), 1),
        )
    ]
    try:
        rows += [(name, *meter_machines.of_real(it)) for name, it in REAL.items()]
    except pytest.skip.Exception as reason:
        print(f"The production machines are left out: {reason}")
    show("Dollars for a million, of a definition", ("What", "Taskmill", "Step Functions"), rows)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cost", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="jobs a tenth of the size")
    scale = 10 if parser.parse_args().quick else 1
    bills = {
        name: bill(job, settings=settings, ticks=True) for name, job, settings in workloads(scale)
    }
    bills["Job of one task, one each second"] = bill_in_turn(one_task())
    counted = ("write_units", "read_units", "invocations")
    show(
        "Units for a task, and dollars for a million (modelled)",
        ("Job", "Tasks", "Write units", "Read units", "Invocations", "Dollars", "Storage"),
        (
            (name, it.tasks, *(it.per_task[unit] for unit in counted), it.per_million, storage(it))
            for name, it in bills.items()
        ),
    )
    show(
        "Where the dollars go",
        ("Job", *PARTS),
        (
            (name, *(it.per_task.dollars(*part) * MILLION for part in PARTS.values()))
            for name, it in bills.items()
        ),
    )
    in_chunks = ((name, bill(job, ticks=True)) for name, job in chunk_workloads(scale))
    show(
        "Dollars for a million items in chunks",
        ("Job", "Items", "Dollars", "Storage"),
        ((name, it.tasks, f"{it.per_million:.4f}", storage(it)) for name, it in in_chunks),
    )
    show(
        "A million children and their tasks in the parent, beyond their own tasks",
        ("Steps in a child", "Dollars"),
        (
            (steps, beyond_own_tasks(bill(children(200 // scale, steps, 10), ticks=True), steps))
            for steps in (1, 3, 5, 10)
        ),
    )
    show_machines(scale)
    usual = Timing()
    waits = {service: 2 * wait for service, wait in usual.waits.items()}
    doubled = {name: 2 * getattr(usual, name) for name in ("cpu", "connection", "connection_cpu")}
    slow = Timing(waits, **doubled)
    jobs = {"Batch, 200 B": batch(10_000 // scale), "Chain, 200 B": chain(1000 // scale)}
    show(
        "If every request took twice as long",
        ("Job", "Dollars"),
        ((name, bill(job, timing=slow, ticks=True).per_million) for name, job in jobs.items()),
    )
    show(
        "Waiting for a million jobs with ?wait=",
        ("A job's seconds", "Dollars"),
        ((seconds, long_poll(seconds).dollars() * MILLION) for seconds in (1, 10)),
    )
    idle, metrics = idle_month()
    metered = meter.METRIC_MONTH * len(metrics)
    show(
        "An idle month, in dollars",
        (*PARTS, "Metrics", "In all"),
        [(*(idle.dollars(*part) for part in PARTS.values()), metered, idle.dollars() + metered)],
    )
    show("Others, from list prices", ("Service", "Dollars a million"), rivals())


if __name__ == "__main__":
    main()
