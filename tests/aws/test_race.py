"""Schedulers that tick at once, on an emulator whose conditional writes are atomic."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from functions.scheduler import due
from taskmill import aws
from taskmill.aws import provision
from taskmill.engine.types import register
from taskmill.model.jobs import JobRow, Outline
from taskmill.model.runs import TaskRun
from taskmill.model.states import Open, Ready
from taskmill.model.steps import Step
from taskmill.ports import Function
from taskmill.stack import Settings
from taskmill.store import records
from taskmill.system import one_by_one
from tests.support.aws import fresh_name

pytestmark = pytest.mark.xdist_group("emulators")

SCHEDULERS = 8
DESCRIPTION = b'{"taskmill": {}, "protocol": 1}'
REGISTRY = SimpleNamespace(
    entries=lambda: {"work": '{"function": "work"}'},
    function=lambda _: Function(30, "1"),
)


def race(url, tasks, tamper=lambda request: None):
    """How often each task was dispatched."""
    clients, sent = aws.Clients.emulated(url), []
    start, thread = threading.Barrier(SCHEDULERS, timeout=120), threading.local()

    def before_put(params, **_):
        if "updated_at" in params["ConditionExpression"] and "task#" in params["Item"]["pk"]["S"]:
            # No first claim leaves until every scheduler has read its task as unclaimed.
            if not getattr(thread, "started", False):
                thread.started = True
                start.wait()
            tamper(params)

    clients.session.register("provide-client-params.dynamodb.PutItem", before_put)
    resources = aws.Resources("race", provision.create_table(clients, fresh_name()), "unused")
    stack = replace(
        aws.build(clients, resources, Settings(work_seconds=280)),
        registry=REGISTRY,
        invoker=SimpleNamespace(
            invoke=lambda *call: sent.append(call), call=lambda *_: DESCRIPTION
        ),
        each=one_by_one,
    )
    register.sync(stack)
    times = {"created_at": 1, "deadline": 2**62, "expires_at": 2**40}
    job = JobRow(id="a" * 20, nonce="bbbbbb", outline=Outline(tasks, tasks), phase=Open(), **times)
    records.create(stack, job)
    common = {"job_ref": job.ref, "job_steps": tasks, "created_at": 1, "state": Ready(), "due": 1}
    for ordinal in range(tasks):
        records.create(
            stack, TaskRun(ordinal=ordinal, step=Step(name=str(ordinal), type="work"), **common)
        )

    def tick(_):
        due.run(replace(stack, cache={}), {"detail-type": "Scheduled Event"})

    with ThreadPoolExecutor(SCHEDULERS) as pool:
        list(pool.map(tick, range(SCHEDULERS)))
    assert not start.broken
    return Counter(json.loads(event)["step"] for function, event in sent if function == "work")


def test_eight_schedulers_claim_each_of_500_tasks_exactly_once(dynalite):
    assert race(dynalite, 500) == {str(ordinal): 1 for ordinal in range(500)}


def test_without_the_condition_the_same_race_claims_tasks_twice(dynalite):
    def drop_condition(request):
        del request["ConditionExpression"], request["ExpressionAttributeValues"]

    dispatches = race(dynalite, 50, drop_condition)
    assert len(dispatches) == 50
    assert max(dispatches.values()) == SCHEDULERS
