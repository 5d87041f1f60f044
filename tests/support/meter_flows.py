"""The jobs with conditions, children and loops whose cost the budgets and the benchmark state."""

import random
import string

from taskmill import handler
from tests.support import meter
from tests.support.meter_jobs import chain, payload

CHAIN_STEP_DOLLARS = 5.55
"""For a million steps of a top-level chain of 1,000. A child's own tasks count at this price."""


def conditional_chain(steps):
    """Each step asks about a field of the result before it, which has 200 bytes."""
    job = chain(steps)
    for step in job["steps"].values():
        step["input"] = {"risk": 0.9, "text": payload(200 - len('{"risk":0.9,"text":}'))}
        for before in step["after"]:
            step["if"] = {"step": before, "path": "/risk", "gt": 0.8}
    return job


def children(count, steps, lanes=100):
    """A chain for each item. Every step gets the item, and the last one gives the result."""
    graph = chain(steps)["steps"]
    for step in graph.values():
        del step["input"]
    each = {"steps": graph, "result": list(graph)[-1], "batch_concurrency": lanes}
    # Unlike `payload`, it does not shrink to nothing when a child's plan is compressed.
    item = "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=198))
    return {"steps": {"each": each | {"items": [item] * count}}}


def beyond_own_tasks(bill, steps):
    """Dollars for a million children of `children`, and their tasks in the parent."""
    return bill.per_task.dollars() * meter.MILLION - steps * CHAIN_STEP_DOLLARS


def loop(rounds):
    """Its condition never holds, and it is optional so that its job succeeds all the same."""
    repeat = {"until": {"exists": False}, "max": rounds}
    step = {"type": "echo", "input": payload(200), "repeat": repeat, "optional": True}
    return {"steps": {"rounds": step}}


def paging(pages):
    """The manual's loop, which reads each page's address from the page before, and keeps all."""

    @handler("next-page")
    def page(task):
        number = task.input["page"] if task.input else 1
        following = {"page": number + 1} if number < pages else None
        return {"rows": payload(170), "next": following}

    def job(account):
        account.register(page)
        until, link = {"path": "/next", "exists": False}, {"": {"path": "/next"}}
        repeat = {"until": until, "input_from": link, "keep": "all", "max": pages}
        return {"steps": {"pages": {"type": "next-page", "input": None, "repeat": repeat}}}

    return job
