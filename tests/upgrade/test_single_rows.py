"""Rows of the releases in states that no shape stops in."""

import json

import pytest

from taskmill.model.locks import LockId
from taskmill.model.namespaces import id_in
from taskmill.model.schedules import SCHEDULE_LABEL
from taskmill.ports import Key, Row
from taskmill.protocol import idempotency_key
from taskmill.store import records


def read(pk: str, **old):
    return records.from_row(Row(Key(pk, "-"), 1, json.dumps(old), None, None, None, format=2))


@pytest.mark.parametrize("owner", [None, "north"])
def test_a_waiting_run_wants_the_lock_of_its_schedules_namespace_and_not_its_own(owner):
    id = id_in(owner, "schedule", "daily", 60)
    times = {"created_at": 1, "deadline": 2, "scheduled_for": 60}
    asked = {"labels": {SCHEDULE_LABEL: "daily"}, "namespace": "north", "turn": "awaited"}
    job = read(f"job#{id}", k="job", id=id, nonce="n", phase="open", **times, **asked)
    assert job.awaited_lock.lock == LockId("schedule", owner, "daily")


def test_a_retrys_step_that_never_ran_has_the_key_of_the_job_that_did():
    step = read("task#second#0", k="task", j="second", js=4, o=3, c=1, s="a", t="w", origin="first")
    assert step.lineage.key.key == idempotency_key("first-3", "")
