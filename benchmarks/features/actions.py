"""What takes more than one job, or a file. Each yields its timed parts, and prepares in between."""

import json
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from benchmarks.embedded import KEY
from benchmarks.features.jobs import ECHO, objects, orders
from taskmill import Client, Graph, cli
from tests.support.dev import wait_until

Ways = Iterator[tuple[str, Callable[[], object]]]


class Action(NamedTuple):
    ways: Callable[[Client, int, Path], Ways]
    size: int


def command(client: Client, *words: str) -> str:
    env = {"TASKMILL_URL": client.url, "TASKMILL_API_KEY": KEY}
    done = CliRunner().invoke(cli.main, words, None, env, catch_exceptions=False)
    assert done.stdout or not done.exit_code, done.stderr
    return done.stdout


def locks(client: Client, size: int, _: Path) -> Ways:
    name, jobs = uuid.uuid4().hex, []
    first = client.submit("event", input={"key": name}, lock=name)
    yield "queue", lambda: jobs.extend(client.submit(ECHO, lock=name) for _ in range(size))
    yield "list", lambda: list(client.jobs(limit=size))
    yield "drain", lambda: (client.send(name), first.wait(), jobs[-1].wait())


def debouncing(client: Client, size: int, _: Path) -> Ways:
    debounce = {"key": uuid.uuid4().hex, "seconds": 600}
    yield "submit", lambda: [client.submit(ECHO, debounce=debounce) for _ in range(size)]


def waiters(client: Client, size: int, _: Path) -> Ways:
    key = uuid.uuid4().hex
    job = client.submit("event", items=[{"key": key}] * size, batch_concurrency=size)
    wait_until(lambda: all(it.waiting_for == "event" for it in client.tasks(job)))
    yield "status", lambda: command(client, "status", job.id)
    yield "tasks", lambda: command(client, "tasks", job.id)
    yield "send", lambda: (client.send(key), job.wait())


def stopping(client: Client, size: int, _: Path) -> Ways:
    job = client.submit("approval", items=orders(size), batch_concurrency=size)
    wait_until(lambda: all(it.waiting_for == "callback" for it in client.tasks(job)))
    yield "running", lambda: list(client.running_tasks())
    yield "pause", lambda: (client.pause(job), client.resume(job))
    yield "cancel", lambda: client.cancel(job).wait()


def failing(client: Client, size: int, folder: Path) -> Ways:
    since, jobs = datetime.now(UTC), []
    step = {"items": [{"key": f"never-{n}"} for n in range(size)], "timeout_seconds": 0.1}
    yield "run", lambda: jobs.append(client.run("event", **step))
    yield "failures", lambda: list(client.failures(since=since))
    yield "status", lambda: command(client, "status", jobs[0].id)
    yield "csv", lambda: command(client, "results", jobs[0].id, "--csv")
    yield "retry", lambda: client.retry(jobs[0]).wait()


def backfill(client: Client, size: int, _: Path) -> Ways:
    name, start = uuid.uuid4().hex, datetime(2020, 1, 1, tzinfo=UTC)
    client.set_schedule(name, "0 0 * * *", ECHO, paused=True)
    until = start + timedelta(size)
    yield "run", lambda: client.run_schedule(name, start=start, until=until)[-1].wait()


def firing(client: Client, size: int, _: Path) -> Ways:
    names = [uuid.uuid4().hex for _ in range(size)]
    yield "set", lambda: [client.set_schedule(it, "0 0 29 2 *", ECHO) for it in names]
    yield "list", lambda: command(client, "schedules", "list")
    yield "run", lambda: [client.run_schedule(it)[0].wait() for it in names]
    yield "delete", lambda: [client.delete_schedule(it) for it in names]


def saving(client: Client, size: int, _: Path) -> Ways:
    name = uuid.uuid4().hex
    yield "versions", lambda: [client.set_workflow(name, ECHO | {"input": n}) for n in range(size)]
    steps = {f"s{n}": {"workflow": f"{name}@{n + 1}"} for n in range(size)}
    yield "run", lambda: client.run({"steps": steps})


def answering(client: Client, size: int, _: Path) -> Ways:
    job = client.submit("approval", items=orders(size), batch_concurrency=size)
    wait_until(lambda: all(it.waiting_for == "callback" for it in client.tasks(job)))
    yield "resolve", lambda: ([client.resolve(it, 1) for it in client.tasks(job)], job.wait())


def listing(client: Client, size: int, _: Path) -> Ways:
    labels = {"set": uuid.uuid4().hex}
    yield "submit", lambda: [client.run(ECHO, labels=labels) for _ in range(size)]
    yield "jobs", lambda: list(client.jobs(labels=labels, limit=size))
    yield "command", lambda: command(client, "jobs", "--limit", str(size))


def building(client: Client, size: int, _: Path) -> Ways:
    def build() -> Graph:
        graph = Graph(int)
        last = graph.input
        for n in range(size):
            last = graph.step("echo", last + 1, name=f"s{n}").result
        return graph

    yield "build", lambda: build().job(1)
    yield "check", lambda: client.dry_run(build().job(1))


def files(client: Client, size: int, folder: Path) -> Ways:
    table, book = folder / "items.csv", folder / "results.xlsx"
    table.write_bytes(objects(size)[f"{size}.csv"])
    (document := folder / "chunks.json").write_text('{"type": "echo", "chunk_size": 100}')
    words = ("submit", str(document), "--items", str(table), "--wait")
    yield "submit", lambda: command(client, *words)
    job = next(client.jobs(limit=1))
    yield "job.results", lambda: job.results["main"]
    yield "csv", lambda: command(client, "results", job.id, "--csv")
    yield "xlsx", lambda: command(client, "results", job.id, "--xlsx", str(book))
    yield "tasks", lambda: command(client, "tasks", job.id)
    words = ("submit", str(document), "--dry-run", "--items")
    yield "read xlsx", lambda: command(client, *words, str(book))
    (lines := folder / "items.jsonl").write_text("\n".join(map(json.dumps, orders(size))))
    yield "read jsonl", lambda: command(client, *words, str(lines))


ACTIONS = {
    "locks": Action(locks, 15),
    "debouncing": Action(debouncing, 15),
    "waiters of one event": Action(waiters, 30),
    "stopping": Action(stopping, 30),
    "failing": Action(failing, 30),
    "backfill": Action(backfill, 9),
    "schedules": Action(firing, 9),
    "versions of a workflow": Action(saving, 9),
    "callbacks": Action(answering, 15),
    "jobs": Action(listing, 15),
    "builder": Action(building, 90),
    "files": Action(files, 1000),
}
