"""The jobs whose cost the budgets and the cost benchmark state."""

import json
from typing import NamedTuple

from taskmill import handler
from taskmill.store import payloads
from tests.support import meter
from tests.support.aws_account import Account

MINUTES_A_MONTH = 730 * 60
IDLE_POLLS_A_MINUTE = 5 * 3
"""Lambda keeps up to five pollers on an empty queue, each waiting 20 s."""


def payload(size):
    """A JSON value of this many bytes."""
    return "x" * (size - 2)


def one_task(size=200):
    return {"type": "echo", "input": payload(size)}


def batch(items, size=200, **options):
    return {"type": "echo", "items": [payload(size)] * items, **options}


def graph(parents, size=200, type="echo"):
    step = {"type": type, "input": payload(size)}
    return {"steps": {name: step | {"after": after} for name, after in parents.items()}}


def chain(steps, size=200, type="echo"):
    return graph({f"step-{n}": [f"step-{n - 1}"] if n else [] for n in range(steps)}, size, type)


@handler("relay")
def relay(task):
    """Unlike `echo`, it reads the results of the steps before it."""
    return next(iter(dict(task.results).values()), task.input)


def slow_batch(account, items, seconds):
    """Its handler's own time is left off the bill, as it is the same under any scheduler."""

    @handler("slow")
    def slow(task):
        account.sleep(seconds)
        account.usage["gb_seconds"] -= seconds * account.role("task-slow").megabytes / 1024
        return task.input

    account.register(slow, timeout_seconds=900)
    return batch(items, type="slow")


def uploaded(account, items, size):
    """A batch whose items are too large for a request's body."""
    _, upload = account.request("POST", "/v1/uploads")
    lines = f"{json.dumps(payload(size))}\n".encode() * items
    account.bucket.put_object("bucket", payloads.upload_name(upload["id"]), lines)
    return {"type": "echo", "items_upload": upload["id"]}


class Bill(NamedTuple):
    usage: meter.Usage
    tasks: int
    table_bytes: int
    blob_bytes: int

    @property
    def per_task(self):
        return self.usage.per(self.tasks)

    @property
    def per_million(self):
        return self.per_task.dollars() * meter.MILLION


def bill(job, *, settings=None, most_calls=300_000, **model):
    """Run a job, or what `job(account)` gives, to its success. `settings` are set on `echo`."""
    with Account(**model) as account:
        account.most_calls = most_calls
        account.register(relay)
        account.tick()
        if settings:
            assert account.request("PATCH", "/v1/types/echo", settings)[0] == 200
        account.run()
        before, ids = account.table.stored_bytes, []
        usage = account.measure(
            lambda: ids.append(account.submit(job(account) if callable(job) else job))
        )
        ended = account.get(f"/v1/jobs/{ids[0]}")
        assert ended["status"] == "SUCCESS", ended
        blob_bytes = sum(map(len, account.bucket.objects.values()))
        return Bill(
            usage, ended["counts"]["total"], account.table.stored_bytes - before, blob_bytes
        )


def bill_together(jobs, *, settings):
    """For jobs of one size that take turns under a limit."""

    def last(account):
        for job in jobs[:-1]:
            account.submit(job)
        return jobs[-1]

    found = bill(last, settings=settings, ticks=True)
    return found._replace(tasks=found.tasks * len(jobs))


def bill_in_turn(job, count=100):
    """For each of a stream of small jobs, which come a second apart."""

    def last(account):
        for _ in range(count - 1):
            account.submit(job(account) if callable(job) else job)
            account.run(1)
        return job(account) if callable(job) else job

    found = bill(last)
    return found._replace(tasks=found.tasks * count)


def long_poll(seconds):
    """What `?wait=` adds to the bill of a job that takes this long, up to 25 s."""

    def usage(waiting):
        with Account() as account:
            job = slow_batch(account, 1, seconds)
            account.tick()

            def run():
                job_id = account.submit(job)
                assert not waiting or account.get(f"/v1/jobs/{job_id}?wait=25")["finished_at"]

            return account.measure(run)

    return meter.Usage(usage(True) - usage(False))


def idle_month():
    """What a stack with no job consumes in a month, and the metrics that it publishes."""
    minutes = 10
    with Account(ticks=True) as account:
        account.run(90)
        account.lines.clear()
        account.usage.clear()
        account.run(60 * minutes)
        usage = account.usage.per(minutes / MINUTES_A_MONTH)
        usage["sqs_requests"] += IDLE_POLLS_A_MINUTE * MINUTES_A_MONTH
        specs = [line["_aws"]["CloudWatchMetrics"][0] for line in account.logs() if "_aws" in line]
        return usage, {spec["Metrics"][0]["Name"] for spec in specs}
